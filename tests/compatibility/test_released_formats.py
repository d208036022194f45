"""Tests that compare the current output with the golden files, which `generate_golden` wrote at release."""

import ast
import json
from pathlib import Path

import msgspec
import pytest

from facestream import events
from tests.compatibility.comparison import (
    GOLDEN_DIRECTORY,
    assert_compatible,
    describe_types,
    load_golden,
    remove_prose,
)
from tests.compatibility.snapshots import SNAPSHOT_FUNCTIONS
from tests.compatibility.snapshots.recognition import (
    PROFILES,
    describe_model_file,
    identify_probes,
    train_model,
)
from tests.compatibility.snapshots.service import snapshot_service
from tests.compatibility.snapshots.stored_state import read_state

# Inference results differ slightly between CPUs and library versions.
SCORE_TOLERANCE = 0.03
RELEASED_EMBEDDER = "sface"

EVENT_TEXTS = [
    # `explanation.why`
    "no one is enrolled",
    "no enrolled person is similar enough",
    "no enrolled person is similar enough, but the face was poor",
    "two enrolled people fit about equally",
    "similar enough, and clearly ahead of anyone else",
    "named earlier, and still close to the threshold, and clearly ahead of anyone else",
    "another face in view fits that person better",
    # `reason` of a `left` event
    "too small",
    "not clearly a face",
    "turned away",
    "cut off by the edge",
    "blurred",
    "too dark",
    "overexposed",
    "gone before it could be judged",
    "the service stopped",
    # `reason` of a `camera` event, other than error messages
    "stopped",
    "the file has ended",
    # `Gap.reason`
    "erased or expired",
    "the hub's replay socket does not answer",
]


def mask_thresholds(snapshot):
    """Replace each `threshold` with its type: it is recalibrated, while scores and decisions stay pinned."""
    return json.loads(
        json.dumps(snapshot),
        object_hook=lambda fields: (
            fields | {key: describe_types(fields[key]) for key in fields.keys() & {"threshold"}}
        ),
    )


@pytest.mark.parametrize(
    ("snapshot_name", "comparison_options"),
    [
        pytest.param(snapshot_name, comparison_options, id=snapshot_name)
        for snapshot_name, comparison_options in {
            "stored_state": {},
            "new_files": {},
            "new_databases": {},
            "identification": {"tolerance": SCORE_TOLERANCE},
            "trained_models": {"tolerance": SCORE_TOLERANCE},
            "reports": {},
            "cli": {"ordered": False},
            "settings": {"ordered": False},
            "python_api": {"ordered": False},
        }.items()
    ],
)
def test_snapshot_is_compatible(cli, snapshot_name, comparison_options):
    if snapshot_name in ("new_files", "identification"):  # Template sizes and scores depend on the embedder.
        cli.environment["FACESTREAM_EMBEDDER"] = RELEASED_EMBEDDER
    expected, actual = load_golden(snapshot_name), SNAPSHOT_FUNCTIONS[snapshot_name](cli)
    if snapshot_name == "settings":  # This value never worked, and the changelog has the upgrade step.
        camera_schema = expected["properties"]["cameras"]["additionalProperties"]
        camera_schema["properties"]["decoder"]["enum"].remove("drm")
        for key in ("watch", "ignore"):  # The released rectangle is now one alternative, beside a polygon.
            region_list_schema = camera_schema["properties"][key]
            region_list_schema["items"] = {"anyOf": [region_list_schema["items"]]}
    if snapshot_name == "stored_state":  # The release exported a wrong name; the changelog has the change.
        for row in expected["history --csv"]:
            if row["corrected"]:
                row.update(status="corrected", person_id="", name="")
    assert_compatible(mask_thresholds(expected), mask_thresholds(actual), **comparison_options)


def test_service_events_metrics_and_openapi_are_compatible(cli, subtests):
    actual = snapshot_service(cli)
    with subtests.test("live_events"):
        assert_compatible(load_golden("live_events"), actual["live_events"])
    with subtests.test("metrics"):
        assert_compatible(load_golden("metrics"), actual["metrics"], ordered=False)
    with subtests.test("openapi"):
        expected = remove_prose(load_golden("openapi"))
        del expected["info"], expected["openapi"]  # Version numbers.
        assert_compatible(expected, actual["openapi"], ordered=False)


def test_released_backup_restores_gallery_and_history(cli):
    cli("restore", GOLDEN_DIRECTORY / "backup.zip")
    actual, golden = read_state(cli), load_golden("stored_state")
    # A restore starts a new stream, whose id ends in the last restored `seq`.
    stream = actual["history"][0]["stream"]
    assert stream.endswith(f".{golden['history'][-1]['seq']}")
    expected = {key: golden[key] for key in ("people list", "people log")}
    expected["history"] = [event | {"stream": stream} for event in golden["history"]]
    assert_compatible(expected, actual)
    assert_compatible(
        mask_thresholds(load_golden("identification")["neural"]),
        mask_thresholds(identify_probes(cli, "--embedder", RELEASED_EMBEDDER, "--explain", "enrolled.jpg")),
        tolerance=SCORE_TOLERANCE,
    )


@pytest.mark.parametrize("profile", PROFILES)
def test_new_model_file_has_released_keys(cli, profile):
    expected = describe_model_file(GOLDEN_DIRECTORY / f"{profile}.npz")
    actual = describe_model_file(train_model(cli, profile))
    assert_compatible(expected, actual, ordered=False)
    assert len(actual["strangers"]) >= len(expected["strangers"])


@pytest.mark.parametrize("example", load_golden("events")["events"], ids=lambda example: example["topic"])
def test_released_event_round_trips(example):
    event = events.decode(json.dumps(example["body"]))
    assert_compatible(example["body"], json.loads(events.encode(event)))
    assert events.topic(event).decode() == example["topic"]


def test_released_replay_page_round_trips():
    expected = load_golden("events")["page"]
    page = msgspec.json.decode(json.dumps(expected), type=events.Page)
    assert_compatible(expected, json.loads(events.encode(page)))


def test_event_texts_exist_in_source():
    """Assert that each of `EVENT_TEXTS` is one string literal of the package, or two concatenated."""
    package_directory = next(path for path in Path(events.__file__).parents if path.name == "facestream")
    literals = {""} | {
        node.value
        for path in package_directory.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    missing_texts = [
        text
        for text in EVENT_TEXTS
        if not any({text[:index], text[index:]} <= literals for index in range(len(text)))
    ]
    assert missing_texts == []
