"""Change detection for sleeping cameras, and the comparison of a camera's two views."""

import cv2
import numpy as np
import pytest

from facestream.media.image import PlanarImage
from facestream.settings.cameras import AnalysisSettings
from facestream.vision.detection.scene_change import SceneChangeDetector
from facestream.vision.detection.view_matching import View, match_view
from tests.support.idle_scenes import create_texture

MAIN_SIZE_WH = (1920, 1080)
# The default `min_face` of 1080p video, in a 360p substream.
FACE_SIZE_WH = (13, 17)
SCENE = create_texture()[..., 0].copy()


def draw_face(x, y, contrast=60):
    pixels = SCENE.copy()
    pixels[y : y + FACE_SIZE_WH[1], x : x + FACE_SIZE_WH[0]] += contrast
    return pixels


def draw_clock(pixels, second):
    return cv2.putText(pixels.copy(), f"12:00:{second:02}", (20, 34), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 255, 3)


def detect_changes(frames, **settings):
    """Return the result for each of `frames`, which are one second apart."""
    detector = SceneChangeDetector(AnalysisSettings(**settings), MAIN_SIZE_WH)
    return [detector.detect_change(PlanarImage((pixels,)), index) for index, pixels in enumerate(frames)]


def test_smallest_face_is_a_change_at_any_position_and_only_once():
    for x, y in np.random.default_rng(0).integers(0, (627, 343), (100, 2)):
        assert detect_changes([SCENE, draw_face(x, y), draw_face(x, y)]) == [False, True, False]


def test_noise_and_exposure_are_no_change():
    noises = np.random.default_rng(0).normal(0, 4, (10, *SCENE.shape))
    frames = [
        (SCENE * (1 + index / 20) + noise).clip(0, 255).astype(np.uint8) for index, noise in enumerate(noises)
    ]
    assert not any(detect_changes(frames))


def test_flickering_edge_is_no_change():
    assert not any(detect_changes([SCENE, cv2.line(SCENE.copy(), (303, 100), (303, 250), 255, 2)] * 3))


@pytest.mark.parametrize(("contrast", "is_faint"), [(25, True), (80, False)])
def test_drifting_image_is_compared_with_the_previous_one_and_keeps_the_reference(contrast, is_faint):
    detector, scene = SceneChangeDetector(AnalysisSettings(), MAIN_SIZE_WH), np.full_like(SCENE, 50)
    changed_scene = cv2.rectangle(scene.copy(), (300, 200), (330, 230), 50 + contrast, -1)
    detector.detect_change(PlanarImage((scene,)), 0)
    assert detector.detect_change(PlanarImage((changed_scene,)), 1, is_drifting=True)
    assert detector.is_change_faint == is_faint
    assert not detector.detect_change(PlanarImage((changed_scene,)), 2, is_drifting=True)
    assert not detector.detect_change(PlanarImage((scene,)), 3)


def test_face_that_fades_in_over_seconds_is_a_change():
    assert any(detect_changes(draw_face(300, 200, contrast) for contrast in range(0, 100, 20)))


@pytest.mark.parametrize(
    "settings",
    [
        {"watch": [(0, 0, 0.3, 1)]},
        {"ignore": [(0.5, 0, 1, 1)]},
        {"watch": [[(0, 0), (1, 0), (0.3, 0.2), (0.3, 1), (0, 1)]]},
        {"ignore": [[(0, 0), (1, 0), (1, 1), (0.5, 1), (0.5, 0.2)]]},
    ],
)
def test_change_counts_only_in_the_watched_area(settings):
    assert detect_changes([SCENE, draw_face(500, 200), draw_face(100, 200)], **settings) == [
        False,
        False,
        True,
    ]


def test_polygon_follows_the_view_of_a_cropped_substream():
    view, polygon = View(2, 1), ((0.3, 0), (0.45, 0), (0.45, 1))
    assert view.covers_regions((polygon,))
    assert not view.covers_regions((((0.1, 0), *polygon[1:]),))
    detector = SceneChangeDetector(AnalysisSettings(watch=[polygon]), MAIN_SIZE_WH)
    detector.set_view(view)
    frames = [SCENE, draw_face(335, 100), draw_face(70, 20)]
    results = [detector.detect_change(PlanarImage((pixels,)), index) for index, pixels in enumerate(frames)]
    assert results == [False, False, True]


def test_clock_overlay_stops_counting_but_a_face_beside_it_counts():
    frames = [draw_clock(SCENE, second) for second in range(59)] + [draw_clock(draw_face(150, 55), 59)]
    results = detect_changes(frames)
    assert any(results[:10])
    assert results[30:] == [False] * 29 + [True]


def test_repeated_change_away_from_the_edges_keeps_counting():
    assert all(detect_changes([SCENE, draw_face(300, 200)] * 15)[1:])


@pytest.mark.parametrize(
    ("substream_luma", "expected_view", "expected_coverage"),
    [
        (SCENE, View(), True),
        (np.pad(SCENE, ((60, 60), (0, 0))), View(1, 0.75), True),
        (SCENE[:, 80:560], View(4 / 3, 1), False),
    ],
    ids=["stretched", "letterboxed", "cropped"],
)
def test_view_is_matched(substream_luma, expected_view, expected_coverage):
    view = match_view(SCENE, cv2.resize(substream_luma, (352, 288)))
    assert view == pytest.approx(expected_view, rel=0.02)
    assert view.covers_regions(()) == expected_coverage
    aligned_image = view.align_image(PlanarImage((substream_luma,)), MAIN_SIZE_WH)
    difference = cv2.absdiff(aligned_image.resize_to_grayscale((640, 360)), SCENE)
    assert np.median(difference[:, 100:540]) == 0


@pytest.mark.parametrize("substream_luma", [create_texture(1)[..., 0], np.zeros_like(SCENE), SCENE[:, :480]])
def test_other_scene_blank_picture_and_off_center_crop_do_not_match(substream_luma):
    assert match_view(SCENE, substream_luma) is None
