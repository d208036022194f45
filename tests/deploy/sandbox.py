"""A container without a runtime: namespaces, a read-only chroot, and a user without capabilities."""

import shlex
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from tests.support.process import BackgroundProcess
from tests.support.system import TIMEOUT_S, wait_until

_SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def bind_mount(source, *, is_read_only=False):
    """Return the `mount` arguments for a value of `Sandbox.mounts`."""
    return ["-o", "bind,ro" if is_read_only else "bind", str(source)]


def tmpfs_mount(options):
    return ["-t", "tmpfs", "-o", options, "tmpfs"]


@dataclass
class Sandbox:
    root_directory: Path
    mounts: dict[str, list[str]]
    """The `mount` arguments by target. Missing targets are created as directories."""
    environment: dict[str, str]
    user: str
    """As UID:GID."""
    hostname: str
    network_prefix: list[str]
    """The prefix that runs a command in the network namespace."""
    working_directory: str = "/"
    process: BackgroundProcess | None = None

    def start_process(self, command, log_stem):
        """Start `command` as PID 1, and return a process that has its output and its exit code."""
        root = shlex.quote(str(self.root_directory))
        mounts = {
            "/proc": ["-t", "proc", "proc"],
            "/sys": ["-t", "sysfs", "-o", "ro", "sysfs"],
            "/dev": tmpfs_mount("mode=755"),
            "/dev/shm": tmpfs_mount("mode=1777"),
        } | self.mounts
        lines = ["umask 022", f"mount --bind {root} {root}", f"cd {root}"]
        for target in sorted(mounts, key=PurePosixPath):
            lines += [
                f"[ -e .{target} ] || mkdir -p .{target}",
                shlex.join(["mount", *mounts[target], f".{target}"]),
            ]
        lines += [
            "cp -a /dev/null /dev/zero /dev/random /dev/urandom dev",
            f"mount -o remount,bind,ro {root}",
            f"echo {self.hostname} >/proc/sys/kernel/hostname",
            f"exec chroot . {shlex.join(self._build_user_command(command))}",
        ]
        unshare_command = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--kill-child"]
        self.process = BackgroundProcess(
            [*self.network_prefix, *unshare_command, "sh", "-ec", "\n".join(lines)],
            {"PATH": _SYSTEM_PATH},
            log_stem,
        )
        return self.process

    def run_command(self, *command):
        """Run `command` beside PID 1, as `docker exec` does, and return its `CompletedProcess`."""
        prefix = ["nsenter", "--target", str(self._wait_for_init_process().pid), "--root", "--wd"]
        prefix += ["--mount", "--pid", "--uts", "--ipc", "--net"]
        return subprocess.run(
            [*prefix, *self._build_user_command(command)],
            env={"PATH": _SYSTEM_PATH},
            capture_output=True,
            text=True,
            timeout=3 * TIMEOUT_S,
        )

    def send_signal(self, signal_number):
        self._wait_for_init_process().send_signal(signal_number)

    def _wait_for_init_process(self):
        """Return PID 1 once it has dropped root, which it does after the last mount."""

        def find_init_process():
            assert self.process.poll() is None, self.process.read_log()
            with suppress(psutil.NoSuchProcess):
                children = psutil.Process(self.process.pid).children()
                return next((child for child in children if child.uids().real != 0), None)
            return None

        return wait_until(find_init_process, self.process.read_log)

    def _build_user_command(self, command):
        user_id, group_id = self.user.split(":")
        return [
            *("setpriv", "--reuid", user_id, "--regid", group_id, "--clear-groups", "--pdeathsig", "keep"),
            *("--no-new-privs", "--bounding-set", "-all", "--inh-caps", "-all"),
            *("env", "-i", f"--chdir={self.working_directory}", *map("=".join, self.environment.items())),
            *map(str, command),
        ]
