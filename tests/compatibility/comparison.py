"""Backward-compatibility comparison of JSON values: additions pass; removals and changes fail."""

import json
from pathlib import Path

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"
PROSE_KEYS = {"description", "summary", "title"}


def load_golden(name):
    return json.loads((GOLDEN_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def find_differences(expected, actual, path="$", *, ordered=True, tolerance=0.0):
    """Yield a message for each part of `expected` that `actual` lacks or changes.

    Objects in `actual` may have additional keys. If `ordered`, the expected keys must keep their relative
    order and arrays must match element by element; otherwise arrays are sets that may gain elements.
    Floats may differ by `tolerance`.
    """
    options = {"ordered": ordered, "tolerance": tolerance}
    if type(actual) is not type(expected):
        yield f"{path}: expected {expected!r}, got {actual!r} of type {type(actual).__name__}"
    elif isinstance(expected, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(value, actual[key], f"{path}.{key}", **options)
            else:
                yield f"{path}.{key}: missing"
        if ordered and [key for key in actual if key in expected] != [
            key for key in expected if key in actual
        ]:
            yield f"{path}: expected key order {list(expected)}, got {list(actual)}"
    elif isinstance(expected, list) and not ordered:
        for value in expected:
            if all(any(find_differences(value, candidate, **options)) for candidate in actual):
                yield f"{path}: no element matches {value!r}"
    elif isinstance(expected, list):
        if len(actual) != len(expected):
            yield f"{path}: expected {len(expected)} elements, got {len(actual)}"
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            yield from find_differences(*pair, f"{path}[{index}]", **options)
    elif not (abs(actual - expected) <= tolerance if isinstance(expected, float) else actual == expected):
        yield f"{path}: expected {expected!r}, got {actual!r}"


def assert_compatible(expected, actual, **options):
    """Fail with every message of `find_differences`, to which `options` are passed."""
    differences = list(find_differences(expected, actual, **options))
    assert not differences, "\n".join(["incompatible with the released format:", *differences])


def describe_types(value):
    """Replace each scalar in `value` with the name of its type."""
    if isinstance(value, dict):
        return {key: describe_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [describe_types(item) for item in value]
    return f"<{type(value).__name__}>"


def remove_prose(schema):
    """Return a JSON Schema or OpenAPI document without its descriptions, summaries and titles."""
    if isinstance(schema, dict):
        return {
            key: remove_prose(value)
            for key, value in schema.items()
            if not (key in PROSE_KEYS and isinstance(value, str))
        }
    return [remove_prose(item) for item in schema] if isinstance(schema, list) else schema
