"""Array type aliases, and L2 normalization. Each function's docstring gives its array shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
ImageArray = NDArray[Any]
"""8-bit pixels: (height, width, 3) in BGR order, or (height, width) grayscale."""


def normalize_l2(vectors: FloatArray) -> FloatArray:
    """Scale `vectors` to unit L2 norm along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-12)
