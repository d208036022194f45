"""A real RTSP server (MediaMTX), to which clips are published as cameras."""

import base64
import hashlib
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import yaml

from tests.support.system import PROJECT_ROOT, find_free_port, is_port_listening, require_program, wait_until


class RtspServer(ExitStack):
    def __init__(self, directory):
        super().__init__()
        self._config_path, self._log_path = directory / "mediamtx.yml", directory / "mediamtx.log"
        self.port = find_free_port()
        self.process = None

    def start(self, username="any", password="", certificate=None, udp=False):
        """Start the server. Readers must authenticate with `username` and `password`, if given.

        With `certificate`, a pair of certificate and key paths, the server also listens on `tls_port`. With
        `udp`, it also offers RTP over UDP.
        """
        digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": username, "pass": password and f"sha256:{digest}", "permissions": [{"action": "read"}]},
        ]
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": users,
            # A server that resumes after SIGSTOP must not time out its publishers.
            "readTimeout": "5m",
        }
        settings |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {"paths": {"all_others": None}}
        if certificate:
            self.tls_port = find_free_port()
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
            settings |= dict(zip(["rtspServerCert", "rtspServerKey"], map(str, certificate), strict=True))
        if udp:
            rtp_port = _find_free_udp_port_pair()
            settings |= {"rtpAddress": f"127.0.0.1:{rtp_port}", "rtcpAddress": f"127.0.0.1:{rtp_port + 1}"}
            settings["rtspTransports"].append("udp")
        self._config_path.write_text(yaml.safe_dump(settings))
        with self._log_path.open("w") as log_file:
            command = [require_program("mediamtx"), self._config_path]
            self.process = self._start_process(command, stdout=log_file, cwd=self._config_path.parent)
        wait_until(lambda: is_port_listening(self.port), self._log_path.read_text)

    def get_url(self, path="door"):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def publish_clip(
        self, clip, path="door", *, paused=False, loop=True, reset_timestamps=False, repeat_keyframe=True
    ):
        """Start a process that publishes `clip` at `path`, and return it.

        With `paused`, it repeats the first frame until it reads a line from stdin. With
        `reset_timestamps`, its timestamps jump backward periodically. Without `repeat_keyframe`, the
        loop omits the first frame.
        """
        if self.process is None:
            self.start()
        flags = ["--paused"] * paused + ["--loop"] * loop + ["--reset-timestamps"] * reset_timestamps
        flags += ["--skip-keyframe"] * (not repeat_keyframe)
        log_message = f"is publishing to path '{path}'"
        previous_count = self._count_log_messages(log_message)
        command = [
            sys.executable,
            PROJECT_ROOT / "tests/support/publish.py",
            clip,
            self.get_url(path),
            *flags,
        ]
        publisher = self._start_process(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        wait_until(lambda: self._count_log_messages(log_message) > previous_count, self._log_path.read_text)
        return publisher

    def count_reader_connections(self, path):
        """Return how many times a reader has connected to `path`."""
        return self._count_log_messages(f"is reading from path '{path}'")

    def _count_log_messages(self, message):
        return self._log_path.read_text().count(message)

    def _start_process(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.kill)
        return process


def _find_free_udp_port_pair():
    """Return an even UDP port such that it and the next one are unused."""
    while True:
        with (
            socket.socket(type=socket.SOCK_DGRAM) as rtp_socket,
            socket.socket(type=socket.SOCK_DGRAM) as rtcp_socket,
            suppress(OSError),
        ):
            port = find_free_port() & ~1
            rtp_socket.bind(("127.0.0.1", port))
            rtcp_socket.bind(("127.0.0.1", port + 1))
            return port
