"""The manifests, applied to a real Kubernetes control plane that has no nodes, in a network namespace."""

import json
import secrets
import subprocess

import pytest

from tests.deploy.manifests import create_kustomization
from tests.support.network import VirtualNetwork
from tests.support.system import TIMEOUT_S, require_program, wait_until


@pytest.fixture
def kubectl(directory):
    """A function that runs kubectl against a new control plane, and returns its `CompletedProcess`."""
    token, key_path, config_path = secrets.token_hex(), directory / "signing.key", directory / "kubeconfig"
    subprocess.run(["openssl", "genrsa", "-out", key_path, "2048"], check=True)
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [
            {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "facestream"}}
        ],
        "current-context": "test",
    }
    config_path.write_text(json.dumps(config))
    with VirtualNetwork() as network:
        address, prefix = network.add_host()

        def start_server(name, *options):
            log_file = network.enter_context((directory / f"{name}.log").open("w"))
            command = [*prefix, require_program(name), *options]
            process = subprocess.Popen(command, cwd=directory, env={"PATH": "/usr/bin"}, stderr=log_file)
            network.callback(network.enter_context(process).kill)

        def run_kubectl(*arguments):
            command = [*prefix, require_program("kubectl"), f"--kubeconfig={config_path}", *arguments]
            environment = {"PATH": "/usr/bin", "HOME": str(directory)}
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_S)

        start_server("etcd")
        start_server(
            "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--token-auth-file=tokens.csv"),
            *("--bind-address=127.0.0.1", f"--advertise-address={address}", "--service-account-issuer=test"),
            *(f"--service-account-key-file={key_path}", f"--service-account-signing-key-file={key_path}"),
        )
        wait_until(lambda: run_kubectl("get", "--raw=/readyz").returncode == 0)
        start_server(
            "kube-controller-manager",
            f"--kubeconfig={config_path}",
            "--secure-port=0",
            "--leader-elect=false",
        )
        yield run_kubectl


def test_manifests_apply_and_their_pods_are_admitted(kubectl, directory):
    def list_pod_names():
        names = kubectl("get", "pods", "--output=jsonpath={.items[*].metadata.name}").stdout.split()
        return sorted("worker" if name.startswith("worker-") else name for name in names)

    # The second run updates. A violation of the restricted profile in a pod template would be a warning.
    kustomization_directory = create_kustomization(directory)
    for _ in range(2):
        result = kubectl("apply", "--kustomize", kustomization_directory, "--validate=strict")
        assert (result.returncode, result.stderr) == (0, "")
    assert kubectl("scale", "statefulset/maintenance", "--replicas=1").returncode == 0
    # The autoscaler adds the second worker.
    expected_names = ["capture-0", "capture-1", "hub-0", "maintenance-0", "worker", "worker"]
    wait_until(lambda: list_pod_names() == expected_names, lambda: kubectl("get", "events").stdout)
    assert kubectl("get", "persistentvolumeclaim", "state-hub-0").returncode == 0
    assert "violates PodSecurity" in kubectl("run", "unrestricted", "--image=facestream").stderr
