"""`FrameAnalyzer` with the real detector, on synthetic frames."""

import av
import cv2
import pytest

from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame
from facestream.media.frame import Frame
from facestream.pipeline.analyzer import FrameAnalyzer
from facestream.pipeline.messages import SamplingUpdate
from facestream.settings.cameras import AnalysisSettings
from tests.support.faces import ENROLLED_SUBJECTS, load_face_image

ANALYSIS_RATE = 5
EMPTY_PIXELS = compose_frame([])


@pytest.fixture(scope="module")
def face_pixels():
    return compose_frame([(load_face_image(ENROLLED_SUBJECTS["Ada"]), 320, 180)])


@pytest.fixture
def analyzer(profile):
    return FrameAnalyzer("door", AnalysisSettings(fps=ANALYSIS_RATE), profile)


def create_frame(pixels, index, frame_rate=ANALYSIS_RATE):
    return Frame(av.VideoFrame.from_ndarray(pixels, format="bgr24"), index, index / frame_rate)


def analyze_frames(analyzer, pixels, indices):
    return [analyzer.analyze_frame(create_frame(pixels, index), 100.0 + index) for index in indices]


@pytest.mark.parametrize(
    ("frame_rate", "frame_indices", "expected_indices"),
    [
        (30, range(30), [0, 3, 9, 15, 21, 27]),
        (2, range(4), [0, 1, 2, 3]),
        (30, [*range(7), *range(300, 316)], [0, 3, 300, 303, 309, 315]),
    ],
    ids=["faster_stream", "slower_stream", "gap_in_stream"],
)
def test_frames_are_due_at_the_analysis_rate(analyzer, frame_rate, frame_indices, expected_indices):
    """At the start and after a gap, the first interval is halved."""
    analyzed_indices = []
    for index in frame_indices:
        frame = create_frame(EMPTY_PIXELS, index, frame_rate)
        if analyzer.is_frame_due(frame):
            analyzed_indices.append(analyzer.analyze_frame(frame, 0.0).frame_index)
    assert analyzed_indices == expected_indices


def test_report_describes_the_frame_and_its_track(analyzer, face_pixels):
    reports = analyze_frames(analyzer, face_pixels, range(3))
    report = reports[-1]
    assert (report.camera, report.frame_index, report.arrival_timestamp) == ("door", 2, 102.0)
    assert (report.size_wh, report.missed_track_ids) == (FRAME_SIZE_WH, ())
    (observation,) = report.observations
    x, y, width, height = observation.box
    assert x < 320 < x + width
    assert y < 180 < y + height
    assert observation.sample is not None
    assert observation.track_id == reports[-2].observations[0].track_id


def test_occluded_track_is_reported_as_missed_and_then_needs_verification(analyzer, face_pixels):
    (observation,) = analyze_frames(analyzer, face_pixels, range(3))[-1].observations
    (occluded_report,) = analyze_frames(analyzer, EMPTY_PIXELS, [3])
    assert (occluded_report.observations, occluded_report.missed_track_ids) == ((), (observation.track_id,))
    (resumed_observation,) = analyze_frames(analyzer, face_pixels, [4])[0].observations
    assert resumed_observation.track_id == observation.track_id
    assert (observation.needs_verification, resumed_observation.needs_verification) == (False, True)


def test_track_is_not_reported_after_its_timeout(analyzer, face_pixels):
    assert analyze_frames(analyzer, face_pixels, range(3))[-1].observations
    report = analyze_frames(analyzer, EMPTY_PIXELS, range(3, 40))[-1]
    assert (report.observations, report.missed_track_ids) == ((), ())


def test_resolution_change_starts_new_tracks(analyzer, face_pixels):
    (observation,) = analyze_frames(analyzer, face_pixels, range(3))[-1].observations
    # A stationary face is detected only by the periodic full search, which is due at frame 30.
    report = analyze_frames(analyzer, cv2.resize(face_pixels, (672, 378)), range(30, 33))[-1]
    (new_observation,) = report.observations
    assert (report.size_wh, report.missed_track_ids) == ((672, 378), ())
    assert new_observation.track_id != observation.track_id


@pytest.mark.parametrize(("track_id_offset", "expected_sample_count"), [(0, 0), (1, 4)])
def test_sampling_update_applies_only_to_its_track(
    analyzer, face_pixels, track_id_offset, expected_sample_count
):
    (observation,) = analyze_frames(analyzer, face_pixels, range(3))[-1].observations
    track_id = observation.track_id + track_id_offset
    analyzer.apply_sampling_update(SamplingUpdate("door", track_id, is_decided=True, is_known=False))
    reports = analyze_frames(analyzer, face_pixels, range(3, 7))
    assert sum(report.observations[0].sample is not None for report in reports) == expected_sample_count
