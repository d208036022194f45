import numpy as np

from facestream.media.annotation import draw_regions
from facestream.settings.cameras import AnalysisSettings


def test_regions_are_tinted_and_the_arrow_starts_on_the_outer_side():
    pixels = np.zeros((400, 800, 3), np.uint8)
    assert not draw_regions(pixels, AnalysisSettings()).any()
    settings = AnalysisSettings(
        watch=[[(0, 0), (0.4, 0), (0, 0.8)], (0, 0, 0.1, 0.2)],
        ignore=[(0.8, 0, 1, 0.2)],
        line={"start": (0.9, 0.8), "end": (0.5, 0.8), "inward": "down"},
    )
    canvas = draw_regions(pixels, settings)
    assert not pixels.any()
    assert canvas[40, 40].argmax() == canvas[100, 100].argmax() == 0
    assert canvas[40, 720].argmax() == 2
    assert canvas[319, 450].any()
    assert canvas[290, 559].any()
    assert not canvas[350, 559].any()
    assert not canvas[250, 250].any()
