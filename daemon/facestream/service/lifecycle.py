"""Stop and reload signals, and readiness and watchdog notifications, for one service process."""

import hashlib
import logging
import os
import re
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from facestream.core.errors import FacestreamError
from facestream.service.health_files import touch_health_file
from facestream.settings.models import Settings

logger = logging.getLogger(__name__)

WATCHDOG_INTERVAL_S = 1.0
# systemd discards a longer message entirely, and the status shares its message with the watchdog ping.
MAX_NOTIFICATION_BYTES = 4096
# A hub has at most one capture process that `facestream run` supervises, whatever its configuration file.
SUPERVISED_INSTANCE_ID = "run"
RESTART_REQUIRED_SETTINGS = (
    "state",
    "models",
    "runtime",
    "profile",
    "embedder",
    "eigenspace",
    "device",
    "http",
    "tls",
    "reverse_proxies",
    "events",
    "replay",
    "hub",
)


def compute_instance_id(config_path: Path | None) -> str:
    """Return a hash of this machine's id, its host name and `config_path`."""
    machine_id = b""
    with suppress(OSError):
        machine_id = Path("/etc/machine-id").read_bytes()
    identity = machine_id, socket.gethostname(), config_path and str(config_path.absolute())
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def notify_systemd(message: str) -> None:
    """Send `message` as sd_notify does. Do nothing if `NOTIFY_SOCKET` is not set."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket, suppress(OSError):
            # Block briefly: systemd's queue can be full at boot, and a lost READY=1 fails the unit.
            notify_socket.settimeout(WATCHDOG_INTERVAL_S)
            notify_socket.connect(re.sub("^@", "\0", address))
            notify_socket.send(message.encode()[:MAX_NOTIFICATION_BYTES].decode(errors="ignore").encode())


class ProcessLifecycle:
    """Sends sd_notify messages through `notify`, either to systemd or to the supervisor of `run`.

    SIGTERM and SIGINT set `is_stop_requested`; SIGHUP sets `is_reload_requested`.
    """

    def __init__(
        self,
        load_settings: Callable[[], Settings],
        notify: Callable[[str], None] = notify_systemd,
        *,
        validate_reloaded_settings: Callable[[Settings], None] = lambda _: None,
        instance_id: str = SUPERVISED_INSTANCE_ID,
    ) -> None:
        """`instance_id` identifies this process to the hub, and is the same after a restart."""
        self._load_settings, self._notify = load_settings, notify
        self._validate_reloaded_settings, self.instance_id = validate_reloaded_settings, instance_id
        self._last_watchdog_time = 0.0
        self._status_suffix = ""
        self.settings = load_settings()
        self.is_stop_requested = False
        self.is_reload_requested = False
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: setattr(self, "is_stop_requested", True))
        signal.signal(signal.SIGHUP, lambda *_: setattr(self, "is_reload_requested", True))

    def override_settings(self, **values: object) -> None:
        """Apply `values` to `settings`, now and after every reload."""
        load_settings = self._load_settings
        self._load_settings = lambda: load_settings().model_copy(update=values)
        self.settings = self.settings.model_copy(update=values)

    def notify_ready(self) -> None:
        self._notify("READY=1")

    def notify_watchdog(self, get_status: Callable[[], str] | None = None) -> None:
        """Ping the watchdog at most once per `WATCHDOG_INTERVAL_S`.

        Call this from the main loop, so that the pings stop when the loop makes no progress.
        """
        if (now := time.monotonic()) - self._last_watchdog_time >= WATCHDOG_INTERVAL_S:
            self._last_watchdog_time = now
            status_line = f"\nSTATUS={get_status()}{self._status_suffix}" if get_status else ""
            self._notify(f"WATCHDOG=1{status_line}")
            touch_health_file("watchdog")

    def reload_if_requested(self) -> bool:
        """Handle a pending reload, and return True if it replaced `settings`. An invalid file does not."""
        if not self.is_reload_requested:
            return False
        self.is_reload_requested = False
        self._notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            new_settings = self._load_settings()
            self._validate_reloaded_settings(new_settings)
        except FacestreamError as error:
            logger.error("not reloaded, so the previous configuration stays in effect: %s", error)
            self._status_suffix = f"; not reloaded: {' '.join(str(error).split())}"
            return False
        finally:
            self.notify_ready()
        self._status_suffix = ""
        retained_values = {
            name: getattr(self.settings, name)
            for name in RESTART_REQUIRED_SETTINGS
            if getattr(self.settings, name) != getattr(new_settings, name)
        }
        if retained_values:
            logger.warning("a change of %s takes effect at the next restart", ", ".join(retained_values))
        self.settings = new_settings.model_copy(update=retained_values)
        return True
