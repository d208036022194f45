"""Distinguishing a refusal of consent from a note that records how consent was given."""

import re
import unicodedata

# Includes the booleans that localized spreadsheets write, and the symbols for a cleared check box.
_NEGATIVE_ANSWER = (
    r"no|n|nope|false|f|0(?:[.,]0+)?|off|none|unchecked|unticked"
    r"|nein|non|nee|nej|nei|nie|não|нет|否|いいえ|falsch|faux|falso|onwaar|falskt|fałsz|ложь|[✗✘❌☐]"
)
# A remark may follow the answer, as in `No (email)`. `No. 12`, `No: 12` and `N/A` are not answers.
_NEGATIVE_ANSWER_PATTERN = re.compile(
    rf"(?:consent(?: given)? ?[:=-] ?)?(?:(?:{_NEGATIVE_ANSWER})[.!]*|no,? thanks?(?: you)?[.!]*"
    r"|(?:no|false|nein|non)(?: ?[,;(\n]| ?[-–—/] |[.:–—] ?(?=[^\W\d]{3})| (?=\d+[./-]\d+[./-]\d)).*)",
    re.DOTALL,
)
_REFUSAL = (
    r"(?:(?:i|he|she|they|employee|consent|permission) )?(?:(?:is|was|has|have|had|been|now|later|then) )*"
    r"(?:withdrawn|withdrew|withdraws?|withheld|revoked|rescinded|declined?|declines|refused?|refuses"
    r"|denied|deny|rejected|objected|disagreed?|opt(?:ed|s)?[ -]?out|unsigned"
    r"|not (?:yet )?(?:given|granted|obtained|provided|received|signed|agreed|consented|consenting)"
    r"|(?:(?:do|does|did) ?(?:not|n['’]t)|no longer) (?:give consent|consents?|agrees?)"
    r"|(?:no|without) (?:consent|permission))"
)
_LEADING_REFUSAL_PATTERN = re.compile(rf"{_REFUSAL}\b|(?:pending|not yet|awaiting consent)\W*$")
# After the first clause, a refusal with another object (`yes; declined the newsletter`) does not count.
_LATER_REFUSAL_PATTERN = re.compile(
    rf"(?:[,;.:(\n–—-]|\bbut\b) ?{_REFUSAL}(?: (?:his |her |their )?consent)?"
    r"(?: ?(?:[,;.:()\n\d]|$)| (?:on|by|in|via|since|as of|\w+ \d+)\b)"
)


def is_negative_answer(text: str) -> bool:
    """Return True if `text` is `No`, `FALSE`, `0` or an equivalent, optionally followed by a remark."""
    return bool(_NEGATIVE_ANSWER_PATTERN.fullmatch(_normalize_note(text)))


def is_consent_declined(text: str) -> bool:
    """Return True if the consent value `text` states that consent is refused, withdrawn or not yet given.

    A blank value is not a refusal. Neither is a note that only contains a negative word, such as
    `no objection`, `form no. 12` or `valid until withdrawn`.
    """
    note = _normalize_note(text)
    return is_negative_answer(text) or bool(
        _LEADING_REFUSAL_PATTERN.match(note) or _LATER_REFUSAL_PATTERN.search(note)
    )


def _normalize_note(text: str) -> str:
    """Return `text` case-folded, without enclosing quotes or brackets, and with spaces collapsed."""
    lines = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").splitlines()
    return "\n".join(" ".join(line.split()) for line in lines).strip("\n '\"“”‘’[]()*\ufe0f")
