"""Users' manifest files, and the selection of an embedder from the settings."""

import dataclasses

import numpy as np
import pytest

from facestream.core.arrays import normalize_l2
from facestream.core.errors import SetupError
from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.recognition.model_file import load_model, save_model
from facestream.settings.embedder import SHIPPED_EMBEDDER_NAMES
from facestream.settings_file import load_settings
from facestream.vision.embedding.selection import load_embedder_model, select_embedder
from facestream.vision.embedding.specification import load_specification
from facestream.vision.profile import load_profile, load_uncalibrated_profile
from tests.compatibility.comparison import GOLDEN_DIRECTORY
from tests.support.command import MODELS_DIRECTORY
from tests.support.onnx_embedder import PROJECTION, write_manifest, write_network

CROPS = np.random.default_rng(0).integers(0, 256, (5, 112, 112, 3), np.uint8)


@pytest.fixture
def create_settings(tmp_path):
    def create(**overrides):
        return load_settings(None, {"state": tmp_path, "models": MODELS_DIRECTORY} | overrides)

    return create


@pytest.fixture
def network_path(tmp_path):
    return write_network(tmp_path / "net.onnx")


@pytest.mark.parametrize(
    ("manifest_name", "batch_size", "channel_order"),
    [("a.yaml", None, "RGB"), ("a.json", 1, "BGR"), ("a.yml", 3, "RGB")],
)
def test_network_receives_scaled_pixels_in_its_channel_order(
    tmp_path, create_settings, manifest_name, batch_size, channel_order
):
    network_path = write_network(tmp_path / "net.onnx", batch_size)
    manifest_path = write_manifest(
        tmp_path / manifest_name, network_path, preprocessing={"channel_order": channel_order}
    )
    embedder = load_uncalibrated_profile(create_settings(embedder=str(manifest_path))).embedder
    pixels = (CROPS[..., ::-1] if channel_order == "RGB" else CROPS).transpose(0, 3, 1, 2) / 127.5 - 1
    expected = pixels.reshape(5, 3, 28, 4, 28, 4).mean(axis=(3, 5)).reshape(5, -1) @ PROJECTION
    actual = embedder.embed_faces(CROPS)
    assert np.vecdot(normalize_l2(actual), normalize_l2(expected)).min() > 0.999
    assert np.linalg.norm(actual) == pytest.approx(np.linalg.norm(expected), rel=0.02)


def test_embedder_id_covers_weights_and_preprocessing_only(tmp_path, network_path):
    def compute_id(path=network_path, **fields):
        return load_specification(str(write_manifest(tmp_path / "a.yaml", path, **fields))).embedder_id

    assert compute_id() == compute_id(licence="other", calibration="b.npz", preprocessing={"mean": 127.5})
    embedder_ids = {
        compute_id(),
        compute_id(write_network(tmp_path / "other.onnx", 1)),
        compute_id(preprocessing={"channel_order": "BGR"}),
        compute_id(preprocessing={"mean": 0}),
        compute_id(preprocessing={"std": 128}),
        compute_id(alignment={"side_px": 128}),
    }
    assert len(embedder_ids) == 6


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"dimention": 512}, "unknown field `dimention`"),
        ({"preprocessing": {"channel_order": "GRB"}}, r"'GRB' - at `\$.preprocessing.channel_order`"),
        ({"calibration": "net.onnx"}, r"`calibration` must be the path of an \.npz file"),
        ({"dimension": 256}, "returns 512 values per face, but `dimension` in its manifest is 256"),
        ({"alignment": {"side_px": 64}}, r"cannot load .*net.onnx as a network with one \(N, 3, 64, 64\)"),
        ({"files": [{"filename": "net.onnx", "sha256": "0" * 64}]}, "SHA-256 mismatch"),
        ({"files": [{"filename": "absent.onnx", "sha256": "0" * 64}]}, "absent.onnx: No such file"),
        (
            {"files": [{"filename": "../net.onnx", "sha256": "0" * 64}], "url": "http://127.0.0.1:1/"},
            "cannot contain a directory",
        ),
    ],
)
def test_invalid_manifest_raises_setup_error(
    tmp_path, create_settings, network_path, fields, expected_message
):
    settings = create_settings(embedder=str(write_manifest(tmp_path / "a.yaml", network_path, **fields)))
    with pytest.raises(SetupError, match=expected_message):
        load_uncalibrated_profile(settings).embedder.embed_faces(CROPS)


def test_file_that_is_not_a_network_raises_setup_error(tmp_path, create_settings, network_path):
    network_path.write_text("<html>")
    settings = create_settings(embedder=str(write_manifest(tmp_path / "a.yaml", network_path)))
    with pytest.raises(SetupError, match=r"cannot load .*net\.onnx"):
        load_uncalibrated_profile(settings).embedder.embed_faces(CROPS)


@pytest.mark.parametrize("name", SHIPPED_EMBEDDER_NAMES)
def test_shipped_model_file_matches_and_selects_its_embedder(create_settings, name):
    specification = load_specification(name)
    model = load_embedder_model(specification)
    assert len(model.projector.basis) == sum(entry.dimension for entry in specification.entries)
    settings = create_settings(eigenspace=specification.calibration_path)
    assert select_embedder(settings).specification == specification


def test_format_1_model_file_selects_sface(create_settings):
    settings = create_settings(eigenspace=GOLDEN_DIRECTORY / "neural.npz")
    assert select_embedder(settings).specification.reference == "sface"


def test_model_file_of_another_embedder_is_rejected(tmp_path, create_settings):
    with pytest.raises(SetupError, match=r"sface\.npz was fitted to other weights .* of intel-0095"):
        load_profile(
            create_settings(embedder="intel-0095", eigenspace=SHIPPED_MODELS_DIRECTORY / "sface.npz")
        )
    save_model(dataclasses.replace(load_model("neural"), embedder_id="0123456789ab"), tmp_path / "own.npz")
    with pytest.raises(SetupError, match="set `embedder` to its manifest file"):
        load_profile(create_settings(eigenspace=tmp_path / "own.npz"))


def test_unknown_embedder_name_lists_the_shipped_ones(create_settings):
    with pytest.raises(SetupError, match=r"allowed: sface\+intel-0095, sface, intel-0095"):
        create_settings(embedder="arcface")
