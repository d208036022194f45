"""Simulated searches of impostors in random galleries, to which the calibration is fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray, IntArray
from facestream.recognition.calibration import NEIGHBOR_COUNT, SearchFeatures, compute_search_features
from facestream.recognition.eigenspace.subspaces import fit_person_subspaces
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import TrackTemplate, compute_similarity, compute_similarity_matrix
from facestream.vision.quality import DEFAULT_QUALITY_PARAMETERS


class EnrollmentMode(Enum):
    ONE_PORTRAIT = auto()
    ONE_RANDOM_FACE = auto()
    """It may be degraded, as when a person is enrolled from a camera."""
    SEVERAL_RANDOM_FACES = auto()


@dataclass(frozen=True)
class SimulationParameters:
    galleries_per_person: float = 2
    """Galleries per training person. With more, the same pairs of faces only recur."""
    probes_per_gallery: int = 40
    max_enrolled_fraction: float = 0.8
    """Of a site's people. The others are its impostors."""
    homogeneous_site_fraction: float = 0.3
    """Sites that consist of one person's nearest neighbors. They stand for a workforce that shares a sex, an
    age, an origin or a camera, and need no label of those."""
    homogeneous_size_range: tuple[float, float] = (0.08, 0.4)
    """The size of such a site, as a fraction of all people."""
    min_site_size: int = 8
    """People, so that a site of a small training set has both a gallery and impostors."""
    enrollment_mode_probabilities: tuple[float, ...] = (0.6, 0.2, 0.2)
    """In the order of `EnrollmentMode`."""
    max_enrolled_face_count: int = 5
    track_fraction: float = 0.3
    """Probes that combine several faces, as a track does."""
    max_track_face_count: int = 8
    duplicate_sigmas: float = 6.25
    """Two labels whose photos reach this score are taken to be one person, of whom one label is dropped.
    Labeled data sets have a few, and they would determine the tail."""


DEFAULT_SIMULATION_PARAMETERS = SimulationParameters()


class PersonFaces(NamedTuple):
    """Each face is a one-face template."""

    original_faces: Sequence[TrackTemplate]
    degraded_faces: Sequence[TrackTemplate]


class ImpostorSearch(NamedTuple):
    top_score: float
    """The z-score of the most similar enrolled person."""
    features: SearchFeatures


def simulate_impostor_searches(
    people: Sequence[PersonFaces],
    distribution: ImpostorDistribution,
    parameters: SimulationParameters = DEFAULT_SIMULATION_PARAMETERS,
) -> Iterator[ImpostorSearch]:
    """Yield reproducible searches of some of `people` in galleries of the others."""
    rng = np.random.default_rng(0)
    people = _drop_duplicate_people(people, distribution, parameters.duplicate_sigmas)
    portraits = np.array([person.original_faces[0].probe for person in people])
    similarities = compute_similarity_matrix(portraits, portraits)
    for _ in range(round(parameters.galleries_per_person * len(people)) if len(people) > 1 else 0):
        site = _draw_site(similarities, rng, parameters)
        # The square root favors large galleries, in which the rare pairs that determine the tail occur.
        gallery_size = int((parameters.max_enrolled_fraction * len(site)) ** np.sqrt(rng.random()))
        mode = list(EnrollmentMode)[
            rng.choice(len(EnrollmentMode), p=parameters.enrollment_mode_probabilities)
        ]
        entries = [
            _draw_enrolled_faces(people[index], mode, rng, parameters) for index in site[:gallery_size]
        ]
        subspaces = fit_person_subspaces(
            [np.array([face.latest_template for face in faces]) for faces in entries]
        )
        for index in site[gallery_size : gallery_size + parameters.probes_per_gallery]:
            track = _draw_probe(people[index], rng, parameters)
            scores = compute_similarity(subspaces.compute_adjusted_points(track.probe), track.probe)
            ranks = np.argsort(-scores)[: 1 + NEIGHBOR_COUNT]
            top_score, *neighbor_scores = distribution.standardize_scores(scores[ranks].clip(-1, 1)).tolist()
            top_faces = entries[ranks[0]]
            entry_quality = sum(face.quality for face in top_faces) / len(top_faces)
            axis_count = subspaces.count_axes(ranks[0])
            features = compute_search_features(
                neighbor_scores, gallery_size, track, entry_quality, axis_count
            )
            yield ImpostorSearch(top_score, features)


def _drop_duplicate_people(
    people: Sequence[PersonFaces], distribution: ImpostorDistribution, duplicate_sigmas: float
) -> list[PersonFaces]:
    templates = np.array([face.probe for person in people for face in person.original_faces])
    labels = np.repeat(np.arange(len(people)), [len(person.original_faces) for person in people])
    # If genuine scores overlap the impostors' mean, a high score is no proof of a duplicate.
    if distribution.genuine_low_quantile <= distribution.mean:
        return list(people)
    min_score = np.tanh(distribution.mean + duplicate_sigmas * distribution.sigma)
    return [
        person
        for label, person in enumerate(people)
        if compute_similarity_matrix(templates[labels == label], templates[labels < label]).max(initial=-1)
        < min_score
    ]


def _draw_site(
    similarities: FloatArray, rng: np.random.Generator, parameters: SimulationParameters
) -> IntArray:
    """Return the indices of a site's people, in random order."""
    person_count = len(similarities)
    if rng.random() >= parameters.homogeneous_site_fraction:
        return rng.permutation(person_count)
    size = max(
        round(person_count * rng.uniform(*parameters.homogeneous_size_range)), parameters.min_site_size
    )
    return rng.permutation(np.argsort(-similarities[rng.integers(person_count)])[:size])


def _draw_enrolled_faces(
    person: PersonFaces, mode: EnrollmentMode, rng: np.random.Generator, parameters: SimulationParameters
) -> Sequence[TrackTemplate]:
    if mode is EnrollmentMode.ONE_PORTRAIT:
        return person.original_faces[:1]
    min_quality = DEFAULT_QUALITY_PARAMETERS.min_enrollment_quality
    faces = [face for face in (*person.original_faces, *person.degraded_faces) if face.quality >= min_quality]
    max_count = 1 if mode is EnrollmentMode.ONE_RANDOM_FACE else parameters.max_enrolled_face_count
    return _draw_faces(faces or person.original_faces, 1, max_count, rng)


def _draw_probe(
    person: PersonFaces, rng: np.random.Generator, parameters: SimulationParameters
) -> TrackTemplate:
    count_range = (2, parameters.max_track_face_count) if rng.random() < parameters.track_fraction else (1, 1)
    first_face, *other_faces = _draw_faces(
        [*person.original_faces, *person.degraded_faces], *count_range, rng
    )
    return sum(other_faces, first_face)


def _draw_faces(
    faces: Sequence[TrackTemplate], min_count: int, max_count: int, rng: np.random.Generator
) -> list[TrackTemplate]:
    """Return from `min_count` to `max_count` of `faces` without repetition, or all if there are fewer."""
    return [faces[index] for index in rng.permutation(len(faces))[: rng.integers(min_count, max_count + 1)]]
