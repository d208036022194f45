"""The cameras that the hub reports while their capture process is absent, and their retirement."""

import time

import pytest

from facestream.events import CameraChanged
from facestream.recognition.model_file import load_model
from facestream.service.hub.camera_sync import SYNC_INTERVAL_S, KnownCameraSync
from facestream.service.hub.cameras import CAPTURE_JOIN_TIMEOUT_S, CameraRegistry
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.peers import Peer
from facestream.service.transport.protocol import CameraState, Heartbeat
from facestream.settings.stored_camera import StoredCamera
from facestream.storage.known_cameras import KnownCameraStore
from facestream.storage.site import SiteStore
from tests.support.system import wait_until

OFFLINE_SERIES = 'facestream_camera_online{{camera="{}"}} 0.0'


class SimulatedHub:
    """A camera registry with its synchronization, on a simulated clock."""

    def __init__(self, directory):
        self.registry = CameraRegistry({}, load_model("classic", None).impostor_distribution, {}, Metrics())
        self._sync, self._now = KnownCameraSync(KnownCameraStore(directory), self.registry), time.monotonic()
        self.advance_time()

    def advance_time(self, duration_s=2 * SYNC_INTERVAL_S):
        self._now += duration_s
        self._sync.synchronize_if_due(self._now)
        self.registry.advance_time(self._now)

    def connect_capture(self, instance_id, *camera_names):
        peer = Peer(b"", "capture", self._now, self._now)
        states = dict.fromkeys(camera_names, CameraState(True))
        self.registry.handle_heartbeat(
            peer, Heartbeat("capture", "", 0, states, instance_id=instance_id), self._now
        )
        self.advance_time()
        return peer

    def get_online_states(self):
        return {name: stats.online for name, stats in self.registry.compute_stats(self._now, 1).items()}


def test_list_includes_a_stored_camera_that_no_hub_has_seen(cli):
    with SiteStore(cli.state_directory) as site_store:
        site_store.save_camera("door", StoredCamera(source="rtsp://127.0.0.1/door"))
    assert cli("cameras", "list").stdout == "door\n"


def test_camera_is_offline_after_a_hub_restart_until_it_is_retired(cli):
    cli.write_config(profile="classic", cameras={"door": "/dev/video77", "yard": "/dev/video78"})
    collector = cli.collect_events()
    hub, capture = cli.start_process("hub"), cli.start_process("capture")
    collector.wait_for_events("camera", 2)
    for process in (capture, hub):
        process.kill_process_tree()

    cli.write_config(profile="classic")
    service = cli.start_service()

    def list_online_series():
        lines = service.fetch_path("/metrics")[1].splitlines()
        return {line for line in lines if line.startswith("facestream_camera_online")}

    def wait_for_cameras(*names):
        wait_until(lambda: list_online_series() == {OFFLINE_SERIES.format(name) for name in names})

    assert list_online_series() == {OFFLINE_SERIES.format(name) for name in ("door", "yard")}
    assert cli("cameras", "list").stdout == "door\nyard\n"
    assert "(known: door, yard)" in cli("cameras", "retire", "Door", expected_exit_code=1).stderr

    cli.write_config(profile="classic", cameras={"door": "/dev/video77"})
    capture = cli.start_process("capture")
    wait_for_cameras("door")
    capture.kill_process_tree()
    service.wait_for_log("a capture process timed out")
    cli("cameras", "retire", "door")
    wait_for_cameras()


@pytest.mark.parametrize(
    ("instance_id", "expected_states"),
    [
        ("attic", {"door": True}),
        ("garage", {"door": True, "yard": False}),
        ("", {"door": True, "yard": False}),
    ],
)
def test_only_its_own_capture_process_removes_a_camera(directory, instance_id, expected_states):
    SimulatedHub(directory).connect_capture("attic", "door", "yard")
    hub = SimulatedHub(directory)
    hub.connect_capture(instance_id, "door")
    assert hub.get_online_states() == expected_states
    assert SimulatedHub(directory).get_online_states() == dict.fromkeys(expected_states, False)


def test_absent_camera_emits_one_offline_event_after_the_join_timeout(directory):
    SimulatedHub(directory).connect_capture("attic", "door")
    hub = SimulatedHub(directory)
    assert list(hub.registry.drain_output()) == []
    for _ in range(2):
        hub.advance_time(CAPTURE_JOIN_TIMEOUT_S + 1)
    ((_, event),) = hub.registry.drain_output()
    assert isinstance(event, CameraChanged)
    assert (event.status, event.reason) == ("offline", "its capture process has not connected")


def test_retiring_a_connected_camera_does_not_suppress_its_later_outage(directory):
    hub = SimulatedHub(directory)
    peer = hub.connect_capture("attic", "door")
    KnownCameraStore(directory).update_cameras({}, ["door"])
    hub.advance_time()
    hub.registry.remove_peer(peer)
    hub.advance_time()
    assert hub.get_online_states() == SimulatedHub(directory).get_online_states() == {"door": False}


def test_corrupt_file_is_logged_once_and_rebuilt_after_its_deletion(directory, caplog):
    (directory / "cameras.json").write_text("[")
    hub = SimulatedHub(directory)
    hub.connect_capture("attic", "door")
    assert caplog.text.count("cameras.json is corrupt") == 1
    (directory / "cameras.json").unlink()
    hub.advance_time()
    assert KnownCameraStore(directory).read_cameras() == {"door": "attic"}
