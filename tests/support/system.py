"""Polling with a timeout, TCP ports, files and external programs."""

import os
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).parents[2]
# Only a failing test reaches this timeout, so it allows for a heavily loaded machine.
TIMEOUT_S = 60


def wait_until(condition, description="the condition"):
    """Poll `condition` and return its first truthy value. `description` is a string or returns one."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"timed out waiting for {description() if callable(description) else description}"
        )
        time.sleep(0.05)
    return value


def find_free_port():
    """Return a port in TIME_WAIT: a server can bind it, but the kernel assigns it to no parallel test."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return server.getsockname()[1]


def is_port_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def read_directory_bytes(directory):
    """Return the concatenated contents of all files under `directory`."""
    contents = []
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):  # A database's last connection deletes its write-ahead log.
            contents += [path.read_bytes()] if path.is_file() else []
    return b"".join(contents)


def require_program(name):
    """Return the path of the executable `name`, or skip the test."""
    path = shutil.which(name, path=f"{PROJECT_ROOT / '.cache/tools/bin'}:{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def require_root():
    if os.geteuid():
        pytest.skip("namespaces and mounts require root")
