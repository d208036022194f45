from itertools import combinations, product

import pytest

from facestream.recognition.eigenspace.partitions import build_orthogonal_partitions


@pytest.mark.parametrize(
    ("dimension_count", "square_order"), [(1, 2), (9, 3), (10, 5), (25, 5), (113, 11), (169, 13)]
)
def test_partitions_cover_all_axes_and_subspaces_intersect_in_one_axis(dimension_count, square_order):
    partitions = build_orthogonal_partitions(dimension_count)
    assert partitions.shape == (square_order + 1, square_order, square_order)
    assert all(
        sorted(partition.ravel()) == list(range(square_order * square_order)) for partition in partitions
    )
    for partition_pair in combinations(partitions.tolist(), 2):
        assert {
            len(set(first_axes) & set(second_axes)) for first_axes, second_axes in product(*partition_pair)
        } == {1}
