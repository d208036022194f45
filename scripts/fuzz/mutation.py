"""Hypothesis strategies that mutate a valid input: bytes, text, XML, nested values and ZIP members."""

import copy
import io
import math
import re
import zipfile

from hypothesis import strategies as st

MAX_MUTATION_COUNT = 8
MAX_MUTATION_LENGTH = 16
SYNTAX_TOKENS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|:#&*!-[]{}<>@%/?.$\\\xff"),
    *(b"\xef\xbb\xbf", b"null", b"No", b"1e999", b"9" * 30, b"9" * 5000),
]
BOUNDARY_TEXTS = [
    *("", " ", "0", "-1", "1.5", "1e308", "1e-320", "NaN", "inf", "true", "x", "²", "٣", "İ", "\u202e"),
    *(str(2**exponent) for exponent in (16, 20, 31, 32, 63, 64, 2000)),
    *("A0", "A1", "XFD1048576", "C9:A1", "A1:XFD1048576", "0001-01-01", "9999-12-31"),
]
BOUNDARY_JSON_VALUES = [
    *(None, True, -1, 0, 1, 0.5, 2**63, 10**400, 1e-320, 1e308, math.inf, math.nan),
    *("\0", "\ud800", "x" * 2000, [], {}, [[]], [None], {"": 1}, *BOUNDARY_TEXTS),
]
# Element text, attribute values, and elements without child elements.
_XML_VALUE_PATTERN = re.compile(rb'(?<=>)[^<]+|(?<==")(?!http://)[^"]*|<[^<>/]+>[^<]*</[^<>]+>')
_XML_ELEMENT_PATTERN = re.compile(rb"(?=(<([\w:]+)(?: [^<>]*)?(?:/>|>.*?</\2>)))", re.S)
# Most inputs get few mutations, so that they pass the first checks.
_MUTATION_COUNTS = st.integers(1, 2) | st.integers(1, MAX_MUTATION_COUNT)


@st.composite
def mutate_bytes(draw, data, tokens=()):
    """Return `data` with some ranges replaced by arbitrary bytes, a token or another of its ranges."""
    lengths = st.integers(0, MAX_MUTATION_LENGTH)
    for _ in range(draw(_MUTATION_COUNTS)):
        offsets = st.integers(0, len(data))
        offset, copied_range = draw(offsets), data[draw(offsets) :][: draw(lengths)]
        replacement = draw(
            st.sampled_from([*SYNTAX_TOKENS, *tokens])
            | st.just(copied_range)
            | st.binary(max_size=MAX_MUTATION_LENGTH)
        )
        data = data[:offset] + replacement + data[offset + draw(st.just(0) | lengths) :]
    return data


@st.composite
def overwrite_bytes(draw, data):
    """Return `data` with some bytes replaced. Unlike `mutate_bytes`, this keeps a binary format's offsets."""
    result = bytearray(data)
    for _ in range(draw(_MUTATION_COUNTS)):
        result[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(result)


def mutate_text(text):
    """Invalid UTF-8 becomes lone surrogates, as in a command's arguments."""
    mutated_bytes = mutate_bytes(text.encode(errors="surrogatepass"), [*map(str.encode, BOUNDARY_TEXTS)])
    return mutated_bytes.map(lambda data: data.decode(errors="surrogateescape"))


@st.composite
def mutate_xml(draw, data):
    """Return `data` with some values replaced, or some elements removed or repeated."""
    for _ in range(draw(_MUTATION_COUNTS)):
        value_spans = [match.span() for match in _XML_VALUE_PATTERN.finditer(data)]
        element_spans = [match.span(1) for match in _XML_ELEMENT_PATTERN.finditer(data)]
        if not (value_spans and element_spans):
            break
        if draw(st.booleans()):
            start, end = draw(st.sampled_from(value_spans))
            replacement = draw(
                st.sampled_from(BOUNDARY_TEXTS).map(str.encode) | mutate_bytes(data[start:end])
            )
        else:
            start, end = draw(st.sampled_from(element_spans))
            replacement = data[start:end] * draw(st.sampled_from([0, 2]))
        data = data[:start] + replacement + data[end:]
    return data


@st.composite
def mutate_values(draw, seed, boundary_values=BOUNDARY_JSON_VALUES):
    """Return a copy of the nested dicts and lists in `seed` with some values replaced or removed."""
    root = copy.deepcopy(seed)
    for _ in range(draw(_MUTATION_COUNTS)):
        if not (locations := list(_iterate_nested_keys(root))):
            break
        container, key = locations[draw(st.integers(0, len(locations) - 1))]
        value, siblings = (
            container[key],
            list(container.values() if isinstance(container, dict) else container),
        )
        replacements = st.sampled_from([*boundary_values, *siblings])
        if isinstance(value, str) and value.isascii():
            is_json = boundary_values is BOUNDARY_JSON_VALUES
            replacements |= mutate_text(value) if is_json else st.text(max_size=MAX_MUTATION_LENGTH)
        elif isinstance(value, float):
            replacements |= st.floats(0, 1)
        if draw(st.integers(0, 9)) == 9:
            del container[key]
        else:
            container[key] = copy.deepcopy(draw(replacements))
    return root


@st.composite
def mutate_zip_member(draw, data, mutate_content, name_pattern):
    """Return the archive `data` with one member that matches `name_pattern` mutated, and valid checksums."""
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        mutated_name = draw(
            st.sampled_from([name for name in source.namelist() if re.match(name_pattern, name)])
        )
        for name in source.namelist():
            content = source.read(name)
            target.writestr(
                zipfile.ZipInfo(name), draw(mutate_content(content)) if name == mutated_name else content
            )
    return output.getvalue()


def _iterate_nested_keys(value):
    """Yield (container, key or index) for each element of the nested dicts and lists in `value`."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _iterate_nested_keys(value[key])
