import pytest

from facestream.pipeline.messages import TrackObservation
from facestream.pipeline.track_context import TrackContext
from facestream.pipeline.visit import TimestampedBox, Visit
from facestream.recognition.track_template import TrackTemplate
from tests.pipeline.synthetic_faces import create_template

BOXES = [TimestampedBox(float(index), index, (0, 0, 80, 80)) for index in range(4)]


def create_track(template):
    """Return a track with four observations, of which the one at index 2 needs verification."""
    track = TrackContext(1, Visit(BOXES[0], BOXES[0], template=template), BOXES[0])
    for index, observed_box in enumerate(BOXES):
        track.record_observation(TrackObservation(1, observed_box.box, index == 2), observed_box)
    return track


@pytest.mark.parametrize(
    ("sample_index", "is_verified", "expected_last_index"), [(1, False, 1), (2, True, 3)]
)
def test_verification_requires_a_sample_from_after_the_suspected_switch(
    sample_index, is_verified, expected_last_index
):
    track = create_track(TrackTemplate.from_face(create_template("ada"), 0.9))
    assert (track.is_verified, track.visit.last_box, track.latest_box) == (False, BOXES[1], BOXES[3])
    track.record_verification(BOXES[sample_index])
    assert (track.is_verified, track.visit.last_box) == (is_verified, BOXES[expected_last_index])


def test_track_without_a_template_needs_no_verification_and_no_rematch():
    track = create_track(None)
    track.request_rematch(4.0)
    assert (track.is_verified, track.visit.last_box, track.jobs.is_empty) == (True, BOXES[3], True)
