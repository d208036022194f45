import numpy as np

from facestream.evaluation.scalability.synthetic_identities import generate_synthetic_dataset


def test_real_people_precede_synthetic_identities_that_match_equation_19():
    rng = np.random.default_rng(0)
    real_images = rng.random((5, 2, 10, 4)) + 0.5
    dataset = generate_synthetic_dataset(real_images, 8, rng)
    images = dataset.render_images(np.arange(8), np.ones(8, int))
    flat_real_images = real_images[:, 1].reshape(5, -1)
    assert sorted(dataset.source_indices[:5, 0]) == list(range(5))
    np.testing.assert_allclose(images[:5], flat_real_images[dataset.source_indices[:5, 0]])

    source_indices, (beta1, beta2) = dataset.source_indices[7], dataset.blend_weights[7]
    assert len(set(source_indices)) == 4
    face_blend = [beta1, 1 - beta1] @ flat_real_images[source_indices[:2]]
    eye_blend = [beta2, 1 - beta2] @ flat_real_images[source_indices[2:]]
    eye_mask = np.isin(np.arange(40) // 4, [1, 2, 3])
    gain = (eye_mask @ face_blend) / (eye_mask @ eye_blend)
    np.testing.assert_allclose(
        images[7], (1 - eye_mask) * face_blend + gain * eye_mask * eye_blend, rtol=1e-5
    )


def test_illumination_is_unavailable_if_any_source_image_is_missing():
    real_images = np.ones((6, 2, 10, 4))
    real_images[3, 1] = 0
    dataset = generate_synthetic_dataset(real_images, 30, np.random.default_rng(0))
    expected_mask = (dataset.source_indices != 3).all(axis=1)
    assert set(expected_mask) == {False, True}
    np.testing.assert_array_equal(dataset.compute_availability_mask()[:, 1], expected_mask)
