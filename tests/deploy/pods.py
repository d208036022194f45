"""Running pod templates as a kubelet would, with this checkout in place of the image."""

import base64
import os
import re
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from tests.deploy.manifests import DEPLOY_DIRECTORY, list_pod_templates
from tests.deploy.sandbox import Sandbox, bind_mount
from tests.support.system import PROJECT_ROOT, TIMEOUT_S, is_port_listening, wait_until

IMAGE_ENTRYPOINT = ["facestream"]
IMAGE_WORKING_DIRECTORY = "/var/lib/facestream"
_PYTHON_PATH = Path(sys.executable).resolve()
_IMAGE_MOUNTS = {
    "/usr": bind_mount("/usr", is_read_only=True),
    str(_PYTHON_PATH.parents[1]): bind_mount(_PYTHON_PATH.parents[1], is_read_only=True),
    "/image/packages": bind_mount(Path(click.__file__).resolve().parents[1], is_read_only=True),
    "/image/daemon": bind_mount(PROJECT_ROOT / "daemon", is_read_only=True),
    "/image/models": bind_mount(PROJECT_ROOT / "models", is_read_only=True),
}
_IMAGE_ENVIRONMENT = dict(
    re.findall(r"(?m)^ENV (\w+)=(.*)", (DEPLOY_DIRECTORY / "Containerfile").read_text())
) | {
    "PATH": "/image/bin:/usr/bin",
    "PYTHONPATH": "/image/daemon:/image/packages",
    "HOME": IMAGE_WORKING_DIRECTORY,
}


def matches_labels(required_labels, pod_template):
    return required_labels.items() <= pod_template["metadata"]["labels"].items()


class Cluster:
    """The pods of `resources`, each on a host of `network`. A Service's name resolves to its pod."""

    def __init__(self, resources, network, directory):
        self.resources, self.network, self.directory = resources, network, directory
        self.extra_mounts = {}
        self.service_addresses = {}

    def create_pod(self, workload_name, pod_name):
        template = list_pod_templates(self.resources)[workload_name]
        pod = self.network.enter_context(Pod(self, template["spec"], pod_name))
        for (kind, name), resource in self.resources.items():
            if kind == "Service" and matches_labels(resource["spec"]["selector"], template):
                self.service_addresses[name] = pod.address
        return pod


