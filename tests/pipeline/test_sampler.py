"""`FaceSampler` on real detections of static images, at ten frames per second."""

import cv2
import pytest

from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.pipeline.sampler import FaceSampler
from facestream.vision.detection.photo import find_faces
from facestream.vision.quality import compute_quality
from facestream.vision.tracker import Track
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, load_face_image

# Slightly above 0.1, so that no multiple of it equals a sampling interval.
FRAME_INTERVAL_S = 0.101


def detect_face(profile, subject):
    image = PlanarImage((compose_frame([(load_face_image(subject), 320, 180)]),))
    (detection,) = find_faces(image, profile.detector)
    return image, detection


@pytest.fixture(scope="module")
def ada_face(profile):
    return detect_face(profile, ENROLLED_SUBJECTS["Ada"])


@pytest.fixture(scope="module")
def low_contrast_face(ada_face):
    """`ada_face` with a usable quality, but less than half of the original's."""
    image, detection = ada_face
    dark_image = PlanarImage((cv2.convertScaleAbs(image.planes[0], alpha=0.2),))
    quality = compute_quality(detection, dark_image)
    assert quality.is_usable
    assert quality.value < compute_quality(detection, image).value / 2
    return dark_image, detection


class SamplerHarness:
    def __init__(self, profile):
        self.sampler, self.profile, self.observations = FaceSampler(), profile, []

    def observe_frames(self, face, frame_count=1):
        image, detection = face
        for _ in range(frame_count):
            track = Track(7, detection, len(self.observations) * FRAME_INTERVAL_S, is_confirmed=True)
            self.observations.append(self.sampler.observe_track(track, image, self.profile))

    def list_frame_indices_with_field(self, field_name):
        """Return the indices of the observations in which `field_name` is set."""
        return [index for index, item in enumerate(self.observations) if getattr(item, field_name)]


@pytest.fixture
def harness(profile):
    return SamplerHarness(profile)


def test_first_observation_has_an_aligned_sample_and_a_portrait(harness, ada_face, profile):
    harness.observe_frames(ada_face)
    (observation,) = harness.observations
    image, detection = ada_face
    assert (observation.track_id, observation.box) == (7, detection.box.clip_to_image(image.size_wh))
    assert observation.sample.crop.shape == profile.aligner.crop_shape
    assert observation.sample.quality == compute_quality(detection, image).value
    assert observation.portrait_jpeg.startswith(b"\xff\xd8")


def test_undecided_track_is_sampled_at_the_min_interval_with_one_portrait(harness, ada_face):
    harness.observe_frames(ada_face, 7)
    assert harness.list_frame_indices_with_field("sample") == [0, 2, 4, 6]
    assert harness.list_frame_indices_with_field("portrait_jpeg") == [0]
    assert harness.list_frame_indices_with_field("needs_verification") == []


@pytest.mark.parametrize("is_known", [False, True])
def test_decided_track_is_sampled_at_the_recheck_interval(harness, ada_face, is_known):
    harness.sampler.set_decision_state(is_decided=True, is_known=is_known)
    harness.observe_frames(ada_face, 24)
    assert harness.list_frame_indices_with_field("sample") == [0, 11, 22]
    assert harness.list_frame_indices_with_field("portrait_jpeg") == ([] if is_known else [0])


def test_missed_detection_needs_verification_until_the_next_sample(harness, ada_face):
    harness.sampler.set_decision_state(is_decided=True, is_known=True)
    harness.observe_frames(ada_face)
    harness.sampler.record_missed_detection()
    harness.observe_frames(ada_face, 5)
    assert harness.list_frame_indices_with_field("needs_verification") == [1, 2]
    assert harness.list_frame_indices_with_field("sample") == [0, 2]


def test_appearance_change_is_sampled_immediately(harness, ada_face, profile):
    harness.sampler.set_decision_state(is_decided=True, is_known=True)
    harness.observe_frames(ada_face, 4)
    harness.observe_frames(detect_face(profile, IMPOSTOR_SUBJECT), 4)
    assert harness.list_frame_indices_with_field("needs_verification") == [4]
    assert harness.list_frame_indices_with_field("sample") == [0, 4]


def test_much_lower_quality_is_sampled_only_at_the_recheck_interval(harness, ada_face, low_contrast_face):
    harness.observe_frames(ada_face)
    harness.observe_frames(low_contrast_face, 12)
    assert harness.list_frame_indices_with_field("sample") == [0, 11]


def test_much_higher_quality_yields_a_new_portrait(harness, ada_face, low_contrast_face):
    harness.observe_frames(low_contrast_face, 4)
    harness.observe_frames(ada_face, 4)
    assert harness.list_frame_indices_with_field("portrait_jpeg") == [0, 4]


def test_new_visit_on_the_track_resets_the_quality_maxima(harness, ada_face, low_contrast_face):
    harness.observe_frames(ada_face, 2)
    harness.sampler.set_decision_state(is_decided=True, is_known=True)
    harness.sampler.set_decision_state(is_decided=False, is_known=False)
    harness.observe_frames(low_contrast_face)
    assert (
        harness.list_frame_indices_with_field("sample")
        == harness.list_frame_indices_with_field("portrait_jpeg")
        == [0, 2]
    )


def test_unusable_face_has_a_flaw_and_no_sample(harness, ada_face):
    image, detection = ada_face
    harness.observe_frames((image, detection.scale_and_translate(0.15, 0, 0)))
    (observation,) = harness.observations
    assert (observation.sample, observation.flaw) == (None, "too small")


@pytest.mark.parametrize(("needs_known_portraits", "expected_count"), [(False, 0), (True, 1)])
def test_identified_track_sends_a_portrait_only_on_request(
    harness, ada_face, needs_known_portraits, expected_count
):
    harness.sampler.set_decision_state(is_decided=True, is_known=True)
    harness.sampler.needs_known_portraits = needs_known_portraits
    harness.observe_frames(ada_face, 25)
    assert len(harness.list_frame_indices_with_field("portrait_jpeg")) == expected_count


def test_unchanged_face_is_measured_only_with_its_samples(harness, ada_face):
    harness.sampler.set_decision_state(is_decided=True, is_known=True)
    harness.observe_frames(ada_face, 25)
    assert harness.list_frame_indices_with_field("measured_face") == [0, 11, 22]


@pytest.mark.parametrize(("is_near_match", "expected_count"), [(False, 3), (True, 6)])
def test_near_match_is_sampled_in_every_frame_at_the_default_rate(
    profile, ada_face, is_near_match, expected_count
):
    sampler, (image, detection) = FaceSampler(), ada_face
    sampler.is_near_match = is_near_match
    tracks = [Track(7, detection, index / 6, is_confirmed=True) for index in range(6)]
    assert (
        sum(bool(sampler.observe_track(track, image, profile).sample) for track in tracks) == expected_count
    )
