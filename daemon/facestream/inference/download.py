"""Downloading a network's missing files, and verifying the checksum of every file."""

import hashlib
import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

lazy import httpx2

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import is_existing_path, write_unnamed_then_replace
from facestream.inference.manifest import NetworkEntry, WeightFile

logger = logging.getLogger(__name__)

MIRROR_VARIABLE = "FACESTREAM_MODEL_MIRROR"
"""The URL of a directory that replaces the source of every file."""
FAILURE_RECORD_NAME = ".download-failure"
"""A file in the models directory with one line per host whose download failed."""


@dataclass(frozen=True)
class DownloadParameters:
    timeout_s: float = 10.0
    """The limit for connecting and for each read. A firewall that drops packets delays a command by this."""
    min_bytes_per_s: float = 10_000
    """A download that is `timeout_s` behind this mean rate is aborted, which bounds its duration."""
    retry_interval_s: float = 24 * 3600
    """After a failure, optional files are not requested from that host for this long."""


DEFAULT_DOWNLOAD_PARAMETERS = DownloadParameters()


class ModelsUnavailableError(SetupError):
    """A file is not in the models directory and cannot be downloaded."""

    def __init__(self, cause: str, models_directory: Path) -> None:
        super().__init__(
            f"{cause}; run `facestream models download` on a connected machine and copy the files into "
            f"{models_directory}, set --models to a directory that contains them, or use --profile classic"
        )
        self.cause = cause


class _DownloadError(Exception):
    pass


def ensure_network(
    entry: NetworkEntry,
    models_directory: Path,
    *,
    is_optional: bool = False,
    parameters: DownloadParameters = DEFAULT_DOWNLOAD_PARAMETERS,
) -> Path:
    """Verify the files of `entry` in `models_directory`, downloading absent ones. Return the graph's path.

    If `is_optional`, a recent download failure raises `ModelsUnavailableError` without a new request.
    """
    for file in entry.files:
        path = models_directory / file.filename
        try:
            if entry.has_source and not is_existing_path(path):
                _fetch_file(entry, file, path, is_optional, parameters)
            elif not file.has_matching_checksum(path):
                advice = "delete it to download it again" if entry.has_source else "check `sha256`"
                raise SetupError(f"{path} is corrupt or another file (SHA-256 mismatch); {advice}")
        except OSError as error:
            raise SetupError(f"cannot read {path}: {describe_error(error)}") from None
    return models_directory / entry.files[0].filename


def has_network_files(entry: NetworkEntry, models_directory: Path) -> bool:
    return all((models_directory / file.filename).exists() for file in entry.files)


def clear_download_failure(models_directory: Path) -> None:
    """Make the next `ensure_network` request a missing optional file, however recent the last failure."""
    with suppress(OSError):
        (models_directory / FAILURE_RECORD_NAME).unlink()


def build_file_url(entry: NetworkEntry, file: WeightFile) -> str:
    hub_url = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    directory_url = (
        os.environ.get(MIRROR_VARIABLE) or entry.url or f"{hub_url}/{entry.repository}/resolve/main"
    )
    return f"{directory_url.rstrip('/')}/{quote(file.filename)}"


def _fetch_file(
    entry: NetworkEntry, file: WeightFile, path: Path, is_optional: bool, parameters: DownloadParameters
) -> None:
    url = build_file_url(entry, file)
    host = url.partition("//")[2].partition("/")[0].rpartition("@")[2]  # Without any credentials.

    def create_error(reason: str) -> ModelsUnavailableError:
        return ModelsUnavailableError(f"cannot download {file.filename} from {host} ({reason})", path.parent)

    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "true", "yes"):
        raise create_error("HF_HUB_OFFLINE is set")
    failed_hosts = _load_failed_hosts(path.parent, parameters.retry_interval_s)
    if is_optional and host in failed_hosts:
        raise create_error("a recent download failed; `facestream doctor` retries")
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.parent.chmod(0o755)
        # The file is opened first, so that a read-only directory causes no request.
        with write_unnamed_then_replace(path) as output_file:
            logger.info("downloading %s from %s", file.filename, host)
            output_file.writelines(_stream_verified_content(url, file, parameters))
        path.chmod(0o644)  # The service user must be able to read a file that root downloaded.
    except (_DownloadError, SetupError, OSError) as error:
        _store_failed_hosts(path.parent, failed_hosts | {host})
        raise create_error(describe_error(error)) from None
    if host in failed_hosts:
        _store_failed_hosts(path.parent, failed_hosts - {host})


def _load_failed_hosts(models_directory: Path, max_age_s: float) -> set[str]:
    path = models_directory / FAILURE_RECORD_NAME
    with suppress(OSError):
        if abs(time.time() - path.stat().st_mtime) < max_age_s:
            return set(path.read_text(errors="replace").splitlines())
    return set()


def _store_failed_hosts(models_directory: Path, hosts: set[str]) -> None:
    clear_download_failure(models_directory)  # Another user's record could not be updated.
    if hosts:
        with suppress(OSError):
            (models_directory / FAILURE_RECORD_NAME).write_text("\n".join(sorted(hosts)), errors="replace")


def _stream_verified_content(url: str, file: WeightFile, parameters: DownloadParameters) -> Iterator[bytes]:
    """Yield the content of `url` in chunks. Raise `_DownloadError`, at the latest, after the last one."""
    digest, byte_count = hashlib.sha256(), 0
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=parameters.timeout_s) as response:
            if not response.is_success:
                raise _DownloadError(f"HTTP {response.status_code}")
            start_time = time.monotonic()
            for chunk in response.iter_bytes():
                byte_count += len(chunk)
                if byte_count > file.size_bytes:
                    raise _DownloadError(f"larger than the expected {file.size_bytes:,} bytes")
                if (
                    time.monotonic() - start_time
                    > parameters.timeout_s + byte_count / parameters.min_bytes_per_s
                ):
                    raise _DownloadError(f"slower than {parameters.min_bytes_per_s:,.0f} bytes per second")
                digest.update(chunk)
                yield chunk
    except httpx2.TimeoutException:
        raise _DownloadError(f"no response within {parameters.timeout_s:g} s") from None
    # An invalid proxy variable raises ValueError, and a SOCKS proxy ImportError.
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, ImportError) as error:
        raise _DownloadError(str(error).partition("\n")[0] or type(error).__name__) from None
    if digest.hexdigest() != file.sha256.lower():
        raise _DownloadError("SHA-256 mismatch")
