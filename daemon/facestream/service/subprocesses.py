"""Starting a facestream module as a child process."""

import os
import subprocess
import sys


def start_module_process(module_name: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Run `module_name` in this interpreter's environment, with unbuffered pipes as its stdin and stdout."""
    environment = {name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"}
    # In a separate process group the child does not receive Ctrl-C, so its parent controls the shutdown
    # order. -P keeps the working directory off its import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module_name, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=environment,
        process_group=0,
    )


def describe_exit_code(exit_code: int) -> str:
    """Format a `Popen.returncode`, which is negative if a signal terminated the process."""
    return f"signal {-exit_code}" if exit_code < 0 else f"exit code {exit_code}"
