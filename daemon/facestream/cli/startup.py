"""Process initialization and top-level error handling."""

import gc
import logging
import os
import sqlite3
import sys
from collections.abc import Callable

from facestream.cli.output import print_line
from facestream.core.errors import FacestreamError, SetupError, describe_error


def run_entry_point(entry_point: Callable[[], object]) -> None:
    """Set the umask and the log format, call `entry_point`, and report an expected error as one line."""
    gc.freeze()  # The modules loaded so far live until exit, so later collections need not traverse them.
    os.umask(0o007)
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("facestream").setLevel(logging.INFO)
    try:
        entry_point()
    except FacestreamError as error:
        if str(error):
            print_line(f"error: {error}", to_stderr=True)
        sys.exit(error.exit_code)
    except PermissionError as error:
        print_line(f"error: {error.filename}: {describe_error(error)}", to_stderr=True)
        sys.exit(SetupError.exit_code)
    except sqlite3.Error as error:
        print_line(f"error: cannot use the state directory: {error}", to_stderr=True)
        sys.exit(1)


def limit_blas_threads() -> None:
    """Default `OPENBLAS_NUM_THREADS` to 1, for this process and its children.

    The matrices are small, and idle BLAS threads busy-wait on CPUs that decoding and inference need. OpenBLAS
    reads the variable when NumPy loads, so call this before using any lazy import that depends on NumPy.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
