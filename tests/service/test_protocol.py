"""Message encoding, and the validation of received messages."""

import time
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream.core.errors import SetupError
from facestream.pipeline.messages import (
    FaceSample,
    FrameReport,
    GalleryUpdate,
    RecognitionJob,
    RecognitionResult,
    TrackObservation,
)
from facestream.pipeline.recognizer import Recognizer
from facestream.recognition.matcher import CandidateScore, GalleryEntry, MatchDecision
from facestream.recognition.track_template import TrackTemplate
from facestream.service.hub.validation import is_valid_result
from facestream.service.transport.protocol import (
    DECODE_ERRORS,
    CameraState,
    Heartbeat,
    JobFailure,
    decode_hub_message,
    decode_peer_message,
    encode_message,
    read_protocol_version,
)
from facestream.service.worker import handle_message

SAMPLE = FaceSample(np.arange(12, dtype=np.uint8).reshape(2, 2, 3), 0.5)
TEMPLATE = TrackTemplate.from_face(np.array([[0.25, -1, 3]], np.float32), 0.5)
MATCH_DECISION = MatchDecision("a", "reason", 0.4, (CandidateScore("a", 0.7, 0.9),))
OBSERVATION = TrackObservation(1, (1, 2, 3, 4), sample=SAMPLE)
DECODERS_AND_MESSAGES = [
    (decode_peer_message, Heartbeat("capture", "model", 5.0, {"door": CameraState(True, frame_count=3)})),
    (decode_peer_message, FrameReport("door", 7, 1.5, (640, 360), (OBSERVATION,), (2,))),
    (decode_peer_message, RecognitionResult(9, TEMPLATE, MATCH_DECISION, 1, False)),
    (decode_hub_message, RecognitionJob(9, SAMPLE, TEMPLATE, "a")),
    (decode_hub_message, GalleryUpdate(2, (GalleryEntry("a", np.ones((2, 1, 3), np.float32)),), ("b",))),
]
MSGPACK_VALUES = st.recursive(
    st.none() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary() | st.just("f4"),
    lambda children: st.lists(children, max_size=4) | st.dictionaries(st.text(), children, max_size=3),
    max_leaves=6,
)


def assert_round_trip_or_decode_error(decode, data):
    """Any exception outside `DECODE_ERRORS` would terminate the receiving process."""
    assert isinstance(read_protocol_version(data), int | None)
    try:
        message = decode(data)
    except DECODE_ERRORS:
        return
    assert encode_message(decode(encode_message(message))) == encode_message(message)


@pytest.mark.parametrize(("decode", "message"), DECODERS_AND_MESSAGES)
def test_message_round_trip(decode, message):
    assert repr(decode(encode_message(message))) == repr(message)


def test_heartbeat_carries_protocol_version():
    assert read_protocol_version(encode_message(Heartbeat("worker", "model", 5.0))) == 4


@settings(max_examples=500)
@given(st.sampled_from(DECODERS_AND_MESSAGES), st.integers(0, 300), st.integers(0, 4), st.binary(max_size=6))
def test_corrupted_bytes_raise_only_decode_errors(case, offset, removed_count, inserted_bytes):
    decode, message = case
    data = encode_message(message)
    offset %= len(data)
    assert_round_trip_or_decode_error(decode, data[:offset] + inserted_bytes + data[offset + removed_count :])


def iterate_entries(value):
    """Yield (container, key or index) for every entry of nested dictionaries and lists."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iterate_entries(value[key])


@settings(max_examples=500)
@given(st.sampled_from(DECODERS_AND_MESSAGES), st.integers(0, 100), MSGPACK_VALUES)
def test_arbitrary_field_value_raises_only_decode_errors(case, entry_index, value):
    decode, message = case
    untyped_message = msgspec.msgpack.decode(encode_message(message))
    entries = list(iterate_entries(untyped_message))
    container, key = entries[entry_index % len(entries)]
    container[key] = value
    assert_round_trip_or_decode_error(decode, msgspec.msgpack.encode(untyped_message))


@pytest.mark.parametrize("encoded_array", [["O", [1], bytes(8)], ["f4", [2**40], b""], ["u1", [2], b"x"]])
def test_array_with_invalid_dtype_or_size_is_rejected(encoded_array):
    sample = {"crop": encoded_array, "quality": 1}
    data = msgspec.msgpack.encode({"type": "RecognitionJob", "id": 1, "template": None, "sample": sample})
    with pytest.raises(msgspec.ValidationError, match="crop"):
        decode_hub_message(data)


def test_deep_nesting_raises_decode_error():
    with pytest.raises(DECODE_ERRORS):
        decode_peer_message(b"\x81\xa1x" + b"\x91" * 1_000_000)


def test_result_with_invalid_decision_or_template_is_rejected(profile):
    template_shape = profile.model.template_shape

    def is_accepted(decision=MATCH_DECISION, **template_fields):
        template = TrackTemplate.from_face(np.ones(template_shape, np.float32), 0.5)
        result = RecognitionResult(9, replace(template, **template_fields), decision, 1, False)
        return is_valid_result(result, template_shape, {"a", "b"})

    assert is_accepted()
    assert not is_accepted(replace(MATCH_DECISION, person_id="b"))
    assert not is_accepted(replace(MATCH_DECISION, candidates=(CandidateScore("a", np.nan, 1),)))
    assert not is_accepted(weight_sum=1e-320)
    assert not is_accepted(latest_template=np.ones(1, np.float32))


def test_wrong_template_shape_fails_job_but_is_fatal_in_gallery_update(profile):
    recognizer, scalar = Recognizer(profile, 0.001, time.perf_counter), np.ones((), np.float32)
    valid_entry = GalleryEntry("a", np.ones((1, *profile.model.template_shape), np.float32))
    handle_message(recognizer, GalleryUpdate(1, (valid_entry,)))
    invalid_job = RecognitionJob(9, None, TrackTemplate.from_face(scalar, 1))
    assert handle_message(recognizer, invalid_job) == JobFailure(9)
    with pytest.raises(SetupError, match="is incompatible with this worker's model"):
        handle_message(recognizer, GalleryUpdate(2, (GalleryEntry("b", scalar),)))
