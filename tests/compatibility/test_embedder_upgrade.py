"""Upgrading a released gallery to the default embedder, with and without access to the new files."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from facestream.media.image import encode_jpeg
from facestream.recognition.model_file import load_model
from facestream.settings.embedder import DEFAULT_EMBEDDER_NAME
from facestream.vision.portrait import MARGIN_PX, Portrait, locate_portrait_subject
from tests.compatibility.snapshots.stored_state import (
    PROBE_DIRECTORY,
    RETENTION_DAYS,
    count_templates,
    install_golden_state,
    query_database,
)
from tests.support.command import CommandRunner
from tests.support.events import list_names
from tests.support.model_server import link_embedder_files, read_model_chunks, run_model_server

PROBE_PATH = PROBE_DIRECTORY / "enrolled.jpg"
GOLDEN_PHOTO_COUNT = 10
FALLBACK_WARNING = "using the embedder sface,"
LIVENESS_WARNING = "copy MiniFASNetV2.onnx, MiniFASNetV1SE.onnx into"


@pytest.fixture
def released_cli(cli):
    install_golden_state(cli)
    cli.write_config(retention_days=RETENTION_DAYS)
    return cli


@pytest.fixture
def model_server(released_cli):
    """The mirror of `released_cli`, which has only the released networks. It refuses every request."""
    models_directory = link_embedder_files(released_cli.directory / "models", "sface")
    with run_model_server() as server:
        server.read_chunks = lambda _: None
        released_cli.environment.pop("HF_HUB_OFFLINE", None)
        released_cli.environment |= {
            "FACESTREAM_MODELS": str(models_directory),
            "FACESTREAM_MODEL_MIRROR": server.url,
        }
        yield server


def count_default_templates(cli):
    return dict(count_templates(cli)).get(load_model("neural").id, 0)


def read_portrait(cli, photo_id):
    statement = f"SELECT portrait FROM photos WHERE id = {photo_id}"
    return Portrait.from_bytes(query_database(cli.state_directory / "gallery.db", statement)[0][0])


def replace_portrait(cli, photo_id, encoded_portrait):
    with closing(sqlite3.connect(cli.state_directory / "gallery.db")) as connection, connection:
        connection.execute("UPDATE photos SET portrait = ? WHERE id = ?", (encoded_portrait, photo_id))


def test_every_portrait_gets_a_template_even_if_the_detector_finds_no_face(released_cli, profile):
    # Photos 1 and 2 are all those of the probe's person. Their faces move out of the detector's window.
    for photo_id, gain in ((1, 1), (2, 1), (5, 0)):
        portrait = read_portrait(released_cli, photo_id)
        pixels = np.roll(portrait.decode_image().planes[0], (MARGIN_PX, MARGIN_PX), (0, 1)) * gain
        portrait = Portrait(encode_jpeg(pixels, 95), (np.array(portrait.landmarks) + MARGIN_PX).tolist())
        assert locate_portrait_subject(portrait.decode_image(), profile.detector) is None
        replace_portrait(released_cli, photo_id, portrait.to_bytes())
    assert list_names(released_cli.identify_files(PROBE_PATH)) == ["Zoë Example"]
    assert count_default_templates(released_cli) == GOLDEN_PHOTO_COUNT


def test_damaged_portrait_does_not_prevent_the_upgrade(released_cli):
    replace_portrait(released_cli, 5, b"damaged")
    result = released_cli("identify", PROBE_PATH)
    assert "photo 5 is not used" in result.stderr
    assert "Zoë Example" in result.stdout
    assert count_default_templates(released_cli) == GOLDEN_PHOTO_COUNT - 1


def test_min_score_is_raised_once_and_only_for_a_new_embedder(released_cli):
    def identify_and_list_min_scores(*options):
        released_cli.identify_files(*options, PROBE_PATH)
        return sorted(person["least_score"] for person in released_cli.list_people())

    query_database(
        released_cli.state_directory / "gallery.db", "UPDATE people SET least_score = 0.5 WHERE id = 'p3'"
    )
    assert identify_and_list_min_scores("--embedder", "sface") == [0, 0, 0.5, 0.95]
    expected = [round(math.tanh(math.atanh(score) + 0.15), 3) if score else 0 for score in (0, 0, 0.5, 0.95)]
    assert identify_and_list_min_scores() == expected
    query_database(released_cli.state_directory / "gallery.db", "DELETE FROM coordinates WHERE photo = 5")
    assert identify_and_list_min_scores() == expected


def test_offline_site_keeps_its_embedder_and_upgrades_when_doctor_succeeds(released_cli, model_server):
    for _ in range(2):
        result = released_cli("identify", PROBE_PATH)
        assert "Zoë Example" in result.stdout
        assert FALLBACK_WARNING in result.stderr
        assert LIVENESS_WARNING in result.stderr
    assert len(model_server.requests) == 1
    assert count_default_templates(released_cli) == 0
    warnings = [line for line in released_cli("doctor").stdout.splitlines() if line.startswith("warn")]
    assert all(any(text in line for line in warnings) for text in (FALLBACK_WARNING, LIVENESS_WARNING))

    model_server.read_chunks = read_model_chunks
    released_cli("doctor")
    assert "warning" not in released_cli("identify", PROBE_PATH).stderr
    assert count_default_templates(released_cli) == GOLDEN_PHOTO_COUNT


@pytest.mark.usefixtures("model_server")
def test_missing_liveness_networks_alone_keep_the_default_embedder(released_cli):
    link_embedder_files(released_cli.directory / "models", DEFAULT_EMBEDDER_NAME)
    result = released_cli("identify", PROBE_PATH)
    assert "Zoë Example" in result.stdout
    assert LIVENESS_WARNING in result.stderr
    assert FALLBACK_WARNING not in result.stderr


@pytest.mark.usefixtures("model_server")
def test_explicit_embedder_has_no_fallback(released_cli):
    result = released_cli("identify", "--embedder", DEFAULT_EMBEDDER_NAME, PROBE_PATH, expected_exit_code=2)
    assert "cannot download yunet_n_dynamic.onnx" in result.stderr


@pytest.mark.usefixtures("model_server")
def test_all_processes_keep_the_fallback_until_the_service_restarts(released_cli):
    collector, service = released_cli.collect_events(), released_cli.start_service()
    service.wait_for_log(FALLBACK_WARNING)
    link_embedder_files(released_cli.directory / "models", DEFAULT_EMBEDDER_NAME)
    assert "restart the service to upgrade" in released_cli("identify", PROBE_PATH).stderr

    for child in service.list_children("worker") + service.list_children("hub"):
        child.kill()
    service.wait_for_log("starting another", count=2)
    collector.events.clear()
    collector.wait_for_events("stats", workers=1)
    assert "rejected" not in service.read_log()
    assert count_default_templates(released_cli) == 0
    service.send_interrupt()

    assert FALLBACK_WARNING not in released_cli.start_service().read_log()
    assert count_default_templates(released_cli) == GOLDEN_PHOTO_COUNT
    assert list_names(released_cli.identify_files(PROBE_PATH)) == ["Zoë Example"]


@pytest.mark.usefixtures("model_server")
def test_worker_with_the_new_files_adopts_the_fallback_of_its_hub(released_cli):
    endpoint = f"ipc://{released_cli.directory}/hub.sock"
    collector = released_cli.collect_events()
    released_cli.start_process("hub", "--hub", endpoint).wait_for_log(FALLBACK_WARNING)
    (released_cli.directory / "host").mkdir()
    with CommandRunner(released_cli.directory / "host") as host:
        worker = host.start_process("worker", "--hub", endpoint)
        worker.wait_for_log("switching to the embedder sface")
        collector.wait_for_events("stats", workers=1)
