"""Auditing the site's gallery: its leave-one-out FNIR, weak enrollments, and similar pairs of people."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import msgspec
import numpy as np

from facestream.application.template_rebuild import rebuild_missing_templates
from facestream.evaluation.rate_estimate import PersonErrors, estimate_rate
from facestream.events import Person
from facestream.recognition.matcher import GalleryEntry, GalleryMatcher
from facestream.recognition.model_file import RecognitionModel
from facestream.recognition.threshold import ImpostorDistribution
from facestream.recognition.track_template import TrackTemplate, compute_similarity_matrix
from facestream.storage.gallery import Gallery
from facestream.storage.templates import (
    StoredPhoto,
    count_excluded_photos,
    load_gallery_snapshot,
    load_person_photos,
)
from facestream.vision.profile import Profile

# The pairwise similarity matrix is computed in blocks of this shape, to bound memory use.
BLOCK_ROW_COUNT = 1024
BLOCK_COLUMN_COUNT = 8192


@dataclass(frozen=True)
class AuditParameters:
    weak_quality_threshold: float = 0.4
    """A person whose best photo has a lower quality (0 to 1) has a noticeably higher FNIR."""
    weak_fnir_threshold: float = 0.5
    """A person with at least this leave-one-out FNIR is rejected at least as often as identified."""
    max_trials_per_person: int = 5
    """Files held out per person, so that people with hundreds of files do not dominate the FNIR."""
    duplicate_margin_sigmas: float = 0.5
    """Margin over the re-identification threshold from which a pair is more likely one person than two."""


DEFAULT_AUDIT_PARAMETERS = AuditParameters()


# The encoded field names of these three records are the keys of `evaluate gallery --json`.
class WeakEnrollment(msgspec.Struct, frozen=True):
    person: Person
    reason: str = msgspec.field(name="why")


class SimilarPair(msgspec.Struct, frozen=True):
    first_person: Person = msgspec.field(name="first")
    second_person: Person = msgspec.field(name="second")
    score: float
    is_duplicate: bool = msgspec.field(name="duplicate")


class GalleryAuditReport(msgspec.Struct, frozen=True):
    person_count: int = msgspec.field(name="people")
    single_file_person_count: int = msgspec.field(name="single_source")
    """People enrolled from one file, who have no leave-one-out trial."""
    trial_count: int = msgspec.field(name="trials")
    fnir: float | None = msgspec.field(name="miss_rate")
    fnir_interval: tuple[float, float] | None = msgspec.field(name="miss_rate_interval")
    false_negative_count: int = msgspec.field(name="misses")
    tested_person_count: int = msgspec.field(name="tested_people")
    has_enough_data: bool = msgspec.field(name="enough_data")
    weak_enrollments: list[WeakEnrollment] = msgspec.field(name="weak")
    similar_pairs: list[SimilarPair] = msgspec.field(name="pairs")
    """By descending score."""


def audit_state_directory(state_directory: Path, profile: Profile, target_fpir: float) -> GalleryAuditReport:
    """Audit the gallery in `state_directory`, after rebuilding any templates that the model lacks."""
    with Gallery(state_directory, create=False) as gallery:
        rebuild_missing_templates(gallery, profile)
        return audit_gallery(gallery, profile.model, target_fpir)


def audit_gallery(
    gallery: Gallery,
    model: RecognitionModel,
    target_fpir: float,
    parameters: AuditParameters = DEFAULT_AUDIT_PARAMETERS,
) -> GalleryAuditReport:
    entries, people_by_id = load_gallery_snapshot(gallery, model.id)
    people = [people_by_id[entry.person_id] for entry in entries]
    matcher = GalleryMatcher(model.impostor_distribution, target_fpir, entries)
    weak_enrollments, errors_per_person = [], []
    for person, entry in zip(people, entries, strict=True):
        photos = load_person_photos(gallery, model.id, entry.person_id)
        outcomes = _run_leave_one_out_trials(matcher, entry, photos, parameters.max_trials_per_person)
        errors_per_person.append(PersonErrors(outcomes.count(False), len(outcomes)))
        if reason := _describe_weakness(photos, outcomes, parameters):
            weak_enrollments.append(WeakEnrollment(person, reason))
    for person_id, name, excluded_count in count_excluded_photos(gallery):
        reason = f"{excluded_count} of their photos are excluded from matching, because they appear rotated"
        weak_enrollments.append(WeakEnrollment(Person(person_id, name), reason))

    distribution, similar_pairs = model.impostor_distribution, []
    for first_index, second_index, score in _find_similar_entries(entries, distribution):
        margin_sigmas = distribution.compute_margin_sigmas(score, distribution.reidentification_threshold)
        is_duplicate = margin_sigmas >= parameters.duplicate_margin_sigmas
        similar_pairs.append(
            SimilarPair(people[first_index], people[second_index], round(score, 3), is_duplicate)
        )
    similar_pairs.sort(key=lambda pair: -pair.score)

    fnir = estimate_rate(errors_per_person)
    return GalleryAuditReport(
        person_count=len(entries),
        single_file_person_count=len(entries) - fnir.person_count,
        trial_count=fnir.probe_count,
        fnir=fnir.rate,
        fnir_interval=fnir.interval,
        false_negative_count=fnir.error_count,
        tested_person_count=fnir.person_count,
        has_enough_data=fnir.has_enough_data,
        weak_enrollments=weak_enrollments,
        similar_pairs=similar_pairs,
    )


def _run_leave_one_out_trials(
    matcher: GalleryMatcher, entry: GalleryEntry, photos: list[StoredPhoto], max_trial_count: int
) -> list[bool]:
    """Return, for each held-out file of `entry`, whether it is identified from the remaining files.

    All frames of a video are held out together, because they are near duplicates. `matcher` is restored.
    """
    probes_by_digest = {photo.digest: photo for photo in photos}
    if len(probes_by_digest) < 2:
        return []
    outcomes = []
    for digest, probe in list(probes_by_digest.items())[:max_trial_count]:
        remaining_photos = [photo for photo in photos if photo.digest != digest]
        templates = np.array([photo.template for photo in remaining_photos])
        quality = fmean(photo.quality for photo in remaining_photos)
        matcher.upsert_entries([replace(entry, templates=templates, quality=quality)])
        # The gallery stores no yaw, so the probe counts as frontal.
        decision = matcher.match_probe(TrackTemplate.from_face(probe.template, probe.quality))
        outcomes.append(decision.person_id == entry.person_id)
    matcher.upsert_entries([entry])
    return outcomes


def _describe_weakness(
    photos: list[StoredPhoto], outcomes: list[bool], parameters: AuditParameters
) -> str | None:
    """Return the reason why an enrollment is weak, or None if it is not."""
    if (max_quality := max(photo.quality for photo in photos)) < parameters.weak_quality_threshold:
        return f"their best photo has quality {max_quality:.2f}"
    false_negative_count = outcomes.count(False)
    if outcomes and false_negative_count >= parameters.weak_fnir_threshold * len(outcomes):
        return f"{false_negative_count} of {len(outcomes)} of their photos are not named from the others"
    return None


def _find_similar_entries(
    entries: list[GalleryEntry], distribution: ImpostorDistribution
) -> Iterator[tuple[int, int, float]]:
    """Yield both indices and the score of each pair whose mean templates reach the confusion threshold."""
    mean_templates = np.array([entry.templates.mean(axis=0) for entry in entries])
    for row_start in range(0, len(entries), BLOCK_ROW_COUNT):
        for column_start in range(row_start, len(entries), BLOCK_COLUMN_COUNT):
            scores = compute_similarity_matrix(
                mean_templates[row_start : row_start + BLOCK_ROW_COUNT],
                mean_templates[column_start : column_start + BLOCK_COLUMN_COUNT],
            )
            for row, column in zip(*np.nonzero(scores >= distribution.confusion_threshold), strict=True):
                if row_start + row < column_start + column:
                    yield row_start + row, column_start + column, float(scores[row, column])
