"""Ranking the gallery for a probe: preliminary elimination, then final recognition (Sections 3.3, 4.7)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from facestream.core.arrays import FloatArray, IntArray
from facestream.recognition.eigenspace.partitions import compute_square_order
from facestream.recognition.eigenspace.subspaces import PersonSubspaces
from facestream.recognition.eigenspace.weights import (
    compute_nearest_neighbor_weights,
    compute_parallel_weights,
)

type WeightFunction = Callable[[PersonSubspaces, FloatArray], FloatArray]
"""Maps subspaces and a (parts, dimensions) probe to (people,) weights."""


@dataclass(frozen=True)
class RankingParameters:
    """The sizes of the elimination stages, in people."""

    sketch_gallery_size: int = 4096
    """Larger galleries are prefiltered by sketch, since reading every subspace would dominate the cost."""
    sketch_candidates_per_part: int = 1024
    """Candidates that pass the sketch stage, per template part, because a sketch covers only part 0."""
    min_candidate_count: int = 49
    """Candidates in the final stage. With fewer, the top candidate starts to differ from the full solve's."""
    shortlist_factor: int = 3
    """Candidates that pass the distance stage per final candidate, for multi-part templates. Under strong
    illumination changes, distance gives the correct person a low rank."""
    background_sample_size: int = 384
    """Evenly spaced entries added to the final stage. The nearest neighbors in a large gallery are a biased
    sample, which skews their weights; adding these restores the top candidate of the full solve."""
    background_gallery_size: int = 1024
    """The background sample is added for larger galleries, where that bias is significant."""


DEFAULT_RANKING_PARAMETERS = RankingParameters()


@dataclass(frozen=True)
class Ranking:
    person_indices: IntArray
    """(candidates,): indices into the gallery, by descending weight (Eq. 5)."""
    weights: FloatArray
    """(candidates,), summing to 1."""
    adjusted_points: FloatArray
    """(candidates, parts, dimensions): the point of each subspace that is nearest to the probe (Eq. 2)."""


def rank_candidates(
    subspaces: PersonSubspaces, probe: FloatArray, parameters: RankingParameters = DEFAULT_RANKING_PARAMETERS
) -> Ranking:
    """Rank `subspaces` for a (parts, dimensions) `probe`. An empty gallery gives an empty ranking."""
    probe = np.asarray(probe, np.float32)
    gallery_size, (part_count, dimension_count) = len(subspaces), probe.shape
    person_indices: IntArray = np.arange(gallery_size)
    if not gallery_size:
        return Ranking(person_indices, np.zeros(0, np.float32), np.zeros((0, *probe.shape), np.float32))

    candidates = subspaces
    stages = _generate_elimination_stages(gallery_size, part_count, dimension_count, parameters)
    for compute_weights, candidate_count in stages:
        if len(person_indices) > candidate_count:
            top_indices = select_top_indices(compute_weights(candidates, probe), candidate_count)
            person_indices, candidates = person_indices[top_indices], candidates.select_people(top_indices)
    if part_count == 1 and gallery_size > parameters.background_gallery_size:
        sample_size = parameters.background_sample_size
        person_indices = np.union1d(person_indices, np.arange(sample_size) * gallery_size // sample_size)
        candidates = subspaces.select_people(person_indices)

    adjusted_points = candidates.compute_adjusted_points(probe)
    weights = compute_parallel_weights(adjusted_points, probe)
    order = np.argsort(-weights)
    return Ranking(person_indices[order], weights[order], adjusted_points[order])


def select_top_indices(weights: FloatArray, count: int) -> IntArray:
    """Return the indices of the `count` largest `weights`, unsorted."""
    return np.argpartition(weights, -min(count, len(weights)))[-count:]


def compute_distance_weights(subspaces: PersonSubspaces, probe: FloatArray) -> FloatArray:
    """Return the (people,) nearest-neighbor weights (Eq. 10) for a (parts, dimensions) `probe`."""
    return compute_nearest_neighbor_weights(subspaces.compute_squared_distances(probe))


def _generate_elimination_stages(
    gallery_size: int, part_count: int, dimension_count: int, parameters: RankingParameters
) -> Iterator[tuple[WeightFunction, int]]:
    """Yield each stage's weight function and output candidate count, by increasing cost per person."""
    if gallery_size > parameters.sketch_gallery_size:
        yield _compute_sketch_weights, parameters.sketch_candidates_per_part * part_count
    if part_count == 1:
        # A one-part template is a neural embedding, which is insensitive to illumination: distance suffices.
        yield compute_distance_weights, parameters.min_candidate_count
    else:
        final_count = max(compute_square_order(dimension_count) ** 2, parameters.min_candidate_count)
        yield compute_distance_weights, parameters.shortlist_factor * final_count
        yield _compute_single_partition_weights, final_count


def _compute_sketch_weights(subspaces: PersonSubspaces, probe: FloatArray) -> FloatArray:
    return subspaces.sketches @ probe[0, : subspaces.sketches.shape[1]]


def _compute_single_partition_weights(subspaces: PersonSubspaces, probe: FloatArray) -> FloatArray:
    """Section 3.3's preliminary elimination, at the lowest concurrency."""
    return compute_parallel_weights(subspaces.compute_adjusted_points(probe), probe, partition_count=1)
