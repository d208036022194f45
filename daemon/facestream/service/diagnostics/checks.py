"""The checks of the configuration, state directory, hub, models and cameras."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from pathlib import Path

import zmq

from facestream.application.cameras import load_all_cameras
from facestream.application.identification import load_recognizer
from facestream.application.state_warnings import list_state_warnings
from facestream.core.concurrency import get_cpu_count
from facestream.core.errors import FacestreamError
from facestream.inference.download import FAILURE_RECORD_NAME, clear_download_failure
from facestream.service.client import METRICS_REQUEST, send_replay_request
from facestream.service.diagnostics.camera_checks import check_cameras
from facestream.service.diagnostics.quality_checks import check_stored_quality
from facestream.service.diagnostics.result import CheckResult
from facestream.service.transport.endpoints import is_non_loopback
from facestream.service.transport.keys import CurveKeyStore
from facestream.settings.models import Settings
from facestream.storage.backup import summarize_state
from facestream.vision.face_extraction import warm_up_embedder
from facestream.vision.profile import load_profile

MIN_FREE_DISK_MB = 200


def run_checks(
    settings: Settings, config_path: Path | None, duration_s: float, snapshot_directory: Path | None
) -> Iterator[CheckResult]:
    """Yield the results of all checks. Only a failure to load the models skips later ones (the cameras).

    Each camera is tested for `duration_s`, and its snapshot and plots are saved in `snapshot_directory`.
    """
    cameras = settings.cameras
    try:
        cameras = load_all_cameras(settings)
    except (FacestreamError, sqlite3.Error) as error:
        yield CheckResult("FAIL", "cameras", f"cannot read the cameras that the dashboard added: {error}")
    camera_count = len(cameras)
    camera_noun = "camera" if camera_count == 1 else "cameras"
    yield CheckResult("ok", "configuration", f"{config_path or 'no file'}, {camera_count:,} {camera_noun}")
    yield from _check_passwords(settings, config_path)
    state_results = list(_check_state_directory(settings.state))
    yield from state_results
    yield _check_hub(settings)
    yield _describe_cpu()
    try:
        clear_download_failure(settings.models)
        profile = load_profile(settings)
        warm_up_embedder(profile)
    except FacestreamError as error:
        yield CheckResult("FAIL", "models", str(error))
        return
    yield CheckResult("ok", "models", profile.model.id)
    yield from (CheckResult("warn", "models", warning) for warning in profile.warnings)
    # The matching cost grows with the gallery size, so the load test uses the gallery if it is readable.
    recognizer = load_recognizer(settings, profile, include_gallery=state_results[-1].level == "ok")
    settings = settings.model_copy(update={"cameras": cameras})
    yield from check_cameras(settings, profile, recognizer, duration_s, snapshot_directory)
    for name in cameras:
        yield from check_stored_quality(name, settings, snapshot_directory)


def _check_passwords(settings: Settings, config_path: Path | None) -> Iterator[CheckResult]:
    has_inline_password = any(
        stream.password or "@" in stream.source.get_secret_value()
        for camera in settings.cameras.values()
        for stream in camera.list_streams()
    )
    if config_path and has_inline_password and config_path.stat().st_mode & stat.S_IROTH:
        yield CheckResult(
            "warn", "permissions", f"everyone can read the passwords in {config_path}; use chmod o-r"
        )
    try:
        settings.resolve_secrets()
    except FacestreamError as error:
        yield CheckResult("FAIL", "passwords", str(error))


def _check_state_directory(directory: Path) -> Iterator[CheckResult]:
    """Yield the checks of `directory`. The last one reports whether the databases are readable."""
    existing_path = next(path for path in (directory, *directory.parents) if os.access(path, os.F_OK))
    if not existing_path.is_dir() or not os.access(existing_path, os.W_OK | os.X_OK):
        yield CheckResult(
            "FAIL", "state", f"cannot write to {existing_path}; use sudo, or give another --state"
        )
        return
    free_mb = shutil.disk_usage(existing_path).free // 10**6
    if free_mb < MIN_FREE_DISK_MB:
        yield CheckResult("warn" if free_mb else "FAIL", "disk", f"only {free_mb} MB is free for {directory}")
    if existing_path == directory:
        yield from _check_state_permissions(directory)
        yield from (CheckResult("warn", "state", warning) for warning in list_state_warnings(directory))
    try:
        person_count, event_count = summarize_state(directory)
    except FacestreamError as error:
        yield CheckResult("FAIL", "state", str(error))
    else:
        yield CheckResult(
            "ok",
            "state",
            f"{directory}: people {person_count:,}, events {event_count:,}, {free_mb:,} MB free",
        )


def _check_state_permissions(directory: Path) -> Iterator[CheckResult]:
    owner_uid = directory.stat().st_uid
    wrong_owner_paths = [
        path
        for path in directory.rglob("*")
        if path.lstat().st_uid != owner_uid
        and path.suffix not in (".onnx", ".xml", ".bin")
        and path.name != FAILURE_RECORD_NAME
    ]
    if wrong_owner_paths and owner_uid != 0:
        yield CheckResult(
            "FAIL",
            "permissions",
            f"{wrong_owner_paths[0]} is not owned by the service user; use chown -R {owner_uid} {directory}",
        )
    for path in (*directory.glob("*.db"), *directory.glob("keys/secret.key")):
        if path.stat().st_mode & 0o077:
            yield CheckResult("warn", "permissions", f"{path} is not private; use chmod 600")


def _describe_cpu() -> CheckResult:
    cpu_info = dict(line.partition("\t: ")[::2] for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu_name = cpu_info.get("model name", os.uname().machine)
    return CheckResult("ok", "device", f"{cpu_name}; cores: {get_cpu_count()}")


def _check_hub(settings: Settings) -> CheckResult:
    """Check that non-loopback endpoints have keys, and report whether the hub responds."""
    try:
        with zmq.Context() as context:
            for name in ("hub", "events"):
                if (endpoint := getattr(settings, name)) and is_non_loopback(endpoint):
                    with context.socket(zmq.DEALER) as socket:
                        CurveKeyStore(settings.state).configure_client_socket(socket, f"{name}: {endpoint}")
            reply = send_replay_request(context, settings, METRICS_REQUEST)
    except FacestreamError as error:
        return CheckResult("FAIL", "keys", str(error))
    return CheckResult("ok", "hub", "running" if reply else "not running on this host")
