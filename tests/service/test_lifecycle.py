"""sd_notify messages."""

import socket
import threading
from contextlib import suppress

import pytest

from facestream.service.lifecycle import notify_systemd


@pytest.fixture
def notify_socket(directory, monkeypatch):
    """A fake systemd notification socket, bound at `NOTIFY_SOCKET`."""
    monkeypatch.setenv("NOTIFY_SOCKET", str(directory / "notify"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(str(directory / "notify"))
        receiver.settimeout(5)
        yield receiver


def test_long_status_is_truncated_to_systemd_limit(notify_socket):
    notify_systemd("WATCHDOG=1\nSTATUS=x" + "ë" * 5000)
    message = notify_socket.recv(1 << 16)
    assert len(message) <= 4096
    assert message.decode().startswith("WATCHDOG=1\nSTATUS=xë")


def test_ready_notification_blocks_while_queue_is_full(notify_socket):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        with suppress(BlockingIOError):
            while True:
                sender.sendto(b"filler", socket.MSG_DONTWAIT, notify_socket.getsockname())
        notify_thread = threading.Thread(target=notify_systemd, args=["READY=1"])
        notify_thread.start()
        notify_thread.join(0.05)
        while (message := notify_socket.recv(100)) == b"filler":
            pass
        assert message == b"READY=1"
