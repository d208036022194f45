"""Fitting a model's template projector and impostor distribution to labeled embeddings."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from facestream.core.errors import SetupError
from facestream.recognition.calibration import DEFAULT_CALIBRATIONS
from facestream.recognition.eigenspace.eigenface import Eigenface
from facestream.recognition.eigenspace.empca import ProgressCallback
from facestream.recognition.memmap import spool_to_memmap
from facestream.recognition.model_file import FORMAT_1_EMBEDDER_IDS, RecognitionModel
from facestream.recognition.projection import PcaParameters, PcaProjector, TemplateProjector
from facestream.recognition.threshold import ImpostorDistribution, apply_fisher_transform
from facestream.recognition.track_template import TrackTemplate, compute_similarity
from facestream.training.calibration_fit import fit_calibration
from facestream.training.dataset import LabeledFaces
from facestream.training.search_simulation import PersonFaces, simulate_impostor_searches
from facestream.vision.embedding.specification import EmbedderSpecification

# With fewer people, the held-out half has too few pairs to estimate the impostor distribution.
MIN_PERSON_COUNT = 30
# These bound the time and memory of the calibration, which more data would not improve.
MAX_FOLD_PERSON_COUNT = 1000
MAX_FACES_PER_PERSON = 10
# The mean genuine score must exceed the impostors' by this margin, which is tested from this many pairs.
MIN_GENUINE_MARGIN_SIGMAS = 0.5
MIN_GENUINE_PAIR_COUNT = 15


def fit_model(
    specification: EmbedderSpecification | None,
    original_faces: LabeledFaces,
    degraded_faces: LabeledFaces,
    on_progress: ProgressCallback | None = None,
) -> RecognitionModel:
    """Fit a model's projector to `original_faces`, and its calibration to `degraded_faces` too.

    `specification` is the neural embedder that computed them, or None for the classic profile.
    """
    embeddings, person_labels = original_faces.embeddings, original_faces.person_labels
    if (person_count := len(np.unique(person_labels))) < MIN_PERSON_COUNT:
        raise SetupError(
            f"training requires usable photos of at least {MIN_PERSON_COUNT} people, and found {person_count}"
        )
    _validate_distinct_photos(original_faces)
    fit_projector: Callable[..., TemplateProjector]
    if specification:
        profile, embedder_id = "neural", specification.embedder_id
        parameters = PcaParameters(dimension_count=specification.template_dimension)
        fit_projector = partial(PcaProjector.fit, parameters=parameters)
    else:
        profile, embedder_id, fit_projector = "classic", FORMAT_1_EMBEDDER_IDS["classic"], Eigenface.fit
    # Impostor scores among a projector's training people are biased, so each half of the people is measured
    # with a projector that is fitted to the other half.
    folds = []
    for parity in (0, 1):
        training_rows = np.flatnonzero(person_labels % 2 != parity)
        fold_projector = fit_projector(
            spool_to_memmap(embeddings[row] for row in training_rows),
            person_labels[training_rows],
            on_progress,
        )
        labels = range(parity, person_count, 2)[:MAX_FOLD_PERSON_COUNT]
        folds.append(
            [
                PersonFaces(
                    *(
                        _project_faces(fold_projector, faces, label)
                        for faces in (original_faces, degraded_faces)
                    )
                )
                for label in labels
            ]
        )
    distribution = ImpostorDistribution.fit(
        np.array([face.latest_template for person in folds[0] for face in person.original_faces]),
        np.repeat(np.arange(len(folds[0])), [len(person.original_faces) for person in folds[0]]),
    )
    _validate_genuine_scores(folds[0], distribution)
    searches = [search for people in folds for search in simulate_impostor_searches(people, distribution)]
    calibration = fit_calibration(searches, sum(map(len, folds)), DEFAULT_CALIBRATIONS[profile])
    projector = fit_projector(embeddings, person_labels, on_progress)
    return RecognitionModel(profile, projector, replace(distribution, calibration=calibration), embedder_id)


def _validate_distinct_photos(faces: LabeledFaces) -> None:
    """Raise `SetupError` if the people share a few photos, whose embeddings span no eigenspace."""
    distinct_embeddings = set()
    for embedding in faces.embeddings:
        distinct_embeddings.add(embedding.tobytes())
        if len(distinct_embeddings) >= MIN_PERSON_COUNT:
            return
    raise SetupError(
        f"training requires at least {MIN_PERSON_COUNT} different photos, "
        f"and found {len(distinct_embeddings)}; the others are copies"
    )


def _validate_genuine_scores(people: Sequence[PersonFaces], distribution: ImpostorDistribution) -> None:
    """Raise `SetupError` if genuine pairs score like impostor pairs, as when all photos show one person.

    A model that is centered on one person makes all other people similar, so it would match impostors.
    """
    scores = [
        compute_similarity(first.probe, second.probe)
        for person in people
        for first, second in itertools.pairwise(person.original_faces)
    ]
    if len(scores) < MIN_GENUINE_PAIR_COUNT:
        return
    margin = apply_fisher_transform(np.array(scores)).mean() - distribution.mean
    if margin < MIN_GENUINE_MARGIN_SIGMAS * distribution.sigma:
        raise SetupError(
            "photos in one subdirectory are no more similar than photos in different ones; each subdirectory "
            "must contain one person, who is in no other, and the embedder's preprocessing must be correct"
        )


def _project_faces(projector: TemplateProjector, faces: LabeledFaces, label: int) -> list[TrackTemplate]:
    """Return the first `MAX_FACES_PER_PERSON` faces of the person `label`, as probes."""
    rows = np.flatnonzero(faces.person_labels == label)[:MAX_FACES_PER_PERSON]
    if not len(rows):
        return []
    templates = projector.project_embeddings(faces.embeddings[rows])
    return [
        TrackTemplate.from_face(template, float(faces.qualities[row]), float(faces.yaws[row]))
        for row, template in zip(rows, templates, strict=True)
    ]
