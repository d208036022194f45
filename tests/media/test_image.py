import numpy as np

from facestream.media.image import PlanarImage


def test_large_reduction_averages_noise():
    noise = np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8)
    reduced = PlanarImage((noise,)).warp_affine(np.array([[1 / 8, 0, 0], [0, 1 / 8, 0]]), (100, 100))
    assert abs(np.median(reduced) - noise.mean()) < 1
    assert reduced.std() < noise.std() / 6
