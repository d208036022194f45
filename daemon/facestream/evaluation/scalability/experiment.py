"""Section 4 of the universal eigenface paper: enroll under a few illuminations, and probe under the rest."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from facestream.core.arrays import FloatArray, IntArray
from facestream.core.errors import SetupError
from facestream.evaluation.scalability.synthetic_identities import (
    SOURCE_COUNT,
    SyntheticDataset,
    generate_synthetic_dataset,
)
from facestream.recognition.eigenspace.eigenface import (
    DEFAULT_EIGENFACE_PARAMETERS,
    Eigenface,
    EigenfaceParameters,
    fit_eigenface,
    refine_images,
)
from facestream.recognition.eigenspace.reference_solver import compute_reference_weights
from facestream.recognition.eigenspace.subspaces import PersonSubspaces, fit_person_subspaces
from facestream.recognition.memmap import split_into_blocks
from facestream.recognition.ranking import compute_distance_weights, rank_candidates

# The reference solver takes about 1 s per probe, with little variance, so few probes are timed.
REFERENCE_SOLVER_PROBE_COUNT = 3
# The rank assigned to a person who was eliminated before the final stage.
ELIMINATED_RANK = np.iinfo(np.int32).max

WHITENED_EIGENFACE_PARAMETERS = EigenfaceParameters(projection_ridge=0.1, whitening_ridge=0.1)
"""A part constrains few of the eigenface's axes, and Eq. 1 amplifies shadows along the others. The rank-1
rate varies by under 2 points for ridges from 0.03 to 0.3."""


@dataclass(frozen=True)
class ScalabilityExperiment:
    real_images: FloatArray
    """(real people, illuminations, height, width), from `read_aligned_dataset`."""
    enrollment_image_count: int
    """The number of leading illuminations that are enrolled."""
    max_probe_count: int
    seed: int = 0
    uses_refinement: bool = True
    """Eq. 18"""
    uses_noise_suppression: bool = True
    """Eq. 22"""
    uses_whitening: bool = True
    """A ridge in Eq. 1, then whitening without labels. The paper has neither, and needs enrolled
    illuminations that surround those of the probes."""

    def fit_eigenface(self, dimension_count: int = DEFAULT_EIGENFACE_PARAMETERS.dimension_count) -> Eigenface:
        """Fit to all images of the real people, including the probe illuminations, as in the paper."""
        flat_images = self.real_images.reshape(*self.real_images.shape[:2], -1)
        images_by_person = [images[images.any(axis=1)] for images in flat_images]
        training_images = images_by_person
        if self.uses_refinement:
            training_images = [
                refine_images(images, images[: self.enrollment_image_count]) for images in images_by_person
            ]
        parameters = replace(
            WHITENED_EIGENFACE_PARAMETERS if self.uses_whitening else DEFAULT_EIGENFACE_PARAMETERS,
            dimension_count=dimension_count,
        )
        eigenface = fit_eigenface(
            np.concatenate(training_images), self.real_images.shape[2:], parameters, seed=self.seed
        )
        if eigenface.basis.shape[1] == 1:
            raise SetupError("cannot fit an eigenface because the images have no variance; add more people")
        return eigenface.fit_whitening(np.concatenate(images_by_person))

    def create_trial(self, eigenface: Eigenface, person_count: int) -> Trial:
        """Enroll `person_count` people, real and then synthetic, and sample their probes."""
        real_person_count = len(self.real_images)
        if real_person_count < min(person_count, SOURCE_COUNT):
            raise SetupError(
                f"--people: {person_count} requires synthetic identities, which need at least "
                f"{SOURCE_COUNT} real people, but the directory has {real_person_count}"
            )
        rng = np.random.default_rng(self.seed)
        dataset = generate_synthetic_dataset(self.real_images, person_count, rng)
        available_probes = np.argwhere(dataset.compute_availability_mask()[:, self.enrollment_image_count :])
        if not len(available_probes):
            raise SetupError(
                "no probe image remains; pass fewer stems to --train, or widen --test or --within"
            )
        person_indices, illumination_offsets = rng.permutation(available_probes)[: self.max_probe_count].T

        project_images = (
            eigenface.project_embeddings if self.uses_whitening else eigenface.compute_projections
        )
        templates_by_person = []
        for batch in split_into_blocks(np.arange(person_count)):
            templates_by_illumination = [
                project_images(
                    dataset.render_images(batch, np.full_like(batch, illumination_index)),
                    is_enrollment=self.uses_noise_suppression,
                )
                for illumination_index in range(self.enrollment_image_count)
            ]
            templates_by_person += list(np.stack(templates_by_illumination, 1))
        return Trial(
            dataset,
            project_images,
            fit_person_subspaces(templates_by_person),
            person_indices,
            illumination_offsets + self.enrollment_image_count,
        )


@dataclass(frozen=True)
class Trial:
    """An enrolled gallery and its probes."""

    dataset: SyntheticDataset
    project_images: Callable[[FloatArray], FloatArray]
    subspaces: PersonSubspaces
    probe_person_indices: IntArray
    """(probes,): the ground truth."""
    probe_illumination_indices: IntArray
    """(probes,)"""

    @property
    def dimension_count(self) -> int:
        return self.subspaces.affine_bases.shape[-1]

    def generate_probes(self) -> Iterator[tuple[int, FloatArray]]:
        """Yield each probe's person index and (1, n) image, and display a progress bar."""
        probe_indices = range(len(self.probe_person_indices))
        description = f"{len(self.subspaces)} people"
        for index in tqdm(probe_indices, description, unit="image", leave=False, disable=None):
            image = self.dataset.render_images(
                self.probe_person_indices[index : index + 1],
                self.probe_illumination_indices[index : index + 1],
            )
            yield int(self.probe_person_indices[index]), image


