"""The commands, settings, volumes and probes of the Kubernetes manifests, with a namespace for each pod."""

import json
import shutil
import signal
import ssl

import httpx2
import pytest
import yaml

from tests.deploy.manifests import create_kustomization, render_resources
from tests.deploy.models_archive import write_models_archive
from tests.deploy.pods import Cluster
from tests.deploy.sandbox import bind_mount
from tests.service.assertions import assert_consecutive_seqs, assert_tracks_balanced
from tests.support.events import list_names
from tests.support.faces import ENROLLED_SUBJECTS, create_people_directory
from tests.support.network import VirtualNetwork
from tests.support.system import TIMEOUT_S, wait_until

CAMERA_NAMES = ("door", "gate")
GATEWAY_HOST = "gateway.facestream.svc"
LIVENESS_FILENAME = "MiniFASNetV2.onnx"


@pytest.fixture
def cluster(cli, directory, clip):
    """A cluster without pods. Each capture shard has one camera, and each pod sees /input."""
    input_directory = create_people_directory(
        directory / "input/people", {"Ada": ENROLLED_SUBJECTS["Ada"]}
    ).parent
    shutil.copy(clip, input_directory / "clip.mp4")
    write_models_archive(input_directory)
    for path in (input_directory, *input_directory.rglob("*")):
        path.chmod(0o755)
    kustomization_directory = create_kustomization(directory)
    for index, name in enumerate(CAMERA_NAMES):
        cameras = {name: {"source": "/input/clip.mp4", "loop": True, "liveness": False}}
        (kustomization_directory / f"config/capture-{index}.yaml").write_text(
            yaml.safe_dump({"cameras": cameras})
        )
    with VirtualNetwork() as network:
        cluster = Cluster(render_resources(kustomization_directory), network, directory)
        cluster.extra_mounts["/input"] = bind_mount(input_directory, is_read_only=True)
        yield cluster


def request_gateway(cluster, hub, method, path, **options):
    """Send a request that verifies the generated certificate against the Service's name."""
    port = cluster.resources["Service", "gateway"]["spec"]["ports"][0]["port"]
    context = ssl.create_default_context(cafile=hub.get_volume_directory("state") / "tls/certificate.pem")
    with (
        cluster.network.enter_host(hub.address),
        httpx2.Client(
            verify=context, headers={"Host": GATEWAY_HOST}, trust_env=False, timeout=TIMEOUT_S
        ) as client,
    ):
        url = f"https://{hub.address}:{port}{path}"
        return client.request(method, url, extensions={"sni_hostname": GATEWAY_HOST}, **options)


def fetch_metrics(cluster, hub):
    """Return the samples of /metrics by series."""
    response = request_gateway(cluster, hub, "GET", "/metrics")
    lines = [line for line in response.text.splitlines() if response.is_success and line[0] != "#"]
    return {series: float(value) for series, _, value in (line.rpartition(" ") for line in lines)}


