"""Use cases for cameras: listing all of them, and editing those that are stored in site.db."""

import time
from contextlib import suppress
from typing import Any, Literal

import msgspec

from facestream.application.camera_edit import LOGIN_KEYS, URL_KEYS, build_stored_camera
from facestream.application.errors import NotFoundError
from facestream.core.errors import ConflictError, InputError, SetupError
from facestream.core.network_url import redact_camera_url
from facestream.core.urls import is_url, split_credentials
from facestream.settings.cameras import Camera
from facestream.settings.models import Settings
from facestream.settings.stored_camera import LOCAL_SETTING_NAMES, StoredCamera
from facestream.storage.known_cameras import KnownCameraStore
from facestream.storage.site import CameraRecord, SiteStore

MAX_STORED_CAMERA_COUNT = 1000
# The hub still lists a deleted camera until its capture process has stopped it, which takes about 2 s.
DELETION_DELAY_S = 15.0
CONNECTION_KEYS = (*URL_KEYS, "ca_certificate", "certificate_name", "check_certificate")


class CameraDetails(msgspec.Struct, frozen=True):
    name: str
    origin: Literal["api", "yaml", "capture"]
    """`capture` is a camera that only a capture process's own file defines. Only `api` can be edited."""
    revision: int | None = None
    settings: dict[str, Any] | None = None
    """The keys of a camera in the YAML file, without the login. A URL ends with … where a part is hidden."""
    has_login: bool = False
    is_shadowed: bool = False
    """True for a stored camera that does not run, because the YAML file has one of the same name."""


def load_all_cameras(settings: Settings) -> dict[str, Camera]:
    """Return the cameras of `settings`, followed by the stored ones that they do not shadow."""
    with SiteStore(settings.state, create=False) as site_store:
        records = site_store.list_cameras()
    return settings.cameras | {name: records[name].camera for name in records if name not in settings.cameras}


def list_stored_camera_names(settings: Settings) -> set[str] | None:
    """Return every name that a stored camera has had, so that a deletion cannot invalidate the YAML file.

    Return None if this user cannot read them.
    """
    with suppress(SetupError), SiteStore(settings.state, create=False) as site_store:
        return site_store.list_camera_names()
    return None


def list_cameras(settings: Settings, *, include_addresses: bool = True) -> list[CameraDetails]:
    with SiteStore(settings.state, create=False) as site_store:
        records = site_store.list_cameras()
        external_names = _list_external_names(settings, site_store)
    details = [
        *(_describe_camera(name, camera) for name, camera in settings.cameras.items()),
        *(_describe_camera(name, *record, name in settings.cameras) for name, record in records.items()),
        *(CameraDetails(name, "capture") for name in external_names),
    ]
    if not include_addresses:
        for values in filter(None, (camera.settings for camera in details)):
            for key in CONNECTION_KEYS:
                values.pop(key, None)
    return sorted(details, key=lambda camera: camera.name.casefold())


def find_camera(settings: Settings, name: str) -> Camera:
    if camera := load_all_cameras(settings).get(name):
        return camera
    if name in KnownCameraStore(settings.state).read_cameras():
        raise ConflictError(f"the camera {name} is defined in the file of another capture process")
    raise NotFoundError(f"there is no camera named {name}")


def prepare_camera(settings: Settings, name: str, values: dict[str, Any], revision: int) -> StoredCamera:
    """Return the camera that `save_camera` would store."""
    with SiteStore(settings.state, create=False) as site_store:
        return _prepare_camera(settings, site_store, name, values, revision)


def save_camera(settings: Settings, name: str, values: dict[str, Any], revision: int) -> CameraDetails:
    """Create or replace a camera. Raise `ConflictError` unless `revision` is current, or 0 for a new one."""
    with SiteStore(settings.state) as site_store:
        with site_store.begin_transaction():
            camera = _prepare_camera(settings, site_store, name, values, revision)
            new_revision = site_store.save_camera(name, camera)
        site_store.try_truncate_wal()  # The log contains the previous password.
    return _describe_camera(name, camera, new_revision)


def delete_camera(settings: Settings, name: str, revision: int | None = None) -> None:
    """Delete a stored camera, even a shadowed one. Its history is kept."""
    with SiteStore(settings.state) as site_store:
        with site_store.begin_transaction():
            if not (record := site_store.list_cameras().get(name)):
                _require_editable(settings, site_store, name)
                raise NotFoundError(f"there is no camera named {name}")
            if revision is not None:
                _require_revision(name, record, revision)
            site_store.delete_camera(name, time.time())
        site_store.try_truncate_wal()
    if name not in settings.cameras:  # Otherwise the hub would expect it until a capture process connects.
        KnownCameraStore(settings.state).update_cameras({}, [name])


def _prepare_camera(
    settings: Settings, site_store: SiteStore, name: str, values: dict[str, Any], revision: int
) -> StoredCamera:
    _require_editable(settings, site_store, name)
    records = site_store.list_cameras()
    _require_revision(name, record := records.get(name), revision)
    if not record:
        if len(records) >= MAX_STORED_CAMERA_COUNT:
            raise InputError(f"the limit of {MAX_STORED_CAMERA_COUNT} cameras is reached")
        for other_name in (*records, *settings.cameras):
            if other_name.strip().casefold() == name.strip().casefold():
                raise ConflictError(f"a camera named {other_name} already exists")
    return build_stored_camera(name, values, record.camera if record else None)


def _require_editable(settings: Settings, site_store: SiteStore, name: str) -> None:
    if name in settings.cameras:
        raise ConflictError(f"the camera {name} is defined in the configuration file, and is read-only here")
    if name in _list_external_names(settings, site_store):
        raise ConflictError(f"the camera {name} belongs to another capture process, and is read-only here")


def _require_revision(name: str, record: CameraRecord | None, revision: int) -> None:
    if record and not revision:
        raise ConflictError(f"a camera named {name} already exists")
    if revision != (record.revision if record else 0):
        raise ConflictError(f"the camera {name} was changed or removed after revision {revision}")


def _list_external_names(settings: Settings, site_store: SiteStore) -> set[str]:
    """Return the cameras that the hub knows, and that neither `settings` nor `site_store` defines."""
    stored_names = site_store.list_camera_names(min_deletion_time=time.time() - DELETION_DELAY_S)
    return KnownCameraStore(settings.state).read_cameras().keys() - settings.cameras.keys() - stored_names


def _describe_camera(
    name: str, camera: Camera, revision: int | None = None, is_shadowed: bool = False
) -> CameraDetails:
    values = camera.model_dump(mode="json", exclude={*LOGIN_KEYS, *LOCAL_SETTING_NAMES})
    has_login = bool(camera.username or camera.password)
    for key in URL_KEYS:
        if values[key] and is_url(values[key]):
            has_login |= any(split_credentials(values[key])[1:])
            values[key] = redact_camera_url(values[key])
    return CameraDetails(name, "api" if revision else "yaml", revision, values, has_login, is_shadowed)
