"""A worker's logic: a `RecognitionJob` in, a `RecognitionResult` out. It keeps no per-track state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from facestream.core.arrays import FloatArray
from facestream.pipeline.messages import (
    MIN_CONCLUSIVE_QUALITY,
    FaceSample,
    GalleryUpdate,
    RecognitionJob,
    RecognitionResult,
)
from facestream.recognition.matcher import GalleryMatcher, MatchDecision
from facestream.recognition.track_template import TrackTemplate
from facestream.vision.face_extraction import StagedTemplate
from facestream.vision.profile import Profile


@dataclass(frozen=True)
class ConfirmationParameters:
    """The conditions under which a sample only confirms its track's identity, and is not added to it."""

    max_impostor_probability: float = 1e-4
    """That of the track's template: a tenth of the default FPIR, so that a marginal match is reassessed."""
    max_quality_ratio: float = 1.3
    """The sample's quality over the template's. A better face could still change the decision."""


DEFAULT_CONFIRMATION_PARAMETERS = ConfirmationParameters()


class SampleAssociation(Enum):
    """The relation of a sample to the template of its track."""

    SAME_FACE = auto()
    DIFFERENT_FACE = auto()
    INCONCLUSIVE = auto()
    ASSUMED_SAME_FACE = auto()
    """The sample does not match the template, which is too weak to be a reference."""


