"""Orthogonal partitions of an eigenspace's axes, constructed from Latin squares (Section 3.2)."""

from functools import cache
from itertools import count
from math import isqrt

import numpy as np

from facestream.core.arrays import IntArray


@cache
def compute_square_order(dimension_count: int) -> int:
    """Return the smallest prime p for which p² ≥ `dimension_count`."""
    return next(
        p
        for p in count(2)
        if p * p >= dimension_count and all(p % divisor for divisor in range(2, isqrt(p) + 1))
    )


@cache
def build_orthogonal_partitions(dimension_count: int) -> IntArray:
    """Return read-only axis indices of shape (p + 1 partitions, p subspaces, p axes).

    Subspaces of different partitions share exactly one axis. The axes fill a p × p square, and the partitions
    are its columns, the p - 1 Latin squares, and its rows. Rows are last because only they assign all the
    highest-variance axes to one subspace. Indices from `dimension_count` to p² - 1 are padding: a subspace
    that contains them has fewer than p axes.
    """
    p = compute_square_order(dimension_count)
    slope, intercept, row = np.ogrid[:p, :p, :p]
    partitions = np.concatenate([row * p + (intercept + slope * row) % p, intercept * p + row])
    partitions.flags.writeable = False
    return partitions
