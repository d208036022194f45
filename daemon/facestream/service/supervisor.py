"""Running each role as a child process: startup, restart after an exit or a hang, and ordered shutdown."""

import logging
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from facestream.core.backoff import ExponentialBackoff
from facestream.core.errors import FacestreamError
from facestream.service.lifecycle import ProcessLifecycle
from facestream.service.subprocesses import describe_exit_code, start_module_process
from facestream.settings.models import GATEWAY_SECTION_NAMES, Settings

logger = logging.getLogger(__name__)

# A child that sends no notification for this long is killed. The first applies once it has reported READY=1.
WATCHDOG_TIMEOUT_S = 6.0
STARTUP_TIMEOUT_S = 120.0
STOP_TIMEOUT_S = 5.0
INITIAL_RESTART_DELAY_S = 0.25
MAX_RESTART_DELAY_S = 10.0
# A child that ran for longer than this is not in a crash loop, so its restart delay is reset.
MIN_STABLE_UPTIME_S = 20.0
POLL_INTERVAL_S = 0.1

# Only the hub binds the configured endpoints, and each password is sent only to the roles that use it.
_EXCLUSIVE_SETTINGS_BY_ROLE = {
    "hub": ("hub", "events", "replay"),
    "capture": ("cameras",),
    "gateway": ("cameras", *GATEWAY_SECTION_NAMES),
}


class StartFailedError(FacestreamError):
    """A child process failed at startup. It has already printed the error, so this one has no message."""

    exit_code = 2


class ChildProcess:
    """One role's process, across restarts.

    It reads settings from stdin, which keeps passwords out of its arguments, and writes sd_notify messages
    to stdout.
    """

    def __init__(self, role: str, selector: selectors.BaseSelector) -> None:
        self.role, self._selector = role, selector
        self.process: subprocess.Popen[bytes] | None = None
        self.is_ready, self.status, self.exit_code = False, "", 0
        self.start_time = self.last_notification_time = 0.0
        self.restart_time: float | None = None
        self._restart_backoff = ExponentialBackoff(INITIAL_RESTART_DELAY_S, MAX_RESTART_DELAY_S)

    def start(self, settings: Settings) -> None:
        self.process = start_module_process("facestream.cli.child_process", self.role)
        assert self.process.stdout
        self._selector.register(self.process.stdout, selectors.EVENT_READ, self)
        self.is_ready = False
        self.start_time = self.last_notification_time = time.monotonic()
        self.send_settings(settings)

    def send_settings(self, settings: Settings) -> None:
        excluded_names = {name for names in _EXCLUSIVE_SETTINGS_BY_ROLE.values() for name in names}
        excluded_names.difference_update(_EXCLUSIVE_SETTINGS_BY_ROLE.get(self.role, ()))
        with suppress(BrokenPipeError):
            if self.process and self.process.stdin:
                self.process.stdin.write(settings.model_dump_json(exclude=excluded_names).encode() + b"\n")

    def read_notifications(self) -> None:
        """Read from the process's stdout, which must be readable. End of file means that it is exiting."""
        assert self.process
        assert self.process.stdout
        if not (output := self.process.stdout.read(65536)):
            self.stop(STOP_TIMEOUT_S)
        self.last_notification_time = time.monotonic()
        for line in output.decode(errors="replace").splitlines():
            self.is_ready |= line == "READY=1"
            self.status = line.removeprefix("STATUS=") if line.startswith("STATUS=") else self.status

    def request_stop(self) -> None:
        if self.process and self.process.stdin:
            self.process.stdin.close()

    def stop(self, timeout_s: float) -> None:
        """Request a stop, and kill the process unless it exits within `timeout_s`."""
        if process := self.process:
            assert process.stdout
            self.request_stop()
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout_s)
            process.kill()
            self.exit_code = process.wait()
            self._selector.unregister(process.stdout)
            process.stdout.close()
            self.process, self.is_ready, self.restart_time = None, False, None

    def schedule_restart(self, now: float) -> None:
        if now - self.start_time > MIN_STABLE_UPTIME_S or self.exit_code == -signal.SIGKILL:
            self._restart_backoff.reset()
        self.restart_time = now + self._restart_backoff.compute_next_delay()


