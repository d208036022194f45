"""The request to a camera probe process, and its result."""

from typing import Literal, Self

import msgspec

from facestream.media.onvif.discovery import OnvifDevice
from facestream.media.onvif.types import OnvifChannel, OnvifLogin
from facestream.settings.cameras import Camera
from facestream.settings.stored_camera import StoredCamera


class EncodedCamera(msgspec.Struct, frozen=True):
    settings_json: str
    is_stored: bool

    @classmethod
    def from_camera(cls, camera: Camera) -> Self:
        return cls(camera.model_dump_json(), isinstance(camera, StoredCamera))

    def decode_camera(self) -> Camera:
        return (StoredCamera if self.is_stored else Camera).model_validate_json(self.settings_json)


class StillRequest(msgspec.Struct, frozen=True, tag=True):
    camera: EncodedCamera


class CheckRequest(msgspec.Struct, frozen=True, tag=True):
    name: str
    camera: EncodedCamera
    settings_json: str


class DiscoveryRequest(msgspec.Struct, frozen=True, tag=True):
    timeout_s: float


class ChannelRequest(msgspec.Struct, frozen=True, tag=True):
    login: OnvifLogin


ProbeRequest = StillRequest | CheckRequest | DiscoveryRequest | ChannelRequest


class CameraCheck(msgspec.Struct, frozen=True):
    level: Literal["ok", "warn", "FAIL"]
    message: str


class ProbeResult(msgspec.Struct):
    """Each kind of request sets its own fields, or `error`."""

    error: str | None = None
    jpeg: bytes | None = None
    checks: list[CameraCheck] = []
    devices: list[OnvifDevice] = []
    channels: list[OnvifChannel] = []
