"""Selecting the candidate faces that belong to the person being enrolled.

Every template has the shape (parts, dimensions).
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.enrollment.candidates import CandidateFace, EnrollmentFile
from facestream.enrollment.request import EnrollmentRequest, RejectedInput
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import compute_similarity_matrix
from facestream.storage.records import PersonRecord
from facestream.storage.templates import StoredPhoto

# More photos do not improve recognition, and each one uses memory in every worker's gallery snapshot.
MAX_PHOTOS_PER_PERSON = 200
# Bounds the pairwise similarity matrix that finds the largest cluster.
MAX_CLUSTERED_TEMPLATE_COUNT = 500
# A face is compared with the mean of a person's templates, and with this many of them individually.
INDIVIDUAL_REFERENCE_COUNT = 3

type SimilarPersonLookup = Callable[[Sequence[FloatArray]], PersonRecord | None]


@dataclass(frozen=True)
class SelectionParameters:
    """The threshold rises with the faces' reliability, as genuine scores do. See benchmarks/enrollment.py."""

    min_threshold_factor: float = 0.75
    """The factor on `same_person_threshold` for the least reliable faces. At 0.6, a quarter of
    mislabeled faces from one site would pass."""
    max_threshold_factor: float = 1.5
    """The factor for reliable faces, which puts the threshold just below their lowest genuine scores."""
    reliability_ramp: tuple[float, float] = (0.25, 0.75)
    """The reliability, from 0 to 1, up to which the first factor applies, and from which the second does."""
    yaw_ramp: tuple[float, float] = (0.2, 0.6)
    """The yaw, in interocular distances, at which reliability starts to fall, and at which it is 0."""


_PARAMETERS = SelectionParameters()


class SelectedPhoto(NamedTuple):
    file_digest: bytes
    face: CandidateFace


class _Reference(NamedTuple):
    template: FloatArray
    reliability: float
    """From 0 to 1: how similar the template can be expected to be to another of the same person."""


def select_photos(
    request: EnrollmentRequest,
    files: Sequence[EnrollmentFile],
    stored_photos: Sequence[StoredPhoto],
    impostor_distribution: ImpostorDistribution,
    find_similar_person: SimilarPersonLookup,
) -> tuple[list[SelectedPhoto], list[RejectedInput]]:
    """Return the person's faces in `files`, and a rejection for each file that contributes none.

    The reference is `stored_photos` or, for a new person, the largest cluster of primary faces in `files`.
    """
    references = [_Reference(photo.template, photo.quality) for photo in stored_photos]
    references = references or _find_largest_cluster(_list_primary_faces(files), impostor_distribution)
    photos: list[SelectedPhoto] = []
    rejections = []
    for file in files:
        faces = _select_matching_faces(file, references, impostor_distribution, find_similar_person)
        if not faces and request.is_forced:
            faces = _list_primary_faces([file])
        if not faces:
            reason = _describe_mismatch(file, request, bool(references), find_similar_person)
            rejections.append(RejectedInput(str(file.path), reason))
        elif len(stored_photos) + len(photos) >= MAX_PHOTOS_PER_PERSON:
            reason = f"{request.name} has reached the limit of {MAX_PHOTOS_PER_PERSON} photos"
            rejections.append(RejectedInput(str(file.path), reason))
        else:
            photos += [SelectedPhoto(file.digest, face) for face in faces]
    return photos, rejections


def select_subject_photos(
    files: Sequence[EnrollmentFile], impostor_distribution: ImpostorDistribution
) -> list[SelectedPhoto]:
    """Return the faces that a new person would be enrolled from."""
    return select_photos(EnrollmentRequest("", ()), files, (), impostor_distribution, lambda _: None)[0]


def has_majority_identity(
    files: Sequence[EnrollmentFile], impostor_distribution: ImpostorDistribution
) -> bool:
    """Return True if most of the primary faces in `files` match one person with high confidence."""
    # Without the allowance for poor faces, since this decides between one person and several.
    faces = [replace(face, quality=1, yaw=0) for file in files for face in _list_primary_faces([file])[:1]]
    cluster = _find_largest_cluster(faces, impostor_distribution)
    return (
        len(cluster) > max(1, len(faces) / 2)
        and _compute_reference_scores([cluster[0].template], cluster[1:])[0]
        >= impostor_distribution.reidentification_threshold
    )


def is_same_face(
    template: FloatArray,
    reference_templates: Sequence[FloatArray],
    impostor_distribution: ImpostorDistribution,
) -> bool:
    """Return True if `template` matches one of `reference_templates` with high confidence."""
    return bool(reference_templates) and bool(
        compute_similarity_matrix(template[None], np.array(reference_templates)).max()
        >= impostor_distribution.reidentification_threshold
    )


