import hashlib
import itertools
import os
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from facestream.inference.download import (
    FAILURE_RECORD_NAME,
    MIRROR_VARIABLE,
    DownloadParameters,
    ModelsUnavailableError,
    build_file_url,
    ensure_network,
)
from facestream.inference.manifest import MANIFEST, NetworkEntry, WeightFile
from facestream.inference.session_cache import CACHE_DIRECTORY_NAME
from facestream.media.demo_data import get_sample_photo_path
from tests.support.command import MODELS_DIRECTORY
from tests.support.model_server import read_model_chunks, run_model_server
from tests.support.system import PROJECT_ROOT, TIMEOUT_S

PHOTO_PATH = get_sample_photo_path(1, 1)
CONTENT = b"weights" * 100
WEIGHT_FILE = WeightFile("net.onnx", hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))
ALL_ENTRIES = (*MANIFEST.networks.values(), *MANIFEST.embedders.values())
ALL_FILENAMES = {file.filename for entry in ALL_ENTRIES for file in entry.files}


@pytest.fixture
def model_server(cli, monkeypatch):
    """A server that is the mirror of `cli`."""
    for name in (MIRROR_VARIABLE, "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
        cli.environment.pop(name, None)
    with run_model_server() as server:
        cli.environment |= {MIRROR_VARIABLE: server.url, "HF_TOKEN": "hf_private"}
        yield server


@pytest.fixture
def models_directory(cli):
    """The models directory of `cli`, which does not exist yet."""
    path = cli.directory / "models"
    cli.environment["FACESTREAM_MODELS"] = str(path)
    return path


def create_entry(url):
    return NetworkEntry(files=(WEIGHT_FILE,), licence="MIT", url=url)


def list_filenames(directory):
    return {path.name for path in directory.iterdir()} - {FAILURE_RECORD_NAME, CACHE_DIRECTORY_NAME}


def test_default_networks_are_downloaded_once_without_a_token(cli, models_directory, model_server):
    for _ in range(2):
        assert len(cli.identify_files(PHOTO_PATH)) == 1
    expected_filenames = ALL_FILENAMES - {MANIFEST.networks["yunet-2023mar"].files[0].filename}
    assert list_filenames(models_directory) == expected_filenames
    assert sorted(path[1:] for path, _ in model_server.requests) == sorted(expected_filenames)
    assert {path.stat().st_mode & 0o777 for path in models_directory.glob("[!.]*")} == {0o644}
    assert "hf_private" not in str(model_server.requests)


def test_failed_download_reports_alternatives(cli, models_directory, model_server):
    model_server.read_chunks = lambda _: None
    message = cli("identify", PHOTO_PATH, expected_exit_code=2).stderr.splitlines()[-1]
    for expected_text in ("HTTP 403", "--models", "--profile classic"):
        assert expected_text in message
    # A machine without any network file retries at once.
    model_server.read_chunks = read_model_chunks
    assert "warning" not in cli("identify", PHOTO_PATH).stderr


def test_corrupt_local_file_is_rejected_without_a_download(cli, models_directory, model_server):
    models_directory.mkdir()
    (models_directory / MANIFEST.networks["yunet-2023mar"].files[0].filename).write_bytes(b"truncated")
    result = cli("identify", "--embedder", "sface", PHOTO_PATH, expected_exit_code=2)
    assert "SHA-256 mismatch" in result.stderr
    assert model_server.requests == []


def test_repository_file_is_downloaded_through_a_redirect(models_directory, model_server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{model_server.url}/redirect")
    model_server.read_chunks = lambda _: [CONTENT]
    entry = NetworkEntry(files=(WEIGHT_FILE,), licence="MIT", repository="owner/name")
    assert ensure_network(entry, models_directory).read_bytes() == CONTENT
    assert model_server.requests[-1][0] == "/owner/name/resolve/main/net.onnx"


def test_shipped_sources_use_https(monkeypatch):
    for name in (MIRROR_VARIABLE, "HF_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    for entry in ALL_ENTRIES:
        assert all(build_file_url(entry, file).startswith("https://") for file in entry.files)


@pytest.mark.parametrize(
    ("chunks", "expected_reason"),
    [
        ([CONTENT[:-1]], "SHA-256 mismatch"),
        (itertools.repeat(CONTENT), "larger than the expected 700 bytes"),
    ],
)
def test_invalid_content_leaves_no_file(models_directory, model_server, chunks, expected_reason):
    model_server.read_chunks = lambda _: chunks
    with pytest.raises(ModelsUnavailableError, match=expected_reason):
        ensure_network(create_entry(model_server.url), models_directory)
    assert list_filenames(models_directory) == set()


def test_slow_download_is_aborted(models_directory, model_server, monkeypatch):
    model_server.read_chunks = lambda _: [CONTENT]
    clock = SimpleNamespace(time=time.time, monotonic=itertools.count(step=60).__next__)
    monkeypatch.setattr("facestream.inference.download.time", clock)
    with pytest.raises(ModelsUnavailableError, match="slower than 10,000 bytes per second"):
        ensure_network(create_entry(model_server.url), models_directory)


@pytest.mark.usefixtures("model_server")
def test_unresponsive_server_times_out_and_its_password_is_not_reported(models_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        entry = create_entry(f"http://user:secret@127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(ModelsUnavailableError, match=r"from 127\.0\.0\.1:\d+ .no response within 0\.1 s"):
            ensure_network(entry, models_directory, parameters=DownloadParameters(timeout_s=0.1))


def test_optional_file_is_retried_only_after_the_interval(models_directory, model_server):
    entry, model_server.read_chunks = create_entry(model_server.url), lambda _: None
    for _ in range(2):
        with pytest.raises(ModelsUnavailableError):
            ensure_network(entry, models_directory, is_optional=True)
    assert len(model_server.requests) == 1
    model_server.read_chunks = lambda _: [CONTENT]
    os.utime(models_directory / FAILURE_RECORD_NAME, (0, 0))
    assert ensure_network(entry, models_directory, is_optional=True).read_bytes() == CONTENT


def test_failure_of_one_host_does_not_block_another(models_directory, model_server):
    entry, model_server.read_chunks = create_entry(model_server.url), lambda _: None
    with pytest.raises(ModelsUnavailableError, match="HTTP 403"):
        ensure_network(entry, models_directory, is_optional=True)
    with run_model_server() as other_server:
        other_server.read_chunks = lambda _: [CONTENT]
        ensure_network(create_entry(other_server.url), models_directory, is_optional=True).unlink()
    with pytest.raises(ModelsUnavailableError, match="a recent download failed"):
        ensure_network(entry, models_directory, is_optional=True)


def test_offline_variable_prevents_every_request(models_directory, model_server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelsUnavailableError, match="HF_HUB_OFFLINE is set"):
        ensure_network(create_entry(model_server.url), models_directory)
    assert model_server.requests == []


def test_fetch_script_uses_copies_only_for_unreachable_sources(cli, models_directory, model_server):
    model_server.read_chunks = lambda name: read_model_chunks(name) if name.startswith("face_") else None
    copies_directory = cli.directory / "copies"
    copies_directory.mkdir()
    for filename in ALL_FILENAMES:
        if not filename.startswith("face_"):
            (copies_directory / filename).symlink_to(MODELS_DIRECTORY / filename)
    subprocess.run(
        [sys.executable, PROJECT_ROOT / "scripts/fetch_test_models.py", models_directory],
        env=cli.environment | {"FACESTREAM_MODEL_COPIES": str(copies_directory)},
        check=True,
        timeout=TIMEOUT_S,
    )
    assert {path.name for path in models_directory.iterdir()} == ALL_FILENAMES
