from dataclasses import replace

import numpy as np
import pytest

from facestream.recognition.eigenspace.eigenface import (
    Eigenface,
    EigenfaceParameters,
    fit_eigenface,
    normalize_brightness,
    refine_images,
)
from facestream.recognition.track_template import compute_similarity_matrix

IMAGE_SHAPE = (24, 24)
PIXEL_COUNT = 576


@pytest.fixture(scope="module")
def images():
    """80 images from a 9-d subspace."""
    rng = np.random.default_rng(0)
    return normalize_brightness(5 + rng.normal(size=(80, 9)) @ rng.normal(size=(9, PIXEL_COUNT)) / 4)


@pytest.fixture(scope="module")
def eigenface(images):
    return fit_eigenface(images, IMAGE_SHAPE, EigenfaceParameters(dimension_count=9))


def test_projections_match_equation_1(images, eigenface):
    image = 100 * images[0] + np.random.default_rng(1).normal(size=PIXEL_COUNT)
    masks = [np.ones(PIXEL_COUNT), *(eigenface.part_labels.ravel() == label for label in range(1, 7))]
    for mask, projection in zip(masks, eigenface.compute_projections(image[None])[0], strict=True):
        scaled_projection = np.linalg.pinv(np.diag(mask) @ eigenface.basis) @ (mask * image)
        np.testing.assert_allclose(projection, scaled_projection[:-1] / scaled_projection[-1], atol=1e-5)


def test_projections_with_ridge_minimize_regularized_cost(images, eigenface):
    regularized = replace(eigenface, parameters=EigenfaceParameters(projection_ridge=0.5))
    is_in_part = eigenface.part_labels.ravel() == 2
    part_basis = eigenface.basis[is_in_part]
    penalty = np.sqrt(0.5 * (part_basis**2).sum() / 10) * np.eye(9, 10)
    scaled_projection = np.linalg.lstsq(
        np.vstack([part_basis, penalty]), np.append(images[0, is_in_part], np.zeros(9))
    )[0]
    np.testing.assert_allclose(
        regularized.compute_projections(images[:1])[0, 2],
        scaled_projection[:-1] / scaled_projection[-1],
        atol=1e-5,
    )


def test_whitening_ridge_is_relative_to_each_parts_mean_variance(images, eigenface):
    parameters = EigenfaceParameters(projection_ridge=0.5, whitening_ridge=0.2)
    whitened = replace(eigenface, parameters=parameters).fit_whitening(images)
    projections_by_part = whitened.compute_projections(images).swapaxes(0, 1)
    for projections, matrix in zip(projections_by_part, whitened.whitening_matrices, strict=True):
        covariance = np.cov(projections.T, bias=True)
        covariance += 0.2 * covariance.diagonal().mean() * np.eye(9)
        np.testing.assert_allclose(matrix @ covariance @ matrix, np.eye(9), atol=1e-4)


@pytest.mark.parametrize("projection_ridge", [0, 0.1])
def test_shadow_over_one_part_changes_only_the_full_projection(images, eigenface, projection_ridge):
    eigenface = replace(eigenface, parameters=EigenfaceParameters(projection_ridge=projection_ridge))
    shadowed_image = images[0] * np.where(eigenface.part_labels.ravel() == 3, 0.3, 1)
    original, shadowed = eigenface.compute_projections(np.array([images[0], shadowed_image]))
    np.testing.assert_allclose(shadowed[1:], original[1:], atol=1e-5)
    assert not np.allclose(shadowed[0], original[0], atol=1e-3)


def test_enrollment_projection_suppresses_highlights(images, eigenface):
    noisy_images = images[:1].copy()
    noisy_images[0, ::53] += 3
    expected = eigenface.compute_projections(images[:1])
    probe_error = np.linalg.norm(eigenface.compute_projections(noisy_images) - expected)
    enrollment_error = np.linalg.norm(
        eigenface.compute_projections(noisy_images, is_enrollment=True) - expected
    )
    assert enrollment_error < 0.3 * probe_error
    assert eigenface.suppress_noise(noisy_images).mean() == pytest.approx(1)


def test_refinement_matches_equation_18(images):
    mean = images[:4].mean(axis=0)
    person_basis = np.column_stack([*np.linalg.svd(images[:4] - mean)[2][:2], mean])
    expected = (person_basis @ np.linalg.pinv(person_basis) @ images.T).T
    np.testing.assert_allclose(refine_images(images, images[:4]), normalize_brightness(expected), atol=1e-3)


def test_black_image_has_finite_template(images, eigenface):
    templates = eigenface.fit_whitening(images).project_embeddings(
        np.zeros((1, PIXEL_COUNT)), is_enrollment=True
    )
    assert templates.shape == (1, 7, 9)
    assert np.isfinite(templates).all()


def test_fit_suppresses_within_person_variation():
    rng = np.random.default_rng(0)
    identity_basis, illumination_basis = rng.normal(size=(12, PIXEL_COUNT)), rng.normal(size=(3, PIXEL_COUNT))
    person_labels = np.repeat(np.arange(60), 6)
    images = 200 + rng.normal(size=(60, 12))[person_labels] @ identity_basis
    images += 5 * rng.normal(size=(360, 3)) @ illumination_basis
    eigenface = Eigenface.fit(images[:240], person_labels[:240])
    held_out_templates = eigenface.project_embeddings(images[240:])
    assert held_out_templates.shape == (120, 7, 15)
    predicted_labels = compute_similarity_matrix(held_out_templates, held_out_templates[::6]).argmax(axis=1)
    assert (predicted_labels == person_labels[:120]).mean() > 0.9
