"""The systemd units, and the procedure of docs/deployment.md on a fresh Debian without network access."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.debian import DebianContainer, build_bundle
from tests.support.faces import ENROLLED_SUBJECTS, create_people_directory
from tests.support.system import PROJECT_ROOT, require_program, wait_until

UNITS = [
    "facestream",
    "facestream-hub",
    "facestream-gateway",
    "facestream-worker@1",
    "facestream-capture@door",
]
CONFIG_PATH = "/etc/facestream/facestream.yaml"
CAMERA_CONFIG = "cameras: {door: {source: /mnt/bundle/door.mp4, loop: true, liveness: false}}"


@pytest.fixture(scope="module")
def installed_container(clip):
    with tempfile.TemporaryDirectory(prefix="fs-") as name, DebianContainer(Path(name)) as debian:
        bundle = Path(name) / "bundle"
        build_bundle(bundle)
        shutil.copy(clip, bundle)
        create_people_directory(bundle / "people", ENROLLED_SUBJECTS, photo_numbers=range(1, 10))
        debian.start()
        debian("/mnt/bundle/install.sh")
        debian("useradd --create-home --groups facestream olga")
        debian("echo 'olga ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/olga")
        # Before the first start, so that root creates the gallery.
        debian("runuser -u olga -- sudo facestream enroll --name Ada /mnt/bundle/people/Ada/*")
        yield debian


@pytest.fixture
def debian(installed_container):
    yield installed_container
    installed_container("systemctl stop 'facestream*'")


def wait_for_name(debian, name):
    """Wait for a new event that names `name`, subscribing as a member of the service's group."""
    debian.wait_for_name(name, "olga")


def assert_reload_fails(debian, unit):
    assert debian(f"systemctl reload {unit} || echo failed") == "failed"
    assert "error: workers: many" in debian(f"systemctl status {unit}")


def test_service_identifies_people_enrolled_with_sudo_and_reloads(debian):
    debian("systemctl enable --now facestream")
    debian("runuser -u olga -- sudo facestream enroll --name Ben /mnt/bundle/people/Ben/*")
    main_pid = debian.get_unit_property("facestream", "MainPID")
    debian(f"echo '{CAMERA_CONFIG}' >{CONFIG_PATH}; systemctl reload facestream")
    wait_for_name(debian, "Ben")
    wait_until(
        lambda: (
            debian.get_unit_property("facestream", "StatusText")
            == "cameras online: 1 of 1, workers: 1, people: 2"
        )
    )

    debian(f"echo 'workers: many' >>{CONFIG_PATH}")
    assert_reload_fails(debian, "facestream")
    wait_until(
        lambda: "not reloaded: workers: many" in debian.get_unit_property("facestream", "StatusText"),
        debian.read_journal,
    )
    debian(f"echo '{CAMERA_CONFIG}' >{CONFIG_PATH}")
    wait_for_name(debian, "Ada")
    assert debian.get_unit_property("facestream", "MainPID") == main_pid

    debian("facestream keys show; facestream backup /root/b.zip; facestream doctor --seconds 1")
    debian("systemctl stop facestream; facestream restore --yes /root/b.zip; systemctl start facestream")
    assert debian("find /var/lib/facestream /run/facestream ! -user facestream") == ""
    assert "Ada" in debian("facestream history --status known")
    debian("useradd --create-home guest")
    assert "use sudo for the service's gallery" in debian("runuser -u guest -- facestream people list 2>&1")
    for command in ("people list", "history", "keys list", "keys show", "doctor"):
        output = debian(f"runuser -u olga -- facestream {command} 2>&1", check=False)
        assert "use sudo" in output, output
    assert "Traceback" not in debian.read_journal()


