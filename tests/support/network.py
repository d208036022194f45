"""An isolated network: one namespace per host, each attached to a bridge by a veth pair."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.system import require_program, require_root, wait_until


class VirtualNetwork(ExitStack):
    def __init__(self):
        super().__init__()
        require_root()
        self._host_count = 0
        self._pids_by_address = {}
        self._bridge_pid = self._create_namespace()
        _run_ip_command(self._bridge_pid, "link add switch up type bridge")

    def add_host(self):
        """Return the new host's IP address, and the prefix that runs a command in its namespace."""
        self._host_count += 1
        host_pid, address = self._create_namespace(), f"10.77.0.{self._host_count}"
        _run_ip_command(
            self._bridge_pid,
            f"link add port{self._host_count} up master switch type veth peer eth0 netns {host_pid}",
        )
        for command in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            _run_ip_command(host_pid, command)
        self._pids_by_address[address] = host_pid
        return address, _build_nsenter_prefix(host_pid)

    def enter_host(self, address):
        """Return `enter_network_namespace` for a host."""
        return enter_network_namespace(self._pids_by_address[address])

    def set_connected(self, address, is_connected):
        """Attach or detach a host. Its own link stays up, so its packets are dropped silently."""
        master = "master switch" if is_connected else "nomaster"
        _run_ip_command(self._bridge_pid, f"link set port{address.split('.')[-1]} {master}")

    def _create_namespace(self):
        """Return the PID of a process that keeps a new network namespace alive."""
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        process = self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        wait_until(process.stdout.readline)
        return process.pid


@contextmanager
def enter_network_namespace(pid):
    """Run the block in the namespace of `pid`. Sockets, threads and processes that it creates stay there."""
    with (
        Path("/proc/thread-self/ns/net").open() as original_namespace,
        Path(f"/proc/{pid}/ns/net").open() as target_namespace,
    ):
        os.setns(target_namespace, os.CLONE_NEWNET)
        try:
            yield
        finally:
            os.setns(original_namespace, os.CLONE_NEWNET)


def _run_ip_command(namespace_pid, command):
    prefix = _build_nsenter_prefix(namespace_pid)
    subprocess.run([*prefix, require_program("ip"), *command.split()], check=True)


def _build_nsenter_prefix(namespace_pid):
    return ["nsenter", f"--net=/proc/{namespace_pid}/ns/net"]
