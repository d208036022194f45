"""The fitted calibration, on synthetic people whose impostor scores the default calibration misjudges."""

from dataclasses import replace

import numpy as np
import pytest

from facestream.core.arrays import normalize_l2
from facestream.recognition.matcher import GalleryEntry, GalleryMatcher
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import TrackTemplate
from facestream.training.calibration_fit import fit_calibration
from facestream.training.search_simulation import PersonFaces, simulate_impostor_searches

DIMENSION_COUNT = 49
DISTRIBUTION = ImpostorDistribution(0.0, DIMENSION_COUNT**-0.5, 1.0, 0.3)
DEGRADED_QUALITY = 0.3


def generate_people(seed, person_count):
    """Each person has one original and two degraded faces. All degraded faces share a strong artifact."""
    rng = np.random.default_rng(seed)
    artifact = 0.6 * np.eye(DIMENSION_COUNT)[0]

    def create_face(identity, offset, quality):
        template = normalize_l2(identity + offset + rng.normal(scale=0.05, size=DIMENSION_COUNT))
        return TrackTemplate.from_face(template[None].astype(np.float32), quality)

    return [
        PersonFaces(
            [create_face(identity, 0, 1.0)],
            [create_face(identity, artifact, DEGRADED_QUALITY) for _ in range(2)],
        )
        for identity in normalize_l2(rng.normal(size=(person_count, DIMENSION_COUNT)))
    ]


@pytest.fixture(scope="module")
def fitted_distribution():
    searches = list(simulate_impostor_searches(generate_people(0, 300), DISTRIBUTION))
    return replace(DISTRIBUTION, calibration=fit_calibration(searches, 300, DISTRIBUTION.calibration))


def measure_fpir(distribution, select_face, gallery_size):
    """Return the FPIR at a target of 1% among new people, whose faces are chosen by `select_face`."""
    faces = [select_face(person) for person in generate_people(1, gallery_size + 1000)]
    entries = [
        GalleryEntry(str(index), face.probe[None], quality=face.quality)
        for index, face in enumerate(faces[:gallery_size])
    ]
    matcher = GalleryMatcher(distribution, 0.01, entries)
    return np.mean([matcher.match_probe(face).impostor_probability <= 0.01 for face in faces[gallery_size:]])


@pytest.mark.parametrize("gallery_size", [3, 200])
@pytest.mark.parametrize("is_degraded", [False, True])
def test_target_fpir_holds_for_other_people(fitted_distribution, is_degraded, gallery_size):
    assert measure_fpir(fitted_distribution, lambda person: person[is_degraded][0], gallery_size) <= 0.015


def test_fit_learns_that_degraded_faces_look_alike(fitted_distribution):
    default_fpir, fitted_fpir = (
        measure_fpir(distribution, lambda person: person.degraded_faces[0], 3)
        for distribution in (DISTRIBUTION, fitted_distribution)
    )
    assert fitted_fpir < default_fpir / 2


def test_person_under_two_labels_is_no_impostor():
    people = generate_people(0, 40)
    searches = simulate_impostor_searches(people + people[:10], DISTRIBUTION)
    assert max(search.top_score for search in searches if not search.features.joint_degradation) < 6


def test_prior_applies_without_searches():
    searches = list(simulate_impostor_searches(generate_people(0, 1), DISTRIBUTION))
    assert fit_calibration(searches, 1, DISTRIBUTION.calibration) == DISTRIBUTION.calibration
