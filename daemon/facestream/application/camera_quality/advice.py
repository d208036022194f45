"""The text of the camera quality report: a label for each outcome, and what to change for each problem."""

from facestream.pipeline.quality_metrics import VisitOutcome

OUTCOME_LABELS = {
    VisitOutcome.NAMED: "named",
    VisitOutcome.NO_MATCH: "clear face without a match",
    VisitOutcome.TOO_SMALL: "face too small",
    VisitOutcome.TURNED_AWAY: "face turned sideways",
    VisitOutcome.STEEP_ANGLE: "face seen at a steep angle",
    VisitOutcome.BLURRED: "face blurred",
    VisitOutcome.TOO_DARK: "face too dark",
    VisitOutcome.OVEREXPOSED: "face overexposed",
    VisitOutcome.CUT_OFF: "face cut off by the edge",
    VisitOutcome.UNCLEAR: "face unclear or seen too briefly",
    VisitOutcome.LIVENESS: "not confirmed as a live face",
    VisitOutcome.AMBIGUOUS: "ambiguous match",
    VisitOutcome.NEAR_MATCH: "just short of a match",
}

# `too_small` is formatted with `width_px`, `target_width_px` and `zoom_factor`.
ADVICE_TEMPLATES = {
    VisitOutcome.TOO_SMALL: (
        "These faces reach about {width_px:.0f} px in width; aim for {target_width_px:.0f} px. Zoom in, move "
        "closer or raise the resolution by a factor of {zoom_factor:.1f}, and use the camera's main stream. "
        "If they are passers-by in the background, draw an ignore region over it."
    ),
    VisitOutcome.TURNED_AWAY: (
        "Move the camera so that people walk towards it, within about 30 degrees of their direction: "
        "at the end of a corridor or facing the door, not beside the path."
    ),
    VisitOutcome.STEEP_ANGLE: (
        "Mount the camera nearer to eye level, or aim it further along the path and zoom in, so that it "
        "tilts by less than about 15 degrees."
    ),
    VisitOutcome.BLURRED: (
        "Clean the lens, and focus where people pass. If only moving faces are blurred, set the shutter to "
        "1/100 s or faster. Otherwise raise the bit rate, and reduce the camera's noise reduction."
    ),
    VisitOutcome.TOO_DARK: (
        "Light the faces from the camera's side, or raise its exposure. If a window or door behind them is "
        "bright, turn on backlight compensation or wide dynamic range (WDR)."
    ),
    VisitOutcome.OVEREXPOSED: (
        "Lower the camera's exposure or gain, or meter on the area where faces pass. At night, dim its "
        "infrared light. In direct sun, turn on wide dynamic range (WDR)."
    ),
    VisitOutcome.CUT_OFF: (
        "Tilt or turn the camera, or zoom out, so that whole heads pass through the picture."
    ),
    VisitOutcome.UNCLEAR: (
        "Aim the camera where faces are uncovered and in view for at least a second, and check the Health "
        "page for overload. If a poster or a pattern is taken for a face, draw an ignore region over it."
    ),
    VisitOutcome.LIVENESS: (
        "If a poster or a screen is in view, draw an ignore region over it. If these are real people, give "
        "them more even light and a closer view, in colour."
    ),
    VisitOutcome.AMBIGUOUS: (
        "Merge people who are enrolled twice, and add photos of those who look alike. If a mirror or glass "
        "shows people twice, draw an ignore region over it."
    ),
    VisitOutcome.NEAR_MATCH: (
        "These are probably enrolled people whose photos differ from this camera's view. Add recent photos "
        "of them, best from this camera: open a visit on the Live page, and enrol its face."
    ),
}

NO_MATCH_NOTE = (
    "A clear face without a match is usually someone who is not enrolled, and does not count against the "
    "camera. If these people are enrolled, add recent photos of them."
)
UNDETECTED_NOTE = "Faces that are worse still are not detected at all, so they are missing from these counts."
NO_VISITS_NOTE = "If people did pass, their faces are too small, dark, blurred or turned to be detected."
