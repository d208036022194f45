"""Value checks that the message types cannot express. They keep invalid peer input out of the pipeline."""

import math
from collections.abc import Container

from facestream.core.regions import Segment
from facestream.pipeline.messages import FrameReport, RecognitionResult
from facestream.recognition.matcher import MatchDecision
from facestream.settings.regions import MIN_LINE_LENGTH

MAX_COORDINATE_PX = 1 << 16


def is_valid_report(report: FrameReport) -> bool:
    if report.line and not _is_valid_line(report.line.segment, report.size_wh):
        return False
    return all(
        0 <= value < MAX_COORDINATE_PX for observation in report.observations for value in observation.box
    )


def _is_valid_line(line: Segment, size_wh: tuple[int, int]) -> bool:
    return (
        all(0 <= coordinate <= 1 for point in line for coordinate in point)
        and math.dist(*line) >= MIN_LINE_LENGTH
        and all(0 < side < MAX_COORDINATE_PX for side in size_wh)
    )


def is_valid_result(
    result: RecognitionResult, template_shape: tuple[int, ...], enrolled_ids: Container[str] | None
) -> bool:
    """Check `result`. Its decision is skipped if `enrolled_ids` is None, as for a stale result."""
    return (
        result.template.is_valid_for_shape(template_shape)
        and math.isfinite(result.liveness_logit or 0)
        and (enrolled_ids is None or _is_valid_decision(result.decision, enrolled_ids))
    )


def _is_valid_decision(decision: MatchDecision, enrolled_ids: Container[str]) -> bool:
    top_candidate_id = decision.candidates[0].person_id if decision.candidates else None
    person_id = decision.person_id
    if person_id is not None and (person_id != top_candidate_id or person_id not in enrolled_ids):
        return False
    return math.isfinite(decision.score or 0) and math.isfinite(decision.threshold or 0)
