"""Running the `facestream` command as a subprocess, with an isolated state and home directory."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.events import EventCollector
from tests.support.process import BackgroundProcess
from tests.support.system import PROJECT_ROOT, TIMEOUT_S, find_free_port

MODELS_DIRECTORY = Path(os.environ.get("FACESTREAM_MODELS", PROJECT_ROOT / ".cache/models")).absolute()


class CommandRunner(ExitStack):
    """Call an instance to run a command to completion. Exiting the context stops all that it started."""

    checks_liveness = True
    """If False, liveness is off for videos, and for each camera that does not set it."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory
        self.state_directory = directory / "state"
        self.config_path = directory / "site.yaml"
        self.config_path.write_text("")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FACESTREAM_")}
        self.environment = inherited | {
            "FACESTREAM_STATE": str(self.state_directory),
            "FACESTREAM_MODELS": str(MODELS_DIRECTORY),
            "FACESTREAM_CONFIG": str(self.config_path),
            # No test downloads from the internet. Connections to this port are refused.
            "FACESTREAM_MODEL_MIRROR": f"http://127.0.0.1:{find_free_port()}",
            "HOME": str(directory),
        }
        if not self.checks_liveness:
            self.environment["FACESTREAM_NO_LIVENESS"] = "1"
        self.command_prefix = []
        """Arguments that precede each command, such as `ip netns exec`."""
        self._process_count = 0

    def __call__(self, *arguments, expected_exit_code=0, **options):
        result = subprocess.run(
            self.build_command(arguments),
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=3 * TIMEOUT_S,
            **options,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == expected_exit_code, result.stderr
        return result

    def build_command(self, arguments):
        return [*map(str, self.command_prefix), sys.executable, "-m", "facestream", *map(str, arguments)]

    def write_config(self, **settings):
        if not self.checks_liveness and "cameras" in settings:
            settings["cameras"] = {
                name: {"liveness": False} | (camera if isinstance(camera, dict) else {"source": camera})
                for name, camera in settings["cameras"].items()
            }
        self.config_path.write_text(yaml.safe_dump(settings, allow_unicode=True))

    def read_history(self, *arguments):
        return parse_json_lines(self("history", "--json", *arguments).stdout)

    def list_people(self):
        return json.loads(self("people", "list", "--json").stdout)

    def identify_files(self, *arguments, **options):
        return parse_json_lines(self("identify", "--json", *arguments, **options).stdout)

    def start_process(self, *arguments):
        """Start a command in the background."""
        self._process_count += 1
        log_stem = self.directory / f"{arguments[0]}-{self._process_count}"
        process = BackgroundProcess(self.build_command(arguments), self.environment, log_stem)
        self.callback(process.kill_process_tree)
        return process

    def start_service(self, *arguments):
        """Start `facestream run`, and return its process once the gateway and the workers are ready."""
        port = find_free_port()
        service = self.start_process("run", "--http", f"127.0.0.1:{port}", *arguments)
        service.url = f"http://127.0.0.1:{port}"
        service.wait_for_log("events:")
        return service

    def collect_events(self, endpoint=None, topic=""):
        """Return an `EventCollector`, which may be created before the service starts."""
        collector = EventCollector(endpoint or f"ipc://{self.state_directory}/run/events.sock", topic)
        self.callback(collector.close)
        return collector


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
