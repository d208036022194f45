"""The Kubernetes manifests and compose.yaml, against their schemas and their security requirements."""

import itertools
import json
import re
import subprocess

import pytest
from kubernetes_validate import utils as schema_validation
from zmq import curve_public
from zmq.utils import z85

from tests.deploy.manifests import (
    DEPLOY_DIRECTORY,
    create_kustomization,
    list_pod_templates,
    render_compose_service,
    render_resources,
)
from tests.deploy.pods import matches_labels

OLDEST_KUBERNETES_VERSION = "1.33"
OTHER_POD_TEMPLATE = {"metadata": {"labels": {}}}


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    return render_resources(create_kustomization(tmp_path_factory.mktemp("manifests")))


def is_allowed_by_policies(resources, direction, pod_template, peer_template, port):
    """Evaluate the NetworkPolicies for one side of a TCP connection. `direction` is Ingress or Egress."""
    policies = [
        resource["spec"]
        for (kind, _), resource in resources.items()
        if kind == "NetworkPolicy"
        and direction in resource["spec"]["policyTypes"]
        and matches_labels(resource["spec"]["podSelector"]["matchLabels"], pod_template)
    ]

    def matches_rule(rule):
        peers, ports = rule.get("from") or rule.get("to"), [item["port"] for item in rule.get("ports", ())]
        return (not ports or port in ports) and (
            not peers
            or any(matches_labels(peer["podSelector"]["matchLabels"], peer_template) for peer in peers)
        )

    return not policies or any(
        matches_rule(rule) for policy in policies for rule in policy.get(direction.lower(), ())
    )


@pytest.mark.parametrize("version", [OLDEST_KUBERNETES_VERSION, schema_validation.latest_version()])
def test_resources_match_the_kubernetes_schemas(resources, version):
    assert resources
    for resource in resources.values():
        schema_validation.validate(resource, version, strict=True)


def test_every_container_is_restricted(resources):
    templates = list_pod_templates(resources)
    assert templates.keys() == {"hub", "worker", "capture", "maintenance"}
    for template in templates.values():
        pod = template["spec"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert pod["automountServiceAccountToken"] is False
        for container in (*pod.get("initContainers", ()), *pod["containers"]):
            assert container["image"].startswith("registry.example/")
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }


def list_exec_probes(resources, *probe_names):
    return [
        probe
        for template in list_pod_templates(resources).values()
        for container in (*template["spec"].get("initContainers", ()), *template["spec"]["containers"])
        for name in probe_names
        if "exec" in (probe := container.get(name, {}))
    ]


def test_exec_probes_allow_for_a_loaded_node(resources):
    """The default timeout of 1 s includes the time that the container runtime takes to start the command."""
    probes = list_exec_probes(resources, "startupProbe", "livenessProbe", "readinessProbe")
    assert min(probe.get("timeoutSeconds", 1) for probe in probes) >= 5


def test_startup_probe_rejects_the_file_of_a_previous_container(resources, tmp_path):
    """An `emptyDir` volume outlives a container that has crashed."""
    (command,) = {tuple(probe["exec"]["command"]) for probe in list_exec_probes(resources, "startupProbe")}
    (path := tmp_path / "watchdog").touch()
    arguments = [argument.replace("/tmp/watchdog", str(path)) for argument in command]
    assert subprocess.run(arguments, check=False).returncode == 1


def test_network_policies_allow_only_the_needed_connections(resources):
    templates = list_pod_templates(resources) | {"other": OTHER_POD_TEMPLATE}
    allowed_connections = {
        (source, target, port)
        for (source, target), port in itertools.product(
            itertools.permutations(templates, 2), (554, 8742, 8745, 8746)
        )
        if is_allowed_by_policies(resources, "Egress", templates[source], templates[target], port)
        and is_allowed_by_policies(resources, "Ingress", templates[target], templates[source], port)
    }
    assert allowed_connections == {
        *itertools.product(("worker", "capture"), ["hub"], (8745, 8746)),
        *itertools.product(("other", "capture"), ["hub"], [8742]),
        *itertools.product(("hub", "capture"), ["other"], (554, 8742, 8745, 8746)),
    }


def test_each_capture_replica_has_a_configuration_file(resources):
    (filenames,) = [item["data"].keys() for (_, name), item in resources.items() if "capture-config" in name]
    replica_count = resources["StatefulSet", "capture"]["spec"]["replicas"]
    assert filenames == {f"capture-{index}.yaml" for index in range(replica_count)}


def test_key_script_replaces_only_a_deleted_key(tmp_path):
    directory = create_kustomization(tmp_path)
    old_keys = {path.name: path.read_text() for path in directory.glob("keys/*")}
    (directory / "keys/worker.secret").unlink()
    subprocess.run([directory / "create-keys.sh"], check=True)
    keys = {path.name: path.read_text() for path in directory.glob("keys/*")}
    assert {name for name in old_keys if keys[name] != old_keys[name]} == {"worker.secret", "worker.public"}
    assert (
        z85.decode(curve_public(z85.encode(bytes.fromhex(keys["worker.secret"])))).hex()
        == keys["worker.public"]
    )
    assert (directory / "keys/worker.secret").stat().st_mode & 0o777 == 0o600


def test_compose_service_is_restricted_and_agrees_with_the_containerfile():
    service, containerfile = render_compose_service(), (DEPLOY_DIRECTORY / "Containerfile").read_text()
    assert service["read_only"]
    assert service["cap_drop"] == ["ALL"]
    writable_volumes = [volume["target"] for volume in service["volumes"] if not volume.get("read_only")]
    assert writable_volumes == re.findall(r"(?m)^VOLUME (.*)", containerfile)
    assert [str(port["target"]) for port in service["ports"]] == re.findall(
        r"(?m)^EXPOSE (.*)", containerfile
    )
    health_command = json.loads(re.search(r"(?m)^HEALTHCHECK .* CMD (.*)", containerfile)[1])
    assert service["healthcheck"]["test"] == ["CMD", *health_command]
