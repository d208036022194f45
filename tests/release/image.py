"""Building deploy/Containerfile with buildah, on a base that is bootstrapped without a registry."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.system import PROJECT_ROOT, require_program, require_root

CACHE_DIRECTORY = Path(os.environ.get("IMAGE_CACHE", PROJECT_ROOT / ".cache/image")).absolute()
BASE_IMAGE_NAME = "localhost/python-base"
IMAGE_NAME = "localhost/facestream"


class Image(NamedTuple):
    root_directory: Path
    config: dict
    """The `config` object of the Docker image format."""


@contextmanager
def build_image():
    """Yield the `Image`, mounted until the block exits. The base and the wheels stay in the cache."""
    require_root()
    if BASE_IMAGE_NAME not in _run_buildah("images"):
        _build_base_image()
    _run_buildah(
        *("build", "--isolation=chroot", "--format=docker", "--pull-never", f"--tag={IMAGE_NAME}"),
        *(f"--build-arg=BASE_IMAGE={BASE_IMAGE_NAME}", f"--volume={_download_wheels()}:/wheels:ro"),
        *(f"--file={PROJECT_ROOT / 'deploy/Containerfile'}", PROJECT_ROOT),
    )
    container_name = _run_buildah("from", "--pull-never", IMAGE_NAME)
    try:
        config = json.loads(_run_buildah("inspect", "--type=image", IMAGE_NAME))["Docker"]["config"]
        yield Image(Path(_run_buildah("mount", container_name)), config)
    finally:
        _run_buildah("rm", container_name)
        _run_buildah("rmi", IMAGE_NAME)


def _build_base_image():
    """Imitate the official slim image: minimal Debian, with this interpreter and pip in /usr/local."""
    container_name = _run_buildah("from", "scratch")
    root_directory = Path(_run_buildah("mount", container_name))
    options = ["--quiet", "--variant=minbase", "--include=ca-certificates,netbase,tzdata"]
    subprocess.run([require_program("mmdebstrap"), *options, "bookworm", root_directory], check=True)
    ignore = shutil.ignore_patterns("site-packages", "*.a")
    prefix, executable_name = root_directory / "usr/local", "python{}.{}".format(*sys.version_info)
    shutil.copytree(Path(sys.base_prefix, "lib"), prefix / "lib", True, ignore, dirs_exist_ok=True)
    shutil.copy(Path(sys.base_prefix, "bin", executable_name), prefix / "bin/python3")
    subprocess.run(["chroot", root_directory, "/usr/local/bin/python3", "-Im", "ensurepip"], check=True)
    (root_directory / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")
    _run_buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container_name)
    _run_buildah("commit", "--rm", container_name, BASE_IMAGE_NAME)


def _download_wheels():
    """Return a directory with the wheels that the build needs, which this host's pip has downloaded."""
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())
    requirements = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
    constraints_path, wheel_directory = PROJECT_ROOT / "constraints.txt", CACHE_DIRECTORY / "wheels"
    stamp_path = (
        wheel_directory / hashlib.sha256(f"{requirements}{constraints_path.read_text()}".encode()).hexdigest()
    )
    if not stamp_path.exists():
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        command += [f"--constraint={constraints_path}", f"--dest={wheel_directory}"]
        subprocess.run([*command, *requirements], check=True)
        stamp_path.touch()
    return wheel_directory


def _run_buildah(*arguments):
    options = [f"--root={CACHE_DIRECTORY / 'storage'}", f"--runroot={CACHE_DIRECTORY / 'run'}"]
    command = [require_program("buildah"), *options, "--storage-driver=overlay", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
