"""When a sleeping camera is searched for a face that appeared too slowly to wake it."""

import math

from facestream.media.image import PlanarImage
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.roi import DEFAULT_ROI_PARAMETERS
from facestream.vision.detection.scene_change import SceneChangeDetector, SceneChangeParameters

MAX_SEARCH_INTERVAL_S = 30.0
"""A scene without a change is still searched this often, because noise can hide a marginal face."""
# The reference does not adapt, so that slow changes accumulate between searches.
_ACCUMULATING_PARAMETERS = SceneChangeParameters(adaptation_s=math.inf)


class SearchSchedule:
    def __init__(self) -> None:
        self._change_detector: SceneChangeDetector | None = None
        self._search_timestamp = self._check_timestamp = -math.inf

    def record_search(self, timestamp: float) -> None:
        """Record the search of an awake camera's frame."""
        self._search_timestamp = self._check_timestamp = timestamp
        self._change_detector = None

    def request_search(self, image: PlanarImage, timestamp: float, settings: AnalysisSettings) -> bool:
        """Return True if the caller must search `image`: it is time, and the last result may be outdated."""
        if timestamp - self._check_timestamp < DEFAULT_ROI_PARAMETERS.full_search_interval_s:
            return False
        self._check_timestamp = timestamp
        is_due = self._change_detector is None or timestamp - self._search_timestamp >= MAX_SEARCH_INTERVAL_S
        self._change_detector = self._change_detector or SceneChangeDetector(
            settings, image.size_wh, _ACCUMULATING_PARAMETERS
        )
        is_due |= self._change_detector.detect_change(image, timestamp)
        if is_due:
            self._search_timestamp = timestamp
        return is_due
