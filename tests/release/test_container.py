"""The image, built from deploy/Containerfile and run with the settings of compose.yaml, without internet.

The base image and the wheels are kept in the directory IMAGE_CACHE (default: .cache/image).
"""

import json
import os
import re
import shutil
import signal
import ssl
from importlib import metadata

import httpx2
import pytest
from packaging.utils import canonicalize_name

from facestream.inference.manifest import MANIFEST
from tests.deploy.manifests import render_compose_service
from tests.deploy.models_archive import write_models_archive
from tests.deploy.sandbox import Sandbox, bind_mount, tmpfs_mount
from tests.release.image import build_image
from tests.service.assertions import assert_consecutive_seqs, assert_tracks_balanced
from tests.support.cameras import decode_clip, encode_clip
from tests.support.events import list_names
from tests.support.faces import ENROLLED_SUBJECTS, create_people_directory
from tests.support.network import VirtualNetwork
from tests.support.rtsp import RtspServer
from tests.support.system import PROJECT_ROOT, TIMEOUT_S, wait_until


@pytest.fixture(scope="module")
def image():
    with build_image() as image:
        yield image


class ComposeProject:
    """Starts containers of the service in compose.yaml. They share its volumes, /input and a network."""

    def __init__(self, image, network, directory):
        self._image, self._network, self._directory = image, network, directory
        self.service, self._container_count = render_compose_service(), 0
        self.address, self._network_prefix = network.add_host()
        self.state_directory, self.config_directory, self.input_directory = (
            directory / name for name in ("state", "config", "input")
        )
        for path in (self.state_directory, self.config_directory, self.input_directory):
            path.mkdir(0o755)
        self._mounts = {"/input": bind_mount(self.input_directory, is_read_only=True)}
        host_paths = {
            "/etc/facestream": self.config_directory,
            "/etc/localtime": "/usr/share/zoneinfo/Asia/Tokyo",
        }
        for volume in self.service["volumes"]:
            source = host_paths.get(volume["target"])
            if volume["type"] == "volume":  # A new volume takes the owner and mode of its target.
                source, status = self.state_directory, (image.root_directory / volume["target"][1:]).stat()
                os.chown(source, status.st_uid, status.st_gid)
                source.chmod(status.st_mode)
            self._mounts[volume["target"]] = bind_mount(source, is_read_only=volume.get("read_only", False))
        for entry in self.service["tmpfs"]:
            target, options = entry.split(":")
            self._mounts[target] = tmpfs_mount(f"noexec,{options}")

    def start_container(self, *arguments, entrypoint=None):
        config = self._image.config
        self._container_count += 1
        hostname = f"container{self._container_count}"
        environment = dict(entry.split("=", 1) for entry in config["Env"]) | {"HOME": config["WorkingDir"]}
        container = Sandbox(
            self._image.root_directory,
            self._mounts,
            environment,
            config["User"],
            hostname,
            self._network_prefix,
            config["WorkingDir"],
        )
        command = [*(entrypoint or config["Entrypoint"]), *(arguments or config["Cmd"])]
        self._network.callback(container.start_process(command, self._directory / hostname).kill_process_tree)
        return container

    def run_container(self, *arguments, expected_exit_code=0, **options):
        """Like `docker compose run`. Return the finished process."""
        process = self.start_container(*arguments, **options).process
        assert process.wait(3 * TIMEOUT_S) == expected_exit_code, process.read_log()
        return process

    def run_health_check(self, container):
        return container.run_command(*self.service["healthcheck"]["test"][1:])

    def start_service(self):
        container = self.start_container()
        container.process.wait_for_log("events:")
        wait_until(lambda: self.run_health_check(container).returncode == 0, container.process.read_log)
        return container


@pytest.fixture
def project(image, cli, directory):
    with VirtualNetwork() as network:
        project = ComposeProject(image, network, directory)
        with network.enter_host(project.address):
            yield project


def stop_service(container):
    container.send_signal(signal.SIGTERM)
    assert container.process.wait(TIMEOUT_S) == 0
    assert "Traceback" not in container.process.read_log()


def test_image_has_no_network_file_and_no_source(image):
    entries = *MANIFEST.networks.values(), *MANIFEST.embedders.values()
    filenames = {file.filename for entry in entries for file in entry.files} | {"constraints.txt"}
    assert not [path for path in image.root_directory.rglob("*") if path.name in filenames]


def test_every_installed_version_is_pinned(image):
    pinned_versions = dict(
        re.findall(r"(?m)^([\w-]+)==(\S+)", (PROJECT_ROOT / "constraints.txt").read_text())
    )
    (package_directory,) = {
        path.resolve() for path in image.root_directory.glob("usr/local/lib/*/site-packages")
    }
    distributions = metadata.distributions(path=[str(package_directory)])
    versions = {canonicalize_name(item.name): item.version for item in distributions}
    assert {name for name, _ in versions.items() - pinned_versions.items()} == {"facestream", "pip"}


def test_service_names_a_face_on_a_stream_and_stops_cleanly(project, directory, clip):
    assert "cannot download" in project.run_container(expected_exit_code=2).read_log()
    write_models_archive(project.input_directory)
    project.run_container("--extract", "--file", "/input/models.tar", entrypoint=["tar"])
    project.run_container("models", "download")
    people_directory = create_people_directory(directory / "people", ENROLLED_SUBJECTS)
    shutil.copytree(people_directory, project.input_directory / "people")
    project.run_container("enroll", "/input/people")

    # Without a configuration file, it serves HTTPS, and takes a camera from the dashboard's API.
    container = project.start_service()
    assert container.run_command("id", "-un").stdout == "facestream\n"
    assert "Read-only file system" in container.run_command("touch", "/var/tmp/file").stderr
    assert container.run_command("date", "+%Z").stdout == "JST\n"
    assert container.run_command("env", "TZ=Etc/UTC", "date", "+%Z").stdout == "UTC\n"
    token = container.run_command("facestream", "token").stdout.strip()
    with (
        RtspServer(directory) as rtsp_server,
        httpx2.Client(
            base_url=f"https://127.0.0.1:{project.service['ports'][0]['target']}",
            verify=ssl.create_default_context(cafile=project.state_directory / "tls/certificate.pem"),
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=TIMEOUT_S,
        ) as client,
    ):
        assert client.get("/").is_success
        rtsp_server.publish_clip(encode_clip(directory / "door.ts", decode_clip(clip)))
        camera = {"source": rtsp_server.get_url(), "liveness": False}
        assert client.put("/api/camera-settings/door", json=camera).is_success
        wait_until(lambda: "Ada" in client.get("/api/history").text, container.process.read_log)
        stop_service(container)
    assert "no gateway is running" in project.run_container("health", expected_exit_code=1).read_log()

    # With one, the sockets move to /run/facestream.
    (project.config_directory / "facestream.yaml").write_text("retention_days: 90\n")
    container = project.start_service()
    container.process.wait_for_log("camera door is offline")
    container.run_command("sh", "-c", "kill -HUP 1")
    container.process.wait_for_log("reloaded the configuration")
    stop_service(container)

    history = [
        json.loads(line) for line in project.run_container("history", "--json").read_stdout().splitlines()
    ]
    assert_consecutive_seqs(history)
    assert_tracks_balanced(history)
    assert "Ada" in list_names(history)


def test_unreadable_configuration_file_stops_the_service(project):
    (project.config_directory / "facestream.yaml").touch(0o600)
    log = project.run_container(expected_exit_code=2).read_log()
    assert "cannot read /etc/facestream/facestream.yaml: Permission denied" in log
