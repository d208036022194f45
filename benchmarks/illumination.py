"""Measure the rank-1 rate on Extended Yale B over random sets of four enrolled illuminations.

python benchmarks/illumination.py YALEB [--people 500] [--sets 10] [--probes 200] [--split test]

Every second person forms the tuning split, and the others the test split. Synthetic identities (Eqs. 19 to
21) complete the gallery. All methods receive the same gallery and probes. The classic profile uses its
shipped eigenface, and the other methods fit one to the split, as in the paper.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from facestream.evaluation.scalability.aligned_dataset import read_aligned_dataset
from facestream.evaluation.scalability.experiment import ScalabilityExperiment
from facestream.media.image import PlanarImage
from facestream.recognition.eigenspace.partitions import build_orthogonal_partitions
from facestream.recognition.ranking import compute_distance_weights, rank_candidates
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile

ENROLLMENT_IMAGE_COUNT = 4
FRONTAL_STEM = "A+000E+00"
# Subsets 1 to 4 of Yale B: 45 illuminations.
MAX_ANGLE_DEGREES = 78
PERSON_SLICES = {"tuning": slice(0, None, 2), "test": slice(1, None, 2)}
# The eyes, nose and mouth corners of the mean face, as fractions of a crop's width and height.
LANDMARK_FRACTIONS = np.array([[0.19, 0.23], [0.79, 0.23], [0.49, 0.52], [0.3, 0.755], [0.69, 0.755]])


class ClassicProjector:
    """The classic profile's alignment, embedding and projection, with fixed landmarks."""

    def __init__(self, image_shape):
        self._image_shape, self._profile = image_shape, load_profile(Settings(profile="classic"))

    def project_embeddings(self, images, *, is_enrollment=False):
        embeddings = self._profile.embedder.embed_faces(np.array([self._align(image) for image in images]))
        return self._profile.model.projector.project_embeddings(embeddings, is_enrollment=is_enrollment)

    def _align(self, image):
        """Scale `image` to 8 bits, and pad it, because the profile's crop is wider than Yale B's."""
        padding_px = self._image_shape[1] // 4
        pixels = cv2.convertScaleAbs(image.reshape(self._image_shape), alpha=255 / image.max())
        padded = cv2.cvtColor(np.pad(pixels, padding_px, mode="edge"), cv2.COLOR_GRAY2BGR)
        landmarks = LANDMARK_FRACTIONS * self._image_shape[::-1] + padding_px
        return self._profile.aligner.align_face(PlanarImage((padded,)), landmarks)


def select_by_service(subspaces, probe):
    return rank_candidates(subspaces, probe).person_indices[0]


def select_by_prototype(subspaces, probe):
    """Solve G = ŜB²Ŝᵀ per subspace, centered on `probe`, with a ridge of the mean diagonal of its axes.

    It shares no solver code with the service, and has no elimination. `probe` must have p² dimensions.
    """
    axes = np.concatenate(build_orthogonal_partitions(probe.shape[1]))
    axis_count = axes.shape[1]
    rows = np.column_stack([axes, np.full(len(axes), probe.shape[1])])
    weights = np.zeros(len(subspaces))
    for offsets in (subspaces.compute_adjusted_points(probe) - probe).swapaxes(0, 1):
        system = np.column_stack([offsets, np.ones(len(offsets))])
        biased_system = system / np.vecdot(offsets, offsets)[:, None]
        grams = (system.T @ biased_system)[rows[:, :, None], rows[:, None]]
        ridges = np.trace(grams[:, :-1, :-1], axis1=1, axis2=2) / axis_count
        grams[:, :-1, :-1] += ridges[:, None, None] * np.eye(axis_count)
        multipliers = np.linalg.solve(grams, np.eye(axis_count + 1)[-1])
        weights += biased_system @ np.bincount(rows.ravel(), multipliers.ravel())
    return weights.argmax()


def measure_rank1_rates(trial, select_person):
    """Return the rank-1 rates of `select_person` and of nearest neighbor."""
    is_correct = []
    for person_index, image in trial.generate_probes():
        probe = trial.project_images(image)[0]
        nearest_index = compute_distance_weights(trial.subspaces, probe).argmax()
        is_correct.append(np.equal([select_person(trial.subspaces, probe), nearest_index], person_index))
    return np.mean(is_correct, axis=0)


def generate_methods(experiment, classic_projector):
    """Yield each method's name, experiment, projector and selection function."""
    unwhitened = replace(experiment, uses_whitening=False)
    plain = replace(unwhitened, uses_refinement=False, uses_noise_suppression=False)
    yield "plain prototype", plain, plain.fit_eigenface(), select_by_prototype
    yield "scalability --no-whiten", unwhitened, unwhitened.fit_eigenface(), select_by_service
    yield "scalability", experiment, experiment.fit_eigenface(), select_by_service
    yield "classic profile", experiment, classic_projector, select_by_service


def generate_experiments(images, set_count, probe_count):
    """Yield one experiment per random set of enrolled illuminations, among those that every person has."""
    enrollable_indices = np.flatnonzero(images.any(axis=(2, 3)).all(axis=0))
    for seed in range(set_count):
        enrolled = np.random.default_rng(seed).choice(enrollable_indices, ENROLLMENT_IMAGE_COUNT, False)
        order = [*enrolled, *np.setdiff1d(np.arange(images.shape[1]), enrolled)]
        yield ScalabilityExperiment(images[:, order], ENROLLMENT_IMAGE_COUNT, probe_count, seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    for option, default in (("--people", 500), ("--sets", 10), ("--probes", 200)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--split", choices=PERSON_SLICES, default="test")
    arguments = parser.parse_args()

    images = read_aligned_dataset(arguments.directory, [FRONTAL_STEM], max_angle_degrees=MAX_ANGLE_DEGREES)
    images = images[PERSON_SLICES[arguments.split]]
    classic_projector = ClassicProjector(images.shape[2:])
    rates_by_method = defaultdict(list)
    for base_experiment in generate_experiments(images, arguments.sets, arguments.probes):
        for name, experiment, projector, select_person in generate_methods(
            base_experiment, classic_projector
        ):
            trial = experiment.create_trial(projector, arguments.people)
            rates_by_method[name].append(measure_rank1_rates(trial, select_person))

    print(f"{arguments.people} people from {len(images)} real ones. Rank 1: mean (range)")
    for name, rates in rates_by_method.items():
        equations, nearest = (
            f"{row.mean():.1%} ({row.min():.1%} to {row.max():.1%})" for row in np.array(rates).T
        )
        print(f"{name}: weight equations {equations}, nearest neighbor {nearest}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