class Supervisor:
    def __init__(self, lifecycle: ProcessLifecycle) -> None:
        self._lifecycle, self._selector = lifecycle, selectors.DefaultSelector()
        self._children: list[ChildProcess] = []

    def run(self, on_ready: Callable[[], object]) -> None:
        """Run all roles until a stop is requested. `on_ready` is called just before capture starts."""
        try:
            # Each stage starts once the previous one is ready, so a port or lock conflict is reported once,
            # and no face is sampled before a worker exists.
            self._start_stage(["hub"])
            self._start_stage(["gateway", *["worker"] * self._lifecycle.settings.workers])
            if not self._lifecycle.is_stop_requested:
                on_ready()
            self._start_stage(["capture"])
            self._lifecycle.notify_ready()
            while not self._lifecycle.is_stop_requested:
                self._poll_notifications()
                self._supervise_children()
        finally:
            for roles in (["capture"], ["hub", "worker"], ["gateway"]):
                self._stop_stage(roles)

    def _start_stage(self, roles: list[str]) -> None:
        """Start one child for each of `roles`, and wait until all are ready."""
        if self._lifecycle.is_stop_requested:
            return
        children = [ChildProcess(role, self._selector) for role in roles]
        self._children += children
        for child in children:
            child.start(self._lifecycle.settings)
        while not all(child.is_ready for child in children) and not self._lifecycle.is_stop_requested:
            self._poll_notifications()
            for child in children:
                if child.process is None and child.exit_code > 0:
                    raise StartFailedError
                self._restart_if_failed(child)

    def _stop_stage(self, roles: list[str]) -> None:
        children = [child for child in self._children if child.role in roles]
        for child in children:
            child.request_stop()
        for child in children:
            child.stop(STOP_TIMEOUT_S)

    def _poll_notifications(self) -> None:
        for key, _ in self._selector.select(POLL_INTERVAL_S):
            key.data.read_notifications()

    def _supervise_children(self) -> None:
        if self._lifecycle.reload_if_requested():
            self._apply_settings(self._lifecycle.settings)
        for child in self._children:
            self._restart_if_failed(child)
        hub = self._children[0]
        if hub.is_ready and time.monotonic() - hub.last_notification_time < WATCHDOG_TIMEOUT_S:
            self._lifecycle.notify_watchdog(lambda: hub.status)

    def _restart_if_failed(self, child: ChildProcess) -> None:
        """Take the next step for `child`: kill it if it hangs, schedule its restart, or start it when due."""
        now = time.monotonic()
        if child.process:
            timeout_s = WATCHDOG_TIMEOUT_S if child.is_ready else STARTUP_TIMEOUT_S
            if now - child.last_notification_time > timeout_s:
                logger.warning("the %s process is unresponsive for %g s; killing it", child.role, timeout_s)
                child.stop(0)
        elif child.restart_time is None:
            logger.warning(
                "the %s process exited (%s); starting another",
                child.role,
                describe_exit_code(child.exit_code),
            )
            child.schedule_restart(now)
        elif now >= child.restart_time:
            child.start(self._lifecycle.settings)

    def _apply_settings(self, settings: Settings) -> None:
        workers = [child for child in self._children if child.role == "worker"]
        for child in workers[settings.workers :]:
            child.stop(STOP_TIMEOUT_S)
            self._children.remove(child)
        for child in self._children:
            child.send_settings(settings)
        for _ in range(settings.workers - len(workers)):
            self._children.append(ChildProcess("worker", self._selector))
            self._children[-1].start(settings)
        logger.info("reloaded the configuration")
