"""A fresh Debian without network access, which runs its own systemd in namespaces."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.support.command import MODELS_DIRECTORY
from tests.support.network import enter_network_namespace
from tests.support.system import PROJECT_ROOT, TIMEOUT_S, require_root, wait_until

ROOTFS_DIRECTORY = PROJECT_ROOT / ".cache/tools/debian"


class DebianContainer(ExitStack):
    """Call an instance to run a shell script inside as root. `directory / "bundle"` is at /mnt/bundle."""

    def __init__(self, directory):
        super().__init__()
        self._directory = directory
        require_root()
        if not ROOTFS_DIRECTORY.exists():
            pytest.skip(f"{ROOTFS_DIRECTORY} is missing; scripts/fetch_test_tools.sh creates it")

    def start(self):
        cgroup_path = _get_current_cgroup_path() / self._directory.name
        cgroup_path.mkdir()
        self.callback(_remove_cgroup, cgroup_path)
        command = [PROJECT_ROOT / "tests/support/boot.sh", ROOTFS_DIRECTORY, self._directory, cgroup_path]
        boot_process = self.enter_context(subprocess.Popen(command))
        self.callback(boot_process.kill)
        (self._init_process,) = wait_until(psutil.Process(boot_process.pid).children)
        wait_until(lambda: self._init_process.name() == "systemd")
        wait_until(lambda: self("systemctl is-system-running", check=False) in ("running", "degraded"))

    def __call__(self, script, *, check=True):
        command = ["nsenter", "--all", "--target", str(self._init_process.pid), "sh", "-ec", script]
        environment = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=5 * TIMEOUT_S
        )
        assert not (check and result.returncode), result.stdout + result.stderr + self.read_journal()
        return result.stdout.strip()

    def enter_network(self):
        """Return a context manager in which the host's code shares the container's loopback interface."""
        return enter_network_namespace(self._init_process.pid)

    def wait_for_name(self, name, user="root"):
        """Wait for a new event that names `name`, subscribing as `user`."""
        self(f"runuser -u {user} -- timeout 50 facestream watch | grep --max-count 1 'known  {name}'")

    def read_journal(self):
        return self("journalctl --no-pager --lines 60 --unit 'facestream*'", check=False)

    def get_unit_property(self, unit, property_name):
        return self(f"systemctl show --value --property {property_name} {unit}")


def build_bundle(bundle_directory, project_root=PROJECT_ROOT, **environment_variables):
    """Run the `bundle.sh` of `project_root`, and add the network files for a site without internet."""
    environment = os.environ | {"PYTHON": sys.executable} | environment_variables
    subprocess.run([project_root / "systemd/bundle.sh", bundle_directory], env=environment, check=True)
    for model_path in MODELS_DIRECTORY.glob("[!.]*"):
        shutil.copy(model_path, bundle_directory / "models")


def _get_current_cgroup_path():
    mount = next(mount for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2")
    return Path(mount.mountpoint + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


def _remove_cgroup(cgroup_path):
    wait_until(lambda: "populated 0" in (cgroup_path / "cgroup.events").read_text())
    for child_path in sorted((path for path in cgroup_path.rglob("*") if path.is_dir()), reverse=True):
        child_path.rmdir()
    cgroup_path.rmdir()