class Pod(ExitStack):
    def __init__(self, cluster, specification, name):
        super().__init__()
        self._cluster, self._specification, self.name = cluster, specification, name
        self._directory = cluster.directory / name
        self._containers = {
            container["name"]: container
            for container in (*specification.get("initContainers", ()), *specification["containers"])
        }
        self._start_count = 0
        self.address, self._network_prefix = cluster.network.add_host()
        self.sandboxes = {}
        """By container name."""

    def start_containers(self):
        """Start the containers that are not running, in order. Each init container must succeed first."""
        for name, container in self._containers.items():
            process = name in self.sandboxes and self.sandboxes[name].process
            if not process or process.poll() is not None:
                process = self.start_container(name)
            if container not in self._specification["containers"] and "restartPolicy" not in container:
                assert process.wait(3 * TIMEOUT_S) == 0, process.read_log()
            elif "startupProbe" in container:
                self.wait_for_probe(name, "startupProbe")
        return self

    def start_container(self, name):
        container, security_context = self._containers[name], self._specification["securityContext"]
        fields = {"metadata.name": self.name}
        environment = {
            variable["name"]: variable.get("value") or fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            for variable in container.get("env", ())
        }
        command = [
            re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], argument)
            for argument in (*container.get("command", IMAGE_ENTRYPOINT), *container.get("args", ()))
        ]
        mounts = {
            mount["mountPath"]: bind_mount(
                self.get_volume_directory(mount["name"], mount.get("subPath", "")),
                is_read_only=mount.get("readOnly", False),
            )
            for mount in container["volumeMounts"]
        }
        self._start_count += 1
        stem = self._directory / f"{self.name}-{name}-{self._start_count}"
        sandbox = self.sandboxes[name] = Sandbox(
            self._create_root_directory(stem),
            _IMAGE_MOUNTS | self._cluster.extra_mounts | mounts,
            _IMAGE_ENVIRONMENT | environment,
            "{runAsUser}:{runAsGroup}".format_map(security_context),
            self.name,
            self._network_prefix,
            IMAGE_WORKING_DIRECTORY,
        )
        process = sandbox.start_process(command, stem)
        self.callback(process.kill_process_tree)
        return process

    def stop_container(self, name, signal_number=signal.SIGTERM):
        """Send the signal to the container's PID 1, and return its exit code."""
        sandbox = self.sandboxes[name]
        sandbox.send_signal(signal_number)
        return sandbox.process.wait(TIMEOUT_S)

    def run_probe(self, container_name, probe_name):
        """Return True if the container's probe succeeds."""
        probe = self._containers[container_name][probe_name]
        if "exec" in probe:
            return self.sandboxes[container_name].run_command(*probe["exec"]["command"]).returncode == 0
        with self._cluster.network.enter_host(self.address):
            return is_port_listening(probe["tcpSocket"]["port"])

    def wait_for_probe(self, container_name, probe_name):
        process = self.sandboxes[container_name].process
        wait_until(lambda: self.run_probe(container_name, probe_name), process.read_log)

    def attach_volume(self, name, directory):
        """Use another pod's `directory` as the volume `name`."""
        (self._directory / "volumes").mkdir(parents=True, exist_ok=True)
        (self._directory / "volumes" / name).symlink_to(directory)

    def get_volume_directory(self, name, subpath=""):
        """Return a volume's directory. A new one is owned by root and `fsGroup`, as in Kubernetes."""
        directory = self._directory / "volumes" / name
        if not directory.exists():
            self._create_volume_directory(directory)
            volume = next((item for item in self._specification["volumes"] if item["name"] == name), {})
            for relative_path, (content, mode) in self._list_volume_files(volume).items():
                self._create_volume_directory((directory / relative_path).parent)
                (directory / relative_path).write_bytes(content)
                (directory / relative_path).chmod(mode)
        return self._create_volume_directory(directory / subpath)

    def _create_volume_directory(self, path):
        path.mkdir(parents=True, exist_ok=True)
        os.chown(path, 0, self._specification["securityContext"]["fsGroup"])
        path.chmod(0o2775)
        return path

    def _list_volume_files(self, volume):
        """Return the content and the mode of each file of a ConfigMap or Secret volume, by path."""
        resources = self._cluster.resources
        if source := volume.get("configMap"):
            data = resources["ConfigMap", source["name"]]["data"]
            contents = {key: text.encode() for key, text in data.items()}
        elif (source := volume.get("secret")) and not source.get("optional"):
            data = resources["Secret", source["secretName"]]["data"]
            contents = {key: base64.b64decode(text) for key, text in data.items()}
        else:
            return {}
        items = source.get("items") or [{"key": key, "path": key} for key in contents]
        return {item["path"]: (contents[item["key"]], source.get("defaultMode", 0o644)) for item in items}

    def _create_root_directory(self, path):
        user_id = self._specification["securityContext"]["runAsUser"]
        addresses = self._cluster.service_addresses | {"localhost": "127.0.0.1", self.name: self.address}
        files = {
            "etc/hosts": "".join(f"{address} {name}\n" for name, address in addresses.items()),
            "etc/nsswitch.conf": "hosts: files\npasswd: files\n",
            "etc/passwd": f"facestream:x:{user_id}:{user_id}::/var/lib/facestream:/usr/sbin/nologin\n",
            "image/bin/facestream": f'#!/bin/sh\nexec {_PYTHON_PATH} -m facestream "$@"\n',
        }
        for relative_path, text in files.items():
            (path / relative_path).parent.mkdir(parents=True, exist_ok=True)
            (path / relative_path).write_text(text)
        for item in (path, *path.rglob("*")):
            item.chmod(0o755)
        for name in ("bin", "lib", "lib64"):
            (path / name).symlink_to(f"usr/{name}")
        return path
