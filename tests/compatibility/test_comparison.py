"""The comparison accepts additions and rejects every other change."""

import pytest

from tests.compatibility.comparison import find_differences, remove_prose

EXPECTED = {"id": "p1", "photos": 1, "scores": [0.5]}


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        ({"id": "p1", "scores": [0.5]}, "$.photos: missing"),
        ({"id": "p1", "photo_count": 1, "scores": [0.5]}, "$.photos: missing"),
        ({"photos": 1, "id": "p1", "scores": [0.5]}, "$: expected key order"),
        (EXPECTED | {"id": "p2"}, "$.id: expected 'p1', got 'p2'"),
        (EXPECTED | {"photos": 1.0}, "$.photos: expected 1, got 1.0 of type float"),
        (EXPECTED | {"photos": True}, "$.photos: expected 1, got True of type bool"),
        (EXPECTED | {"scores": []}, "$.scores: expected 1 elements, got 0"),
        (EXPECTED | {"scores": [0.6]}, "$.scores[0]: expected 0.5, got 0.6"),
    ],
)
def test_change_is_reported(actual, message):
    (difference,) = find_differences(EXPECTED, actual, tolerance=0.05)
    assert difference.startswith(message)


def test_added_key_and_float_within_tolerance_are_accepted():
    actual = {"id": "p1", "groups": [], "photos": 1, "scores": [0.51]}
    assert list(find_differences(EXPECTED, actual, tolerance=0.05)) == []


@pytest.mark.parametrize(("actual", "difference_count"), [(["c", "b", "a"], 0), (["a", "c"], 1), ([], 2)])
def test_unordered_array_may_only_gain_elements(actual, difference_count):
    assert len(list(find_differences(["a", "b"], actual, ordered=False))) == difference_count


def test_remove_prose_keeps_property_named_description():
    properties = {"description": {"type": "string"}}
    assert remove_prose({"description": "Prose.", "properties": properties}) == {"properties": properties}