def test_pods_recognize_while_workers_are_added_killed_and_removed(cluster, cli):
    hub = cluster.create_pod("hub", "hub-0")
    models_directory = hub.get_volume_directory("state", "models")
    hub.start_container("model-mirror")
    tar_arguments = "--extract", "--strip-components=1", "--directory=models", "--file=/input/models.tar"
    assert hub.sandboxes["model-mirror"].run_command("tar", *tar_arguments).stderr == ""
    collector = cli.collect_events(f"ipc://{hub.get_volume_directory('sockets')}/events.sock")
    hub.start_containers()

    def run_hub_command(*arguments):
        result = hub.sandboxes["hub"].run_command("facestream", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def wait_for_recognition(worker_count):
        """Wait until the hub has `worker_count` workers, and then until each camera names Ada again."""
        start_index = collector.get_next_index()
        collector.wait_for_events("stats", start_index=start_index, workers=worker_count)
        start_index = collector.get_next_index()
        for camera in CAMERA_NAMES:
            collector.wait_for_events("identified", start_index=start_index, camera=camera, name="Ada")

    run_hub_command("enroll", "/input/people")
    captures = [cluster.create_pod("capture", f"capture-{index}").start_containers() for index in range(2)]

    # The hub's pod tries to open a camera from the dashboard, whose port is closed.
    authorization = {"Authorization": f"Bearer {run_hub_command('token').strip()}"}
    camera_settings = {"source": f"rtsp://{hub.address}/closed"}
    path = "/api/camera-settings/lobby"
    assert request_gateway(cluster, hub, "PUT", path, headers=authorization, json=camera_settings).is_success
    collector.wait_for_events("camera", camera="lobby", status="offline")

    # Without a worker, the autoscaler's metric exceeds 0.
    external_metric, _ = cluster.resources["HorizontalPodAutoscaler", "worker"]["spec"]["metrics"]
    wait_until(lambda: fetch_metrics(cluster, hub).get(external_metric["external"]["metric"]["name"]))

    # A worker does not start while the hub's pod lacks a network, even one that is otherwise optional.
    first_worker = cluster.create_pod("worker", "worker-a")
    (models_directory / LIVENESS_FILENAME).rename(models_directory / "absent")
    download_process = first_worker.start_container("download-models")
    assert download_process.wait(TIMEOUT_S) == 2
    assert f"cannot download {LIVENESS_FILENAME} from hub:8746 (HTTP 404)" in download_process.read_log()
    (models_directory / "absent").rename(models_directory / LIVENESS_FILENAME)

    # Replicas share one key, and each is a separate worker.
    first_worker.start_containers()
    second_worker = cluster.create_pod("worker", "worker-b").start_containers()
    wait_for_recognition(2)
    peers = [*captures, first_worker, second_worker]
    containers = [(hub, name) for name in ("hub", "gateway", "capture")]
    containers += [(pod, "facestream") for pod in peers]
    for pod, container_name in containers:
        for _ in range(2):  # The first probe deletes the file, so the second needs a new one.
            pod.wait_for_probe(container_name, "livenessProbe")

    first_worker.stop_container("facestream", signal.SIGKILL)
    wait_for_recognition(1)

    # A frozen worker fails its liveness probe, and a restarted one replaces it.
    second_worker.sandboxes["facestream"].send_signal(signal.SIGSTOP)
    collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=0)
    wait_until(lambda: not second_worker.run_probe("facestream", "livenessProbe"))
    first_worker.start_container("facestream")
    second_worker.sandboxes["facestream"].send_signal(signal.SIGCONT)
    collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=2)
    assert second_worker.stop_container("facestream") == 0

    # Peers are not ready while the hub is stopped, and rejoin its successor.
    peers.remove(second_worker)
    assert hub.stop_container("hub") == 0
    for pod in peers:
        wait_until(lambda pod=pod: not pod.run_probe("facestream", "readinessProbe"))
    hub.start_container("hub")
    for pod in peers:
        pod.wait_for_probe("facestream", "readinessProbe")
    wait_for_recognition(1)

    for pod in peers:
        assert pod.stop_container("facestream") == 0
    run_hub_command("backup", "/tmp/faces.age")
    for container_name in ("capture", "hub"):
        assert hub.stop_container(container_name) == 0
    result = hub.sandboxes["gateway"].run_command("facestream", "history", "--json")
    history = [json.loads(line) for line in result.stdout.splitlines()]
    for container_name in ("gateway", "model-mirror"):
        assert hub.stop_container(container_name) == 0
    assert_consecutive_seqs(history)
    assert_tracks_balanced(history)
    assert "Ada" in list_names(history)
    assert not [path.name for path in cli.directory.glob("*/*.err") if "Traceback" in path.read_text()]

    maintenance = cluster.create_pod("maintenance", "maintenance-0")
    maintenance.attach_volume("state", hub.get_volume_directory("state"))
    maintenance.attach_volume("tmp", hub.get_volume_directory("hub-tmp"))
    sandbox = maintenance.start_containers().sandboxes["maintenance"]
    result = sandbox.run_command("facestream", "restore", "--yes", "/tmp/faces.age")
    assert "restored 1 person" in result.stdout, result.stderr
