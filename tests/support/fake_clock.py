"""Shifting the wall clock of facestream's processes with libfaketime."""

from pathlib import Path


class FakeClock:
    """The clock of the processes that `cli` starts from now on. They notice a new offset within a second."""

    def __init__(self, cli):
        library_path = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        assert library_path, "install the Debian package libfaketime"
        self._offset_path = cli.directory / "offset"
        self.set_offset(0)
        # libfaketime corrupts the absolute deadline of `time.sleep`, even on a clock that is not faked.
        (cli.directory / "sitecustomize.py").write_text(
            "import threading, time\ntime.sleep = threading.Event().wait\n"
        )
        cli.environment |= {
            "PYTHONPATH": str(cli.directory),
            "LD_PRELOAD": str(library_path),
            "FAKETIME_TIMESTAMP_FILE": str(self._offset_path),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    def set_offset(self, offset_s):
        staged_path = self._offset_path.with_suffix(".new")
        staged_path.write_text(f"{offset_s:+.0f}")
        staged_path.replace(self._offset_path)
