"""Files that report a role's health to a container orchestrator, as only the gateway has an HTTP port.

A healthy process recreates each file at least once per second. A health check deletes the file, so it fails
if the process has not recreated it since the previous check, whatever the clocks show.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

HEALTH_DIRECTORY_VARIABLE = "FACESTREAM_HEALTH_DIRECTORY"


def touch_health_file(name: Literal["watchdog", "connected"]) -> None:
    """Create the file `name` in the health directory. Do nothing if `HEALTH_DIRECTORY_VARIABLE` is not set.

    `watchdog` means that the main loop makes progress, and `connected` that the hub has accepted the process.
    """
    if directory := os.environ.get(HEALTH_DIRECTORY_VARIABLE):
        with suppress(OSError):  # The failing health check reports the missing file.
            Path(directory, name).touch()