def _list_primary_faces(files: Sequence[EnrollmentFile]) -> list[CandidateFace]:
    return [face for file in files for faces in file.faces_by_image for face in faces if face.is_primary]


def _compute_reliability(face: CandidateFace) -> float:
    return min(face.quality, float(np.interp(face.yaw, _PARAMETERS.yaw_ramp, (1, 0))))


def _compute_threshold(
    reliability: FloatArray | float, impostor_distribution: ImpostorDistribution
) -> FloatArray:
    """Return the minimum similarity for a pair whose poorer face has `reliability`."""
    factor_range = (_PARAMETERS.min_threshold_factor, _PARAMETERS.max_threshold_factor)
    factor = np.interp(reliability, _PARAMETERS.reliability_ramp, factor_range)
    threshold = impostor_distribution.same_person_threshold
    # A negative threshold, as in the classic profile, is not scaled: that would invert the factor.
    return np.asarray(threshold + (factor - 1) * max(threshold, 0))


def _find_largest_cluster(
    faces: Sequence[CandidateFace], impostor_distribution: ImpostorDistribution
) -> list[_Reference]:
    """Return the faces of the most frequent person in `faces`, or none if two people tie."""
    references = [
        _Reference(face.template, _compute_reliability(face)) for face in faces[:MAX_CLUSTERED_TEMPLATE_COUNT]
    ]
    if not references:
        return []
    templates, reliabilities = map(np.array, zip(*references, strict=True))
    scores = compute_similarity_matrix(templates, templates)
    pair_reliabilities = np.minimum.outer(reliabilities, reliabilities)
    is_match = scores >= _compute_threshold(pair_reliabilities, impostor_distribution)
    # Adding the mean score to the match count breaks ties within a cluster in favor of its center.
    is_member = is_match[np.argmax(is_match.sum(axis=1) + (scores * is_match).mean(axis=1))]
    second_cluster_size = is_match[~is_member][:, ~is_member].sum(axis=1).max(initial=0)
    return list(itertools.compress(references, is_member)) if is_member.sum() > second_cluster_size else []


def _select_matching_faces(
    file: EnrollmentFile,
    references: Sequence[_Reference],
    impostor_distribution: ImpostorDistribution,
    find_similar_person: SimilarPersonLookup,
) -> list[CandidateFace]:
    """Return the best match for `references` in each image of `file`, subject to a threshold."""
    if not references:
        return []
    reference_reliability = max(reference.reliability for reference in references)
    matching_faces = []
    for faces in file.faces_by_image:
        scores = _compute_reference_scores([face.template for face in faces], references)
        face, score = faces[scores.argmax()], float(scores.max())
        if face.is_primary:
            reliability = min(_compute_reliability(face), reference_reliability)
            # The allowance for a poor face does not apply to one that matches someone else.
            is_match = score >= float(_compute_threshold(1, impostor_distribution)) or (
                score >= float(_compute_threshold(reliability, impostor_distribution))
                and not find_similar_person([face.template])
            )
        else:
            # Selecting from a group photo is a 1:N search with more impostor comparisons, so it is stricter.
            is_match = score >= impostor_distribution.reidentification_threshold
        if is_match:
            matching_faces.append(face)
    return matching_faces


def _compute_reference_scores(
    templates: Sequence[FloatArray], references: Sequence[_Reference]
) -> FloatArray:
    """Return each template's highest similarity to the mean reference or the first individual references."""
    stacked_references = np.array([reference.template for reference in references])
    compared_templates = np.concatenate(
        [stacked_references.mean(axis=0)[None], stacked_references[:INDIVIDUAL_REFERENCE_COUNT]]
    )
    return compute_similarity_matrix(np.array(templates), compared_templates).max(axis=1)


def _describe_mismatch(
    file: EnrollmentFile,
    request: EnrollmentRequest,
    has_reference: bool,
    find_similar_person: SimilarPersonLookup,
) -> str:
    """Return the rejection reason for a `file` in which no face was selected."""
    name, remedies = request.name, request.remedies
    if not (primary_faces := _list_primary_faces([file])):
        alternative = f" or matches the other photos of {name}" if has_reference else ""
        return f"several faces, and none of sufficient quality is clearly the subject{alternative}; crop it"
    override = f"if it does show {name}, {remedies.force}"
    if not has_reference:
        return (
            f"rejected: the photos of {name} show different people, and none is the most frequent; {override}"
        )
    similar_person = find_similar_person([face.template for face in primary_faces])
    hint = (
        f"it looks like {similar_person.name}"
        if similar_person
        else f"for another person with the same name, specify a new {remedies.person_id}"
    )
    return f"rejected: the face does not match the other photos of {name} ({hint}); {override}"
