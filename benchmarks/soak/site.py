"""The site of the soak test: its cameras, its webhook receiver and its running service."""

import re
import signal
import sys
from contextlib import ExitStack

import cv2

from facestream.media.demo_data import FRAME_RATE, generate_walk_through_frames, get_sample_photo_path
from tests.gateway.clients import ApiClient
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.backups import generate_age_key
from tests.support.cameras import encode_clip
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, create_people_directory
from tests.support.idle_scenes import create_texture, shrink_frames
from tests.support.invariants import KNOWN_RULE_NAME
from tests.support.live_visits import create_visit_camera
from tests.support.rtsp import RtspServer
from tests.support.system import find_free_port, wait_until

# Everyone in the clip crosses this line inward.
DIRECTION_LINE = {"start": [0.5, 0], "end": [0.5, 1], "inward": "right"}
# Long enough for the camera to sleep between repetitions of the clip.
IDLE_DURATION_S = 6
OUTPUT_NAMES = ["relay", "notification"]
SECRET_KEY_NAME = "backup-key.txt"


class SoakSite(ExitStack):
    """`door` has an RTSP main stream, a substream and a line. `yard` is a file with a live face."""

    def __init__(self, cli):
        super().__init__()
        self.cli, self.rtsp_server = cli, self.enter_context(RtspServer(cli.directory))
        self.publishers, self._reload_count = {}, 0
        self._receiver_port, self.receiver = find_free_port(), None
        self.callback(self.stop_receiver)

    def start(self):
        directory = self.cli.directory
        self.cli("enroll", create_people_directory(directory / "people", ENROLLED_SUBJECTS))
        frames = _generate_door_frames()
        for stream_name, stream_frames in (("main", frames), ("substream", shrink_frames(frames))):
            encode_clip(directory / f"{stream_name}.ts", stream_frames)
        self._file_camera = create_visit_camera(directory / "yard.mp4")
        self._backup_recipient = generate_age_key(directory / SECRET_KEY_NAME)
        self.start_publishers()
        self.start_receiver()
        self._write_config()
        self.collector, self.service = self.cli.collect_events(), self.cli.start_service()
        self.push(self._print_log_on_error)
        self.api = self.enter_context(ApiClient(self.cli, self.service))
        self.wait_for_name("door")

    def start_publishers(self):
        for stream_name in ("main", "substream"):
            self.start_publisher(stream_name)

    def start_publisher(self, stream_name):
        clip_path = self.cli.directory / f"{stream_name}.ts"
        self.publishers[stream_name] = self.rtsp_server.publish_clip(clip_path, stream_name)

    def start_receiver(self):
        """Start a receiver on the same port as the previous one, with the same record of requests."""
        previous_requests = self.receiver.accepted_requests if self.receiver else []
        self.receiver = WebhookReceiver(self._receiver_port)
        self.receiver.accepted_requests[:0] = previous_requests

    def stop_receiver(self):
        if self.receiver:
            self.receiver.close()

    def reload_config(self):
        self._reload_count += 1
        self._write_config()
        self.service.send_signal(signal.SIGHUP)

    def wait_for_name(self, camera_name):
        """Wait for the next `identified` event of `camera_name` with the status `known`."""
        start_index = self.collector.get_next_index()
        self.collector.wait_for_events(
            "identified", start_index=start_index, camera=camera_name, status="known"
        )

    def wait_for_camera_reason(self, pattern):
        """Wait until a new `stats` event shows `door` online, with a reason that matches `pattern`."""
        start_index = self.collector.get_next_index()

        def has_reason():
            stats_events = self.collector.filter_events("stats", start_index)
            state = stats_events[-1]["cameras"].get("door") if stats_events else None
            return state and state["online"] and re.match(pattern, state["reason"])

        wait_until(has_reason, f"the reason {pattern!r}")

    def _print_log_on_error(self, error_type, *_):
        if error_type not in (None, SystemExit):
            print(self.service.read_log()[-5000:], file=sys.stderr)

    def _write_config(self):
        """Alternate the `fps` of `yard`, so that each reload restarts that camera."""
        door_camera = {
            "source": self.rtsp_server.get_url("main"),
            "substream": self.rtsp_server.get_url("substream"),
            "line": DIRECTION_LINE,
            "presence": "line",
            # The clip is a slide show of photos, which the liveness check would reject.
            "liveness": False,
        }
        self.cli.write_config(
            workers=2,
            cameras={"door": door_camera, "yard": self._file_camera | {"fps": 6 + self._reload_count % 2}},
            webhooks={kind: {"url": f"{self.receiver.url}/{kind}", "kind": kind} for kind in OUTPUT_NAMES},
            rules={
                KNOWN_RULE_NAME: {"snapshot": True, "outputs": ["notification"]},
                "door": {"cameras": ["door"], "outputs": OUTPUT_NAMES},
                "strangers": {"status": ["unknown"], "cooldown": "30s", "outputs": ["notification"]},
            },
            # The minimum size, so that retention deletes snapshots throughout the run.
            snapshots={"cameras": ["door"], "max_size": 100_000},
            backup_recipients=[self._backup_recipient],
        )


def _generate_door_frames():
    """Return a walk-through and an idle period, with the texture by which the two streams are matched."""
    subjects = (*ENROLLED_SUBJECTS.values(), IMPOSTOR_SUBJECT)
    frames = list(generate_walk_through_frames([get_sample_photo_path(subject, 10) for subject in subjects]))
    texture = create_texture()
    texture[60:300] = 0
    return [cv2.add(frame, texture) for frame in frames + frames[:1] * IDLE_DURATION_S * FRAME_RATE]