class Recognizer:
    def __init__(self, profile: Profile, target_fpir: float, clock: Callable[[], float]) -> None:
        """`clock` returns seconds, and is used only for the durations in each result."""
        self._profile = profile
        self._clock = clock
        self._impostor_distribution = profile.model.impostor_distribution
        self._matcher = GalleryMatcher(self._impostor_distribution, target_fpir)
        self._gallery_revision = 0
        self._min_scores: dict[str | None, float] = {}

    def set_target_fpir(self, target_fpir: float) -> None:
        self._matcher.target_fpir = target_fpir

    def apply_gallery_update(self, update: GalleryUpdate) -> None:
        """Apply `update`. If a template has the wrong shape, raise ValueError and change nothing."""
        expected_shape = self._profile.model.template_shape
        for entry in update.entries:
            if (actual_shape := entry.templates.shape[1:]) != expected_shape:
                raise ValueError(
                    f"template of person_id={entry.person_id!r} has shape {actual_shape}, "
                    f"expected {expected_shape}"
                )
        if update.is_reset:
            self._matcher = GalleryMatcher(self._impostor_distribution, self._matcher.target_fpir)
            self._min_scores.clear()
        for person_id in update.removed_person_ids:
            self._matcher.remove_person(person_id)
            self._min_scores.pop(person_id, None)
        self._matcher.upsert_entries(update.entries)
        self._min_scores.update((entry.person_id, entry.min_score) for entry in update.entries)
        self._gallery_revision = update.revision

    def process_job(self, job: RecognitionJob) -> RecognitionResult:
        """Add the job's sample to its template, and match that. Raise ValueError if `job` is invalid."""
        start_time = self._clock()
        template, association, decision = job.template, SampleAssociation.SAME_FACE, None
        expected_shape = self._profile.model.template_shape
        if template and not template.is_valid_for_shape(expected_shape):
            raise ValueError(
                f"template of job {job.id} is invalid: expected float32 arrays of shape {expected_shape} "
                f"with bounded sums, got {template.template_sum.dtype} {template.template_sum.shape}"
            )
        if job.sample:
            staged_template = self._create_staged_template(job.sample)
            decision = self._confirm_settled_identity(job, staged_template)
            if decision is None:
                template, association = self._add_sample(job, staged_template.compute_full_template())
        if template is None:
            raise ValueError(f"job {job.id} has neither a sample nor a template")
        embedding_end_time = self._clock()
        is_different_face = association is SampleAssociation.DIFFERENT_FACE
        current_person_id = None if is_different_face else job.current_person_id
        decision = decision or self._matcher.match_probe(template)
        matching_end_time = self._clock()
        liveness_sample, liveness_logit = job.sample and job.sample.liveness, None
        has_new_identity = is_different_face or decision.person_id not in (None, current_person_id)
        is_association_assumed = association is SampleAssociation.ASSUMED_SAME_FACE
        is_check_due = job.needs_liveness_check or has_new_identity or is_association_assumed
        classifier = self._profile.liveness_classifier
        if liveness_sample and is_check_due and classifier:
            allows_early_exit = liveness_sample.allows_early_exit and not job.is_liveness_in_doubt
            liveness_logit = classifier.compute_logit(
                liveness_sample.crops, allows_early_exit=allows_early_exit
            )
        return RecognitionResult(
            job.id,
            template,
            decision,
            self._gallery_revision,
            is_different_face,
            embedding_duration_s=embedding_end_time - start_time,
            matching_duration_s=matching_end_time - embedding_end_time,
            is_inconclusive=association is SampleAssociation.INCONCLUSIVE,
            current_person_min_score=self._min_scores.get(current_person_id, 0.0),
            liveness_logit=liveness_logit,
            has_liveness_classifier=classifier is not None,
            is_association_assumed=is_association_assumed,
        )

    def _confirm_settled_identity(
        self, job: RecognitionJob, staged_template: StagedTemplate
    ) -> MatchDecision | None:
        """Return the decision for the job's template if it is certain, and one network confirms the face."""
        parameters, sample, template = DEFAULT_CONFIRMATION_PARAMETERS, job.sample, job.template
        if not (job.allows_confirmation and sample and template and job.current_person_id):
            return None
        if sample.quality > parameters.max_quality_ratio * template.quality:
            return None
        partial_template = staged_template.compute_partial_template()
        if partial_template is None:
            return None
        if not self._impostor_distribution.confirms_track(template, partial_template):
            return None
        decision = self._matcher.match_probe(template)
        is_settled = (
            decision.person_id == job.current_person_id
            and (decision.impostor_probability or 0) <= parameters.max_impostor_probability
            and self._is_latest_face_identified(template, job.current_person_id)
        )
        return decision if is_settled else None

    def _is_latest_face_identified(self, template: TrackTemplate, person_id: str) -> bool:
        """Return False if `latest_template` may be a similar face, whose next samples it would confirm."""
        latest_face = TrackTemplate.from_face(template.latest_template, template.quality)
        return self._matcher.match_probe(latest_face).person_id == person_id

    def _add_sample(
        self, job: RecognitionJob, face_template: FloatArray
    ) -> tuple[TrackTemplate, SampleAssociation]:
        """Return the track's template after the job's sample, whose own template is `face_template`."""
        sample, template = job.sample, job.template
        assert sample
        sample_template = TrackTemplate.from_face(face_template, sample.quality, sample.yaw)
        if template is None:
            return sample_template, SampleAssociation.SAME_FACE
        association = self._associate_sample(template, sample_template, job.current_person_id)
        if association is SampleAssociation.DIFFERENT_FACE:
            template = sample_template
        elif not sample.is_weak:
            template += sample_template
        elif association is not SampleAssociation.INCONCLUSIVE and (
            not job.current_person_id or sample.quality > template.quality
        ):
            # Weak samples must not dilute the template of an identified track. Nor may one become
            # `latest_template`, through which a different face could then match the track.
            template = replace(template + sample_template, latest_template=template.latest_template)
        return template, association

    def _associate_sample(
        self, template: TrackTemplate, sample_template: TrackTemplate, current_person_id: str | None
    ) -> SampleAssociation:
        """Compare a sample with the track's `template`, and with the gallery if they do not match."""
        if self._impostor_distribution.is_same_track(template, sample_template):
            return SampleAssociation.SAME_FACE
        if template.quality < MIN_CONCLUSIVE_QUALITY and not current_person_id:
            # Weak samples are no reference to compare with, and there is no identity to inherit.
            return SampleAssociation.ASSUMED_SAME_FACE
        sample_person_id = self._matcher.match_probe(sample_template).person_id
        if sample_person_id and sample_person_id == current_person_id:
            return SampleAssociation.SAME_FACE
        if sample_person_id or sample_template.quality >= MIN_CONCLUSIVE_QUALITY:
            return SampleAssociation.DIFFERENT_FACE
        return SampleAssociation.INCONCLUSIVE

    def _create_staged_template(self, sample: FaceSample) -> StagedTemplate:
        crop, expected_shape = sample.crop, self._profile.aligner.crop_shape
        if crop.shape != expected_shape or crop.dtype != "uint8":
            raise ValueError(f"sample crop is {crop.dtype} {crop.shape}, expected uint8 {expected_shape}")
        return StagedTemplate(self._profile, crop)
