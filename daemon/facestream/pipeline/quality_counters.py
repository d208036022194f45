"""Reducing an ended visit to the counters of the camera quality report, which identify no one."""

from facestream.pipeline.messages import MIN_CONCLUSIVE_QUALITY
from facestream.pipeline.quality_metrics import (
    DEFAULT_LIMITS,
    METRICS,
    QualityLimitParameters,
    VisitOutcome,
    get_outcome_counter_name,
    get_problem_counter_name,
)
from facestream.pipeline.visit import Visit
from facestream.vision.measurements import FaceMeasurements


def list_visit_counters(visit: Visit) -> list[str]:
    """Return the names of the counters that `visit` increments."""
    face, is_named = visit.evidence.best_face, visit.person_id is not None
    defect = find_defect(face.measurements) if face else None
    outcome = VisitOutcome.NAMED if is_named else defect or _explain_missing_name(visit)
    counter_names = [get_outcome_counter_name(outcome)]
    if defect or outcome not in (VisitOutcome.NAMED, VisitOutcome.NO_MATCH):
        counter_names.append(get_problem_counter_name(defect or outcome))
    if face:
        for metric in METRICS:
            bin_index = metric.get_bin_index(getattr(face.measurements, metric.field_name))
            counter_names.append(metric.get_counter_name(bin_index, is_named=is_named))
    return counter_names


def find_defect(
    face: FaceMeasurements, limits: QualityLimitParameters = DEFAULT_LIMITS
) -> VisitOutcome | None:
    """Return the first limit that `face` exceeds. Each defect distorts the measurements of the later ones."""
    upscaling_loss = limits.sharpness_per_px * max(limits.min_width_px - face.width_px, 0)
    conditions = (
        (VisitOutcome.OVEREXPOSED, face.saturated_fraction >= limits.max_saturated_fraction),
        (VisitOutcome.TOO_DARK, face.contrast < limits.min_contrast),
        (VisitOutcome.CUT_OFF, face.visible_fraction < limits.min_visible_fraction),
        (VisitOutcome.BLURRED, face.sharpness + upscaling_loss < limits.min_sharpness),
        (VisitOutcome.TOO_SMALL, face.width_px < limits.min_width_px),
        (VisitOutcome.TURNED_AWAY, face.yaw >= limits.max_yaw),
        (VisitOutcome.STEEP_ANGLE, abs(face.pitch) >= limits.max_pitch),
    )
    return next((defect for defect, is_present in conditions if is_present), None)


def _explain_missing_name(visit: Visit) -> VisitOutcome:
    """Return the outcome of an unnamed `visit` whose best face has no defect."""
    decision, face = visit.decision, visit.evidence.best_face
    if visit.is_spoof or visit.matched_person_id:
        return VisitOutcome.LIVENESS
    if decision is None or visit.status == "unusable" or (face and face.quality < MIN_CONCLUSIVE_QUALITY):
        return VisitOutcome.UNCLEAR
    if decision.threshold is None or decision.impostor_probability is None:  # The gallery is empty.
        return VisitOutcome.NO_MATCH
    if visit.score >= decision.threshold:
        return VisitOutcome.AMBIGUOUS
    is_near = decision.impostor_probability <= DEFAULT_LIMITS.max_near_match_probability
    return VisitOutcome.NEAR_MATCH if is_near else VisitOutcome.NO_MATCH
