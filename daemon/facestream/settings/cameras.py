"""The settings of a camera."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from facestream.core.urls import STREAM_SCHEMES, add_credentials, is_url
from facestream.settings.presence import PresenceRole
from facestream.settings.regions import DirectionLine, RegionList
from facestream.settings.secrets import CredentialSettings, SettingsModel
from facestream.settings.types import (
    LOWERCASE_VALIDATOR,
    AspectRatio,
    ConfigPath,
    RotationDegrees,
    resolve_config_path,
)

MIN_FACE_WIDTH_PX = 16


class AnalysisSettings(SettingsModel):
    """The frame analysis settings of a camera or a video file."""

    fps: Annotated[float, Field(ge=0.1, le=60)] = 6
    min_face: Annotated[int, Field(ge=MIN_FACE_WIDTH_PX, le=2000)] | None = None
    rotate: RotationDegrees = 0
    watch: RegionList = ()
    ignore: RegionList = ()
    line: DirectionLine | None = None
    liveness: bool = True


class Camera(AnalysisSettings, CredentialSettings):
    source: SecretStr
    substream: SecretStr | None = None
    sleep_when_idle: bool = True
    loop: bool = False
    aspect_ratio: AspectRatio | None = None
    decoder: Annotated[Literal["cpu", "cuda", "vaapi"], LOWERCASE_VALIDATOR] = "cpu"
    ca_file: ConfigPath | None = None
    certificate_name: str | None = None
    check_certificate: bool = True
    presence: Annotated[PresenceRole, LOWERCASE_VALIDATOR] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_source_shorthand(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value

    @field_validator("decoder", mode="before")
    @classmethod
    def _reject_removed_decoder(cls, value: Any) -> Any:
        if str(value).lower() == "drm":
            raise ValueError(
                "is no longer supported, because PyAV's FFmpeg has no decoder for it; "
                "remove the setting to decode on the CPU"
            )
        return value

    @field_validator("source", "substream")
    @classmethod
    def _normalize_source(cls, secret_source: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if secret_source is None:
            return None
        source = secret_source.get_secret_value().strip()
        # A mistyped URL may contain a password, so it must not be treated as a path, which messages quote.
        if is_url(source) or re.match(r"\w+:/|[^/:]*:.*@", source):
            if source.lower().partition("://")[0] not in STREAM_SCHEMES:
                schemes = ", ".join(f"{scheme}://" for scheme in STREAM_SCHEMES)
                raise ValueError(f"is not a supported source type (allowed: {schemes}, /dev/video…, a file)")
            return SecretStr(source)
        return SecretStr(
            f"/dev/video{source}" if source.isdigit() else str(resolve_config_path(source, info))
        )

    @model_validator(mode="after")
    def _validate_tls_options(self) -> Self:
        is_encrypted = any(stream.is_encrypted for stream in self.list_streams())
        if (self.ca_file or self.certificate_name) and not is_encrypted:
            raise ValueError("has ca_file or certificate_name, but its source is not rtsps:// or https://")
        return self

    @model_validator(mode="after")
    def _validate_presence_role(self) -> Self:
        if self.presence == "line" and not self.line:
            raise ValueError("has `presence: line`, but no line")
        return self

    @property
    def is_encrypted(self) -> bool:
        return self.source.get_secret_value().lower().startswith(("rtsps://", "https://"))

    @property
    def is_live(self) -> bool:
        """True for a network stream or a capture device, and False for a file."""
        source = self.source.get_secret_value()
        return is_url(source) or source.startswith(("/dev/video", "/dev/v4l/"))

    def list_streams(self) -> list[Self]:
        """Return this camera, followed by a copy whose `source` is the substream, if there is one."""
        changes = {"source": self.substream, "substream": None, "aspect_ratio": None, "decoder": "cpu"}
        return [self, self.model_copy(update=changes)] if self.substream else [self]

    def reveal_address(self) -> str:
        """Return the URL or path to open. A URL may contain the password, so never print or log it."""
        source = self.source.get_secret_value()
        return add_credentials(source, self.username, self.read_secret()) if is_url(source) else source
