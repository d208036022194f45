"""`fit_model` on degenerate training sets of synthetic embeddings, without degraded faces."""

from types import SimpleNamespace

import numpy as np
import pytest

from facestream.core.errors import SetupError
from facestream.recognition.model_file import load_model, save_model
from facestream.training.dataset import LabeledFaces
from facestream.training.fitting import MIN_PERSON_COUNT, fit_model

EMBEDDING_LENGTH = 64
SPECIFICATION = SimpleNamespace(embedder_id="0123456789ab", template_dimension=49)


def create_faces(photo_count, identity_scale=1.0, noise_scale=0.5):
    """Return `photo_count` faces of each of `MIN_PERSON_COUNT` people."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(MIN_PERSON_COUNT), photo_count)
    identities = 1 + rng.normal(scale=identity_scale, size=(MIN_PERSON_COUNT, EMBEDDING_LENGTH))
    embeddings = identities[labels] + rng.normal(scale=noise_scale, size=(len(labels), EMBEDDING_LENGTH))
    return LabeledFaces(embeddings.astype(np.float32), np.ones(len(labels)), np.zeros(len(labels)), labels)


@pytest.mark.parametrize(("photo_count", "noise_scale"), [(1, 0.5), (3, 0.5), (3, 0)])
def test_minimal_training_set_gives_a_valid_model_file(tmp_path, photo_count, noise_scale):
    model = fit_model(SPECIFICATION, create_faces(photo_count, noise_scale=noise_scale), create_faces(0))
    save_model(model, tmp_path / "model.npz")
    assert load_model("neural", tmp_path / "model.npz").id == model.id


@pytest.mark.parametrize(
    ("noise_scale", "message"),
    [(0, "30 different photos, and found 1"), (0.5, "no more similar than photos in different ones")],
    ids=["identical_photos", "one_person"],
)
def test_training_set_without_distinct_people_is_rejected(noise_scale, message):
    faces = create_faces(5, identity_scale=0, noise_scale=noise_scale)
    with pytest.raises(SetupError, match=message):
        fit_model(SPECIFICATION, faces, create_faces(0))
