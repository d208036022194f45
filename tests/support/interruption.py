"""Running a backup or a restore in a process that signals itself at a reproducible step.

The arguments are the operation, the state directory, the archive path, the signal number and the step index.
A process that reaches the end prints its step count.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

from facestream.application.backup import create_backup, restore_backup

# A step is a call or a return in one of these modules.
STEP_FILE_NAMES = ("backup.py", "backup_reader.py", "restore.py", "staging.py", "erasure.py")


def run_interrupted(operation, state_directory, archive_path, signal_number=0, step_index=-1):
    """Return the step count if the operation completed, or None if `signal_number` ended it."""
    arguments = [operation, state_directory, archive_path, int(signal_number), step_index]
    # `-P` keeps this directory off the import path.
    command = [sys.executable, "-P", __file__, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode in (0, -signal_number), result.stderr
    return None if result.returncode else int(result.stdout)


def main(operation, state_directory, archive_path, signal_number, step_index):
    step_indices = itertools.count()

    def count_step(frame, _event, _argument):
        if frame.f_code.co_filename.endswith(STEP_FILE_NAMES) and next(step_indices) == int(step_index):
            os.kill(os.getpid(), int(signal_number))

    sys.setprofile(count_step)
    if operation == "backup":
        create_backup(Path(state_directory), Path(archive_path))
    else:
        restore_backup(Path(archive_path), Path(state_directory), include_forgotten=False)
    sys.stdout.write(str(next(step_indices)))


if __name__ == "__main__":
    main(*sys.argv[1:])
