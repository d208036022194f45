from dataclasses import replace

import cv2
import numpy as np

from facestream.evaluation.scalability.experiment import ScalabilityExperiment, summarize_experiment

# Azimuth and elevation. The first four are enrolled, and are on the opposite side from the others.
ILLUMINATION_ANGLES_DEGREES = [
    *[(-60, 0), (-40, 30), (-30, -20), (-10, 10)],
    *[(azimuth, elevation) for azimuth in (20, 40, 60) for elevation in (-30, 0, 30)],
]


def render_shadowed_surfaces(person_count, side_px=36):
    """Return (people, illuminations, height, width) Lambertian images of perturbed copies of one surface.

    Each illumination casts its own shadow, which no combination of other illuminations reproduces.
    """
    rng = np.random.default_rng(0)

    def generate_smooth_field(sigma_px):
        field = cv2.GaussianBlur(rng.normal(size=(side_px, side_px)), (0, 0), sigma_px)
        return field / field.std()

    azimuths, elevations = np.radians(ILLUMINATION_ANGLES_DEGREES).T
    directions = np.column_stack(
        [np.sin(azimuths) * np.cos(elevations), np.sin(elevations), np.cos(azimuths) * np.cos(elevations)]
    )
    shadow_gains = np.where([generate_smooth_field(4) > 0.7 for _ in directions], 0.2, 1)
    mean_depth, images = 4 * generate_smooth_field(4), []
    for _ in range(person_count):
        normals = np.stack(
            [*np.gradient(mean_depth + 0.5 * generate_smooth_field(3)), np.ones_like(mean_depth)]
        )
        shading = np.tensordot(directions, normals / np.linalg.norm(normals, axis=0), 1).clip(0.02)
        images.append(shading * shadow_gains * (1 + 0.1 * generate_smooth_field(1.5)))
    return (images / np.mean(images, axis=(2, 3), keepdims=True)).astype(np.float32)


def test_default_experiment_identifies_probes_outside_the_enrolled_illuminations():
    experiment = ScalabilityExperiment(render_shadowed_surfaces(30), 4, max_probe_count=100)
    default_rate = summarize_experiment(experiment, 60).rank1_rate
    unwhitened_rate = summarize_experiment(replace(experiment, uses_whitening=False), 60).rank1_rate
    assert default_rate > 0.6
    assert default_rate > unwhitened_rate + 0.3
