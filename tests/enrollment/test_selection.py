"""The same-person check, on templates with exact similarities."""

import math
from pathlib import Path

import numpy as np
import pytest

from facestream.enrollment.candidates import CandidateFace, EnrollmentFile
from facestream.enrollment.request import EnrollmentRequest
from facestream.enrollment.selection import select_photos
from facestream.storage.records import PersonRecord
from facestream.storage.templates import StoredPhoto

REFERENCE_TEMPLATE = np.array([[1.0, 0.0]])


def create_file(similarity, quality=1.0, yaw=0.0):
    template = np.array([[similarity, math.sqrt(1 - similarity**2)]])
    return EnrollmentFile(Path("a.jpg"), b"digest", ((CandidateFace(quality, yaw, b"", template, True),),))


@pytest.mark.parametrize(
    ("threshold_factor", "face", "similar_person", "is_forced", "expected_count"),
    [
        (1.55, {}, None, False, 1),
        (1.4, {}, None, False, 0),
        (1.2, {"quality": 0.5}, None, False, 1),
        (0.85, {}, None, False, 0),
        (0.85, {"yaw": 0.6}, None, False, 1),
        (0.85, {"quality": 0.3}, None, False, 1),
        (0.85, {"yaw": 0.6}, PersonRecord("b", "Ben"), False, 0),
        (0.5, {"yaw": 0.6}, None, False, 0),
        (0.0, {}, None, True, 1),
    ],
)
def test_threshold_allows_for_quality_and_pose(
    profile, threshold_factor, face, similar_person, is_forced, expected_count
):
    distribution = profile.model.impostor_distribution
    file = create_file(threshold_factor * distribution.same_person_threshold, **face)
    request, stored_photos = (
        EnrollmentRequest("Ada", (), is_forced=is_forced),
        [StoredPhoto(b"", 1, REFERENCE_TEMPLATE)],
    )
    photos, rejections = select_photos(request, [file], stored_photos, distribution, lambda _: similar_person)
    assert (len(photos), len(rejections)) == (expected_count, 1 - expected_count)


@pytest.mark.parametrize(("yaw", "expected_count"), [(0.0, 0), (0.6, 2)])
def test_new_person_is_enrolled_from_a_portrait_and_a_profile(profile, yaw, expected_count):
    distribution = profile.model.impostor_distribution
    files = [create_file(1), create_file(0.85 * distribution.same_person_threshold, yaw=yaw)]
    photos, _ = select_photos(EnrollmentRequest("Ada", ()), files, (), distribution, lambda _: None)
    assert len(photos) == expected_count
