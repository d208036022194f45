"""A fake profile for pipeline tests: each person is a basis vector, and a crop is (person index, noise)."""

from types import SimpleNamespace

import numpy as np

from facestream.core.arrays import normalize_l2
from facestream.events import Person
from facestream.pipeline.messages import FaceSample, GalleryUpdate, LivenessSample
from facestream.pipeline.recognizer import Recognizer
from facestream.recognition.matcher import GalleryEntry
from facestream.recognition.threshold import ImpostorDistribution

IMPOSTOR_DISTRIBUTION = ImpostorDistribution(mean=0.0, sigma=0.09, tail_factor=1.0, genuine_low_quantile=0.3)
PEOPLE_BY_ID = {"ada": Person("ada", "Ada"), "ben": Person("ben", "Ben")}
SUBJECTS = (*PEOPLE_BY_ID, "impostor", "second_impostor")
DIMENSION_COUNT = 121
NOISE_AXIS = 100


def create_sample(subject, noise_percent=0, quality=0.9, *, logit=None, width_px=120, yaw=0.0):
    """Return a sample of `subject`, whose similarity to their template falls with `noise_percent`.

    The liveness classifier returns `logit` for it.
    """
    liveness = None if logit is None else LivenessSample(np.array([logit], np.float32), width_px)
    return FaceSample(
        np.array([SUBJECTS.index(subject), noise_percent], np.uint8), quality, yaw, liveness=liveness
    )


def embed_crops(crops):
    basis = np.eye(DIMENSION_COUNT, dtype=np.float32)
    return normalize_l2(basis[crops[:, 0]] + basis[NOISE_AXIS] * crops[:, 1:] / 100)


def create_template(subject):
    """Return the (1, DIMENSION_COUNT) template of `subject`."""
    return embed_crops(create_sample(subject).crop[None])


def create_recognizer(clock=lambda: 0.0, *, has_classifier=True):
    """Return a recognizer with the people of `PEOPLE_BY_ID` enrolled."""
    model = SimpleNamespace(
        impostor_distribution=IMPOSTOR_DISTRIBUTION,
        template_shape=(1, DIMENSION_COUNT),
        projector=SimpleNamespace(project_embeddings=lambda embeddings, **_: embeddings[:, None]),
    )
    profile = SimpleNamespace(
        model=model,
        aligner=SimpleNamespace(crop_shape=(2,)),
        embedder=SimpleNamespace(embed_faces=embed_crops),
        liveness_classifier=SimpleNamespace(compute_logit=lambda crops, **_: float(crops[0]))
        if has_classifier
        else None,
    )
    recognizer = Recognizer(profile, 0.001, clock)
    entries = tuple(GalleryEntry(person_id, create_template(person_id)[None]) for person_id in PEOPLE_BY_ID)
    recognizer.apply_gallery_update(GalleryUpdate(0, entries))
    return recognizer
