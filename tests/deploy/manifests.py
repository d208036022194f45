"""Rendering the files in deploy/ with the tools that operators use."""

import json
import shutil
import subprocess

import yaml

from tests.support.system import PROJECT_ROOT, require_program

DEPLOY_DIRECTORY = PROJECT_ROOT / "deploy"


def create_kustomization(directory):
    """Copy deploy/kubernetes into `directory`, create its keys, and return the copy's path."""
    path = shutil.copytree(
        DEPLOY_DIRECTORY / "kubernetes", directory / "kubernetes", ignore=shutil.ignore_patterns("keys")
    )
    subprocess.run([path / "create-keys.sh"], check=True)
    return path


def render_resources(kustomization_directory):
    """Return the resources by (kind, name)."""
    output = subprocess.check_output([require_program("kustomize"), "build", kustomization_directory])
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(output)}


def list_pod_templates(resources):
    """Return the pod template of each workload, by the workload's name."""
    return {
        name: resource["spec"]["template"]
        for (kind, name), resource in resources.items()
        if kind in ("Deployment", "StatefulSet")
    }


def render_compose_service():
    """Return the only service of compose.yaml, as Compose has validated and normalized it."""
    command = [require_program("docker-compose"), "--file", DEPLOY_DIRECTORY / "compose.yaml", "config"]
    (service,) = json.loads(subprocess.check_output([*command, "--format", "json"]))["services"].values()
    return service
