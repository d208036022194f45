import dataclasses
import struct

import numpy as np
import pytest

from facestream.core.errors import SetupError
from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.recognition.calibration import DEFAULT_CALIBRATIONS
from facestream.recognition.model_file import load_model, save_model
from tests.compatibility.comparison import GOLDEN_DIRECTORY


def read_arrays(path):
    with np.load(path) as file:
        return dict(file)


@pytest.mark.parametrize(("profile", "template_shape"), [("neural", (1, 169)), ("classic", (7, 169))])
def test_saved_model_contains_shipped_arrays(tmp_path, profile, template_shape):
    model = load_model(profile)
    save_model(model, tmp_path / "model.npz")
    expected = read_arrays(SHIPPED_MODELS_DIRECTORY / f"{profile}.npz")
    np.testing.assert_equal(read_arrays(tmp_path / "model.npz"), expected)
    assert load_model(profile, tmp_path / "model.npz").id == model.id
    templates = model.projector.project_embeddings(np.ones((1, len(model.projector.basis)), np.float32))
    assert model.template_shape == templates.shape[1:] == template_shape


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"format": 3}, "newer facestream .format version 3, expected 2"),
        ({"profile": "classic"}, "trained for the classic profile, but the profile is neural"),
        ({"strangers": [0.0]}, "is not an eigenspace file"),
        ({"calibration": [0.0, 1.0]}, "is not an eigenspace file"),
        ({"strangers": [0.0, -0.09, 1.0, 0.2]}, "invalid value in `strangers`"),
        ({"strangers": [0.0, 0.09, 0.0, 0.2]}, "invalid value in `strangers`"),
        ({"strangers": [-np.inf, 0.09, 1.0, 0.2]}, "invalid value in `strangers`"),
        ({"calibration": [np.nan] * 9 + [0.3]}, "invalid value in `calibration`"),
        ({"calibration": [1.0] * 9 + [-0.3]}, "invalid value in `calibration`"),
        ({"mean": [np.nan]}, "invalid value in `mean`"),
        ({"unknown_key": 0}, "is not an eigenspace file"),
    ],
)
def test_invalid_model_file_raises_setup_error(tmp_path, overrides, message):
    np.savez(tmp_path / "model.npz", **read_arrays(SHIPPED_MODELS_DIRECTORY / "neural.npz") | overrides)
    with pytest.raises(SetupError, match=message):
        load_model("neural", tmp_path / "model.npz")


def test_corrupt_compressed_data_raises_setup_error(tmp_path):
    path = tmp_path / "model.npz"
    save_model(load_model("neural"), path)
    contents = bytearray(path.read_bytes())
    name_length, extra_length = struct.unpack_from("<HH", contents, 26)
    contents[30 + name_length + extra_length] = 0xFF  # An invalid DEFLATE block type in the first member.
    path.write_bytes(contents)
    with pytest.raises(SetupError, match="is not an eigenspace file"):
        load_model("neural", path)


@pytest.mark.parametrize("profile", ["neural", "classic"])
def test_format_1_file_gets_the_default_calibration_of_its_profile(profile):
    model = load_model(profile, GOLDEN_DIRECTORY / f"{profile}.npz")
    assert model.impostor_distribution.calibration == DEFAULT_CALIBRATIONS[profile]


def test_model_id_covers_the_embedder():
    model = load_model("neural")
    assert dataclasses.replace(model, embedder_id="0123456789ab").id != model.id
