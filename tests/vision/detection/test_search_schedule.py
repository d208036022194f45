from facestream.media.image import PlanarImage
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.scene_change import SceneChangeDetector
from facestream.vision.detection.search_schedule import SearchSchedule
from tests.vision.detection.test_scene_change import MAIN_SIZE_WH, SCENE, draw_face


def list_search_times(frames):
    """`frames` are one second apart, and the camera fell asleep at the first."""
    schedule = SearchSchedule()
    schedule.record_search(0)
    return [
        index
        for index, pixels in enumerate(frames)
        if schedule.request_search(PlanarImage((pixels,)), index, AnalysisSettings())
    ]


def test_unchanged_scene_is_searched_once_and_then_at_the_max_interval():
    assert list_search_times([SCENE] * 70) == [5, 35, 65]


def test_face_that_appears_too_slowly_to_wake_the_camera_is_searched_for():
    frames = [SCENE] * 6 + [draw_face(300, 200, contrast) for contrast in range(0, 72, 3)]
    detector = SceneChangeDetector(AnalysisSettings(), MAIN_SIZE_WH)
    assert not any(detector.detect_change(PlanarImage((item,)), index) for index, item in enumerate(frames))
    assert list_search_times(frames)[:2] == [5, 15]
