"""A background `facestream` process: its logs, child processes and HTTP endpoints."""

import os
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress

import psutil

from tests.support.system import TIMEOUT_S, wait_until


class BackgroundProcess(subprocess.Popen):
    def __init__(self, command, environment, log_stem):
        self._stdout_path, self._stderr_path = log_stem.with_suffix(".out"), log_stem.with_suffix(".err")
        self._known_children = set()
        with self._stdout_path.open("w") as stdout, self._stderr_path.open("w") as stderr:
            super().__init__(command, env=environment, stdout=stdout, stderr=stderr, start_new_session=True)

    def read_stdout(self):
        return self._stdout_path.read_text()

    def read_log(self):
        return self._stderr_path.read_text()

    def wait_for_log(self, text, count=1):
        """Wait until stderr contains `text` at least `count` times."""
        wait_until(lambda: self.read_log().count(text) >= count or self.poll() is not None, self.read_log)
        assert self.read_log().count(text) >= count, self.read_log()

    def list_children(self, role=None):
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.pid).children(recursive=True)
            self._known_children.update(children)
            return [child for child in children if role is None or child.cmdline()[-1:] == [role]]
        return []

    def list_running_children(self):
        """Return the processes that `list_children` has ever found and that are still running."""
        return [child for child in self._known_children if _is_running(child)]

    def send_interrupt(self):
        """Send SIGINT to the process group, as a terminal does on Ctrl-C, and return the exit code."""
        self.list_children()
        os.killpg(self.pid, signal.SIGINT)
        return self.wait(TIMEOUT_S)

    def kill_process_tree(self):
        if self.poll() is None:
            self.list_children()
            self.kill()
            self.wait()
        for child in self.list_running_children():
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def get_metric(self, series):
        """Return the value of `series`, given without the `facestream_` prefix, or 0 if it is absent."""
        samples = (line.rpartition(" ") for line in self.fetch_path("/metrics")[1].splitlines())
        return next((float(value) for name, _, value in samples if name == f"facestream_{series}"), 0)

    def fetch_path(self, path):
        """Return the status code and body of a GET request for `path`."""
        try:
            with urllib.request.urlopen(self.url + path, timeout=TIMEOUT_S) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()


def _is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
