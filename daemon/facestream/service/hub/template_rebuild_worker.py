"""The entry point of the hub's template rebuild process.

Its argument is the settings as JSON. On an expected failure it writes the error message to stdout and exits
with a nonzero code. It aborts when stdin closes, so it cannot outlive the hub, however the hub exits.
"""

import logging
import os
import sqlite3
import sys
import threading

from facestream.core.errors import FacestreamError
lazy from facestream.application.template_rebuild import run_template_rebuild
lazy from facestream.settings.models import Settings


def main() -> None:
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("facestream").setLevel(logging.INFO)
    try:
        run_template_rebuild(Settings.model_validate_json(sys.argv[1]))
    except (FacestreamError, sqlite3.Error, OSError) as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(1)


def _exit_when_stdin_closes() -> None:
    os.read(0, 1)  # The hub writes nothing. `sys.stdin` holds a lock, which would block interpreter shutdown.
    os._exit(1)


if __name__ == "__main__":
    main()