def test_classic_profile_watchdog_restart_and_upgrade(debian):
    debian(f"printf 'profile: classic\\n{CAMERA_CONFIG}' >{CONFIG_PATH}")
    debian("mkdir -p /run/systemd/system/facestream.service.d")
    debian("printf '[Service]\\nWatchdogSec=8' >/run/systemd/system/facestream.service.d/watchdog.conf")
    debian("systemctl daemon-reload; systemctl start facestream")
    wait_for_name(debian, "Ada")
    assert debian.get_unit_property("facestream", "NRestarts") == "0"
    debian(f"kill -STOP {debian.get_unit_property('facestream', 'MainPID')}")
    wait_until(lambda: debian.get_unit_property("facestream", "NRestarts") == "1", debian.read_journal)
    assert "Watchdog timeout" in debian.read_journal()
    debian("rm -r /run/systemd/system/facestream.service.d; /mnt/bundle/install.sh")
    wait_for_name(debian, "Ada")
    assert len(debian("ls -d /opt/facestream-*").split()) == 1


def test_role_units_run_with_a_password_credential(debian):
    debian("umask 077; echo s3cret >/etc/facestream/secrets/door")
    camera_config = CAMERA_CONFIG.replace("loop:", "password_file: secrets/door, loop:")
    debian(f"echo >{CONFIG_PATH}; echo '{camera_config}' >/etc/facestream/door.yaml")
    debian(f"systemctl start {' '.join(UNITS[1:])}")
    wait_for_name(debian, "Ada")
    debian("python3 -c 'import urllib.request as r; r.urlopen(\"http://127.0.0.1:8742/readyz\")'")
    debian(f"echo 'workers: many' | tee -a {CONFIG_PATH} /etc/facestream/door.yaml")
    for unit in UNITS[1:]:
        assert_reload_fails(debian, unit)
    debian(f"sed -i '/workers: many/d' {CONFIG_PATH} /etc/facestream/door.yaml")
    debian(f"systemctl reload {' '.join(UNITS[1:])}; systemctl restart facestream-hub")
    wait_for_name(debian, "Ada")
    assert [debian.get_unit_property(unit, "NRestarts") for unit in UNITS[1:]] == ["0"] * 4


def test_service_uses_a_private_interpreter_and_the_system_ca_certificates(debian):
    assert debian("python3 -V").startswith("Python 3.11")
    script = "import os, sys; print(sys.version[:4], sys.base_prefix, os.environ['SSL_CERT_FILE'])"
    version, prefix, ca_file = debian(
        f'runuser -u facestream -- /opt/facestream/bin/python -c "{script}"'
    ).split()
    assert (version, ca_file) == ("3.15", "/etc/ssl/certs/ca-certificates.crt")
    assert prefix.startswith("/opt/facestream")
    assert debian("find /opt/facestream/ ! -type l -perm /022") == ""


def test_units_are_valid(debian):
    assert (
        debian(f"systemd-analyze verify --recursive-errors=no {'.service '.join(UNITS)}.service 2>&1") == ""
    )


@pytest.mark.parametrize("unit", UNITS)
def test_unit_is_hardened(unit):
    unit_path = PROJECT_ROOT / "systemd" / f"{re.sub('@.*', '@', unit)}.service"
    command = [require_program("systemd-analyze"), "security", "--offline=true", "--threshold=25", unit_path]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("file_name", ["facestream.service", "facestream-.service.d/shared.conf"])
def test_units_allow_the_cuda_decoder_devices(file_name):
    unit_text = (PROJECT_ROOT / "systemd" / file_name).read_text()
    assert "\nDeviceAllow=char-nvidia* rw\n" in unit_text
    assert re.findall(r"(?m)^(\w+)=.*modprobe@nvidia_uvm\.service", unit_text) == ["Wants", "After"]


def test_role_units_share_the_sandbox_of_the_standalone_unit():
    file_names = ["facestream.service", "facestream-.service.d/shared.conf"]
    standalone_settings, shared_settings = (
        (PROJECT_ROOT / "systemd" / name).read_text().partition("Type=notify")[2] for name in file_names
    )
    assert standalone_settings == shared_settings != ""