class ScalabilitySummary(msgspec.Struct, frozen=True):
    """The encoded field names are the keys of `evaluate scalability --json`."""

    person_count: int = msgspec.field(name="people")
    real_person_count: int = msgspec.field(name="real_people")
    dimension_count: int = msgspec.field(name="dimensions")
    probe_count: int = msgspec.field(name="probes")
    rank1_rate: float = msgspec.field(name="rank1")
    rank13_rate: float = msgspec.field(name="rank13")
    nearest_neighbor_rank1_rate: float = msgspec.field(name="rank1_nearest")
    nearest_neighbor_rank13_rate: float = msgspec.field(name="rank13_nearest")
    cpu_time_per_image_ms: float = msgspec.field(name="ms_per_image")
    """From pixels to ranking, including elimination."""
    reference_cpu_time_per_image_ms: float = msgspec.field(name="ms_per_image_literal")
    """The same for the reference solver, with no elimination."""


def summarize_experiment(experiment: ScalabilityExperiment, person_count: int) -> ScalabilitySummary:
    """Compare `rank_candidates` with nearest neighbor and the reference solver for `person_count` people."""
    # One BLAS thread, as in a worker. Idle BLAS threads busy-wait, which would count as CPU time.
    with threadpool_limits(1):
        return _summarize_trial(experiment.create_trial(experiment.fit_eigenface(), person_count))


def compute_rank(weights: FloatArray, person_index: int) -> int:
    """Return the 1-based rank of `person_index` by descending `weights`. A tie gives the worse rank."""
    return len(weights) - int((weights < weights[person_index]).sum())


def find_rank(ranked_indices: IntArray, person_index: int) -> int:
    """Return the 1-based position of `person_index` in `ranked_indices`, or `ELIMINATED_RANK` if absent."""
    return int(np.flatnonzero(ranked_indices == person_index).min(initial=ELIMINATED_RANK - 1)) + 1


def compute_identification_rate(ranks: Sequence[int], max_rank: int) -> float:
    """Return the fraction of `ranks` that are at most `max_rank`."""
    return float(np.mean(np.array(ranks) <= max_rank))


def _summarize_trial(trial: Trial) -> ScalabilitySummary:
    ranks, nearest_neighbor_ranks, cpu_times_s, reference_cpu_times_s = [], [], [], list[float]()
    for person_index, image in trial.generate_probes():
        start_time = time.process_time()
        probe = trial.project_images(image)[0]
        projection_time_s = time.process_time() - start_time
        ranking = rank_candidates(trial.subspaces, probe)
        ranking_end_time = time.process_time()
        cpu_times_s.append(ranking_end_time - start_time)
        if len(reference_cpu_times_s) < REFERENCE_SOLVER_PROBE_COUNT:
            compute_reference_weights(trial.subspaces.compute_adjusted_points(probe), probe)
            reference_cpu_times_s.append(time.process_time() - ranking_end_time + projection_time_s)
        ranks.append(find_rank(ranking.person_indices, person_index))
        nearest_neighbor_ranks.append(
            compute_rank(compute_distance_weights(trial.subspaces, probe), person_index)
        )
    return ScalabilitySummary(
        person_count=len(trial.subspaces),
        real_person_count=min(len(trial.subspaces), len(trial.dataset.real_images)),
        dimension_count=trial.dimension_count,
        probe_count=len(ranks),
        rank1_rate=compute_identification_rate(ranks, 1),
        rank13_rate=compute_identification_rate(ranks, 13),
        nearest_neighbor_rank1_rate=compute_identification_rate(nearest_neighbor_ranks, 1),
        nearest_neighbor_rank13_rate=compute_identification_rate(nearest_neighbor_ranks, 13),
        cpu_time_per_image_ms=round(1000 * float(np.mean(cpu_times_s)), 3),
        reference_cpu_time_per_image_ms=round(1000 * float(np.mean(reference_cpu_times_s)), 3),
    )
