"""Normalizing names, ids and consent notes for storage and comparison."""

import re
import unicodedata

from facestream.core.errors import InputError

# In characters.
MAX_NAME_LENGTH = 200
MAX_NOTE_LENGTH = 2000

_SPREADSHEET_INTEGER_PATTERN = re.compile(r"'?\+?([0-9]+)(?:[.,]0{1,2})?")
_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")
# The letters that Unicode does not decompose, and the typographic apostrophe.
_BASE_LETTERS = str.maketrans(
    {
        "ø": "o",
        "ł": "l",
        "đ": "d",
        "ð": "d",
        "ħ": "h",
        "\u0131": "i",
        "æ": "ae",
        "œ": "oe",
        "þ": "th",
        "\u2019": "'",
    }
)


def normalize_text(text: str, field_name: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Return `text` in Unicode NFC, trimmed, and with each run of whitespace replaced by one space.

    Raise an `InputError` that names `field_name` if the result is empty, is longer than `max_length`, or
    contains a control character or a surrogate.
    """
    text = _normalize_unicode_and_whitespace(text)
    if not text or len(text) > max_length:
        raise InputError(f"the {field_name} must have 1 to {max_length} characters, and has {len(text)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise InputError(f"the {field_name} {text!a} contains a control character, or is not UTF-8")
    return text


def compute_name_key(name: str) -> str:
    """Return the case-insensitive key by which `name` is compared and sorted."""
    return _normalize_unicode_and_whitespace(name.casefold()).encode(errors="replace").decode()


def compute_search_key(name_key: str) -> str:
    """Return `name_key` without accents, so that `zoe` finds `zoë` and `lukasz` finds `łukasz`."""
    if name_key.isascii():
        return name_key
    return _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", name_key)).translate(_BASE_LETTERS)


def split_name_words(text: str) -> list[str]:
    """Return the words of `text`, without case and accents."""
    return re.findall(r"[^\W_]+", compute_search_key(compute_name_key(text)))


def is_similar_name(name: str, other_name: str) -> bool:
    """Return True if a word of one name starts a word of the other, as after a marriage or an abbreviation.

    Initials are ignored, unless the names are equal.
    """
    words, other_words = (
        [word for word in split_name_words(text) if len(word) > 1] for text in (name, other_name)
    )
    return compute_name_key(name) == compute_name_key(other_name) or any(
        word.startswith(other_word) or other_word.startswith(word)
        for word in words
        for other_word in other_words
    )


def compute_id_key(person_id: str) -> str:
    """Return a key that is equal for ids that a spreadsheet confuses: 00123 and 123, E7 and e7, 1 and 1.0."""
    key = compute_name_key(person_id)
    match = _SPREADSHEET_INTEGER_PATTERN.fullmatch(key)
    return match[1].lstrip("0") or "0" if match else key


def _normalize_unicode_and_whitespace(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
