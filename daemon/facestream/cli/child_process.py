"""The entry point of the supervisor's child processes. The only argument is the role.

Each line on stdin is the settings as JSON, and EOF requests a stop. Lifecycle notifications go to stdout.
"""

import os
import sys
import threading
import time
from contextlib import suppress

from facestream.cli.service import dispatch_role
from facestream.cli.startup import run_entry_point
from facestream.core.site_date import set_site_time_zone
from facestream.service.lifecycle import ProcessLifecycle
from facestream.settings.models import Settings

# An unresponsive child exits this long after EOF, so that it is not orphaned if the supervisor has died.
SHUTDOWN_TIMEOUT_S = 10.0


def main() -> None:
    stdin = open(0, "rb", closefd=False)  # noqa: SIM115 (the lock of `sys.stdin` would block finalization)
    if not (settings_json := stdin.readline()):
        return

    def load_settings() -> Settings:
        settings = Settings.model_validate_json(settings_json)
        set_site_time_zone(settings.zone_info)
        return settings

    lifecycle = ProcessLifecycle(load_settings, _notify_supervisor)

    def read_settings_updates() -> None:
        nonlocal settings_json
        for line in stdin:
            settings_json = line
            lifecycle.is_reload_requested = True
        lifecycle.is_stop_requested = True
        time.sleep(SHUTDOWN_TIMEOUT_S)
        os._exit(1)

    threading.Thread(target=read_settings_updates, daemon=True).start()
    dispatch_role(sys.argv[1], lifecycle)


def _notify_supervisor(message: str) -> None:
    with suppress(OSError):
        os.write(1, message.encode() + b"\n")


if __name__ == "__main__":
    run_entry_point(main)
