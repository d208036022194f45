"""Compare EM-PCA with other algorithms that compute the same principal components.

python benchmarks/empca.py LFW FACES94

Each time is the minimum of up to five runs. It is CPU time on one thread, or wall time where thread counts
are compared.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from facestream.evaluation.scalability.aligned_dataset import read_grayscale_images
from facestream.media.discovery import find_media_files, list_media_entries
from facestream.recognition.eigenspace.empca import find_nearest_neighbors, fit_empca

IMAGE_SIZE_WH = (64, 64)
COMPONENT_COUNT = 169
# The paper retains up to 0.09 components per training image.
COMPONENTS_PER_TRAINING_IMAGE = 0.09
TRAINING_IMAGES_PER_PERSON = 5
FACES94_PERSON_COUNTS = (20, 40, 60, 80, 100)
MAX_RUN_COUNT = 5
TIME_BUDGET_S = 5


def compute_empca_basis(samples, component_count):
    return fit_empca(samples, component_count).basis


def compute_covariance_basis(samples, component_count):
    """Return the paper's baseline: an SVD of the covariance matrix, using the faster Hermitian solver."""
    centered_samples = samples - samples.mean(axis=0)
    return np.linalg.svd(centered_samples.T @ centered_samples, hermitian=True)[0][:, :component_count]


def compute_gram_basis(samples, component_count):
    centered_samples = samples - samples.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(centered_samples @ centered_samples.T)
    return centered_samples.T @ (eigenvectors[:, -component_count:] / np.sqrt(eigenvalues[-component_count:]))


def compute_sklearn_basis(solver, samples, component_count):
    return PCA(component_count, svd_solver=solver, random_state=0).fit(samples).components_.T


def measure_min_duration(function, clock=time.process_time):
    """Return the result of `function` and its minimum duration in seconds.

    It runs `MAX_RUN_COUNT` times, except that no run starts after `TIME_BUDGET_S` in total.
    """
    durations_s = []
    while len(durations_s) < MAX_RUN_COUNT and sum(durations_s) < TIME_BUDGET_S:
        start_time = clock()
        result = function()
        durations_s.append(clock() - start_time)
    return result, min(durations_s)


def load_samples(paths, thread_count=None):
    """Return the images at `paths` as a float32 array of shape (images, pixels)."""
    images = read_grayscale_images(paths, IMAGE_SIZE_WH, thread_count)
    return images.reshape(len(paths), -1).astype(np.float32)


def compare_on_large_dataset(samples):
    """Print each algorithm's duration, and the variance that its basis retains."""
    algorithms = {"covariance and SVD": compute_covariance_basis, "EM-PCA": compute_empca_basis}
    for solver in ("randomized", "arpack", "covariance_eigh"):
        algorithms[f"scikit-learn {solver}"] = partial(compute_sklearn_basis, solver)
    durations_s, retained_variances = {}, {}
    for name, compute_basis in algorithms.items():
        basis, durations_s[name] = measure_min_duration(partial(compute_basis, samples, COMPONENT_COUNT))
        retained_variances[name] = (samples @ basis).var(axis=0, dtype=float).sum()
    print(
        f"{len(samples)} faces, {COMPONENT_COUNT} components:",
        "seconds, duration relative to EM-PCA, retained variance relative to exact PCA",
    )
    for name, duration_s in durations_s.items():
        duration_ratio = duration_s / durations_s["EM-PCA"]
        variance_ratio = retained_variances[name] / retained_variances["covariance and SVD"]
        print(f"  {name:<30}{duration_s:7.2f}{duration_ratio:7.1f}x{variance_ratio:10.3%}")


def compare_on_small_datasets(faces94_directory):
    """Print each algorithm's duration and recognition rate for each of `FACES94_PERSON_COUNTS`.

    Each person's first `TRAINING_IMAGES_PER_PERSON` images are the training set, and the rest are probes.
    """
    algorithms = {
        "EM-PCA": compute_empca_basis,
        "Gram": compute_gram_basis,
        "covariance": compute_covariance_basis,
    }
    person_directories = list_media_entries(faces94_directory)[: max(FACES94_PERSON_COUNTS)]
    samples_by_person = [load_samples(list_media_entries(directory)) for directory in person_directories]
    training_by_person = [samples[:TRAINING_IMAGES_PER_PERSON] for samples in samples_by_person]
    probes_by_person = [samples[TRAINING_IMAGES_PER_PERSON:] for samples in samples_by_person]
    print("Faces94: milliseconds and recognition rate")
    for person_count in FACES94_PERSON_COUNTS:
        training_samples = np.vstack(training_by_person[:person_count])
        probes = np.vstack(probes_by_person[:person_count])
        true_labels = np.repeat(np.arange(person_count), list(map(len, probes_by_person[:person_count])))
        component_count = round(COMPONENTS_PER_TRAINING_IMAGE * len(training_samples))
        line = f"  {len(training_samples)} images"
        for name, compute_basis in algorithms.items():
            basis, duration_s = measure_min_duration(
                partial(compute_basis, training_samples, component_count)
            )
            neighbor_indices = find_nearest_neighbors(training_samples @ basis, probes @ basis)
            is_correct = neighbor_indices // TRAINING_IMAGES_PER_PERSON == true_labels
            line += f"   {name} {1000 * duration_s:6.0f} {is_correct.mean():7.2%}"
        print(line, flush=True)


def compare_thread_counts(paths, samples):
    projections = samples @ compute_empca_basis(samples, COMPONENT_COUNT)
    print("Wall time in seconds: reading images, EM-PCA, all-pairs nearest-neighbor search")
    for thread_count in (1, 2):
        stages = (
            partial(load_samples, paths, thread_count),
            partial(compute_empca_basis, samples, COMPONENT_COUNT),
            partial(find_nearest_neighbors, projections, projections),
        )
        with threadpool_limits(thread_count):
            durations_s = [measure_min_duration(stage, time.perf_counter)[1] for stage in stages]
        print(f"  {thread_count} thread(s)", *(f"{duration_s:7.3f}" for duration_s in durations_s))


def main(lfw_directory: Path, faces94_directory: Path) -> None:
    paths = list(find_media_files(lfw_directory))
    samples = load_samples(paths)
    compare_thread_counts(paths, samples)
    with threadpool_limits(1):
        compare_on_large_dataset(samples)
        compare_on_small_datasets(faces94_directory)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
