"""The settings models. config/facestream.yaml documents each setting, and `settings_file` loads them."""

import re
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import BeforeValidator, Field, IPvAnyNetwork, ValidationInfo
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticKnownError

from facestream.core.errors import SetupError
from facestream.core.loopback import is_loopback_host, parse_host
from facestream.settings.cameras import Camera
from facestream.settings.embedder import EmbedderReference
from facestream.settings.oidc import Oidc
from facestream.settings.outputs import Mqtt, Notification, Webhook
from facestream.settings.presence import Presence
from facestream.settings.rules import MAX_RULE_COUNT, MQTT_OUTPUT_NAME, OutputKind, Rule, Snapshots
from facestream.settings.secrets import SettingsModel
from facestream.settings.types import (
    LOWERCASE_VALIDATOR,
    STRING_TO_LIST_VALIDATOR,
    CameraName,
    ConfigPath,
    CredentialPath,
    Device,
    Endpoint,
    HostAndPort,
    HostName,
    RuleName,
    TargetFpir,
    TimeZoneName,
    WebhookName,
)

OUTPUT_SECTION_NAMES = ("mqtt", "webhooks", "notifications")
GATEWAY_SECTION_NAMES = (*OUTPUT_SECTION_NAMES, "oidc")


class Tls(SettingsModel):
    """PEM files, for serving HTTPS."""

    certificate: CredentialPath
    key: CredentialPath


def _list_output_kinds(values: dict[str, Any]) -> dict[str, OutputKind]:
    kinds: dict[str, OutputKind] = {MQTT_OUTPUT_NAME: "mqtt"} if values["mqtt"] else {}
    kinds |= {name: webhook.kind or "relay" for name, webhook in values["webhooks"].items()}
    return kinds | dict.fromkeys(values["notifications"], "notification")


def _reject_user_value(value: Any, info: ValidationInfo) -> Any:
    """Only `validate_settings`, which validates files and options, passes a context."""
    if info.context:
        raise PydanticKnownError("extra_forbidden")
    return value


class Settings(SettingsModel):
    state: ConfigPath = Field(default_factory=lambda: platformdirs.user_state_path("facestream"))
    models: ConfigPath = Field(default_factory=lambda: platformdirs.user_cache_path("facestream") / "models")
    runtime: ConfigPath | None = None
    profile: Annotated[Literal["neural", "classic"], LOWERCASE_VALIDATOR] = "neural"
    embedder: EmbedderReference | None = None
    eigenspace: ConfigPath | None = None
    device: Device = "CPU"
    strangers_named: TargetFpir = 0.001
    cameras: dict[CameraName, Camera] = Field({}, max_length=1000)
    workers: Annotated[int, Field(ge=1, le=64)] = 1
    retention_days: Annotated[float, Field(ge=0.01, le=36500)] = 30
    leaver_retention_days: Annotated[float, Field(ge=0, le=36500)] | None = None
    audit_retention_days: Annotated[float, Field(ge=1, le=36500)] = 365
    backup_recipients: Annotated[tuple[str, ...], STRING_TO_LIST_VALIDATOR] = ()
    suggest_photos: bool = True
    time_zone: TimeZoneName | None = None
    http: HostAndPort = "127.0.0.1:8742"
    http_hosts: Annotated[tuple[HostName, ...], STRING_TO_LIST_VALIDATOR] = ()
    tls: Tls | None = None
    reverse_proxies: Annotated[tuple[IPvAnyNetwork, ...], STRING_TO_LIST_VALIDATOR] = ()
    oidc: Oidc | None = None
    mqtt: Mqtt | None = None
    webhooks: dict[WebhookName, Webhook] = Field({}, max_length=32)
    notifications: dict[WebhookName, Notification] = Field({}, max_length=32)
    rules: dict[RuleName, Rule] = Field({}, max_length=MAX_RULE_COUNT)
    snapshots: Snapshots = Snapshots()
    presence: Presence = Presence()
    events: Endpoint | None = None
    replay: Endpoint | None = None
    hub: Endpoint | None = None
    output_kinds: Annotated[SkipJsonSchema[dict[str, OutputKind]], BeforeValidator(_reject_user_value)] = (
        Field(default_factory=_list_output_kinds)
    )
    """Derived, by output name. It is a field so that `run` passes it to the hub, which gets no secrets."""

    @property
    def is_https(self) -> bool:
        """True if the gateway terminates TLS: with `tls`, or beyond loopback unless a proxy does it."""
        return bool(self.tls) or not (self.reverse_proxies or is_loopback_host(parse_host(self.http)))

    @property
    def url(self) -> str:
        """The dashboard's URL on this host. A wildcard address in `http` becomes the loopback address."""
        address = re.sub(r"^\[::\]", "[::1]", re.sub(r"^0\.0\.0\.0", "127.0.0.1", self.http))
        return f"{'https' if self.is_https else 'http'}://{address}"

    @property
    def zone_info(self) -> ZoneInfo | None:
        """The site's time zone. None stands for the machine's, as in the functions of `datetime`."""
        return ZoneInfo(self.time_zone) if self.time_zone else None

    def resolve_secrets(
        self, section_names: tuple[str, ...] = ("cameras", *GATEWAY_SECTION_NAMES)
    ) -> Settings:
        """Return a copy in which each secret in `section_names` has been read from its variable or file.

        Raise `SetupError` for an unavailable secret, so that it is reported before its first use.
        """

        def resolve_section(key_path: str, section: Any) -> Any:
            if isinstance(section, dict):
                return {name: resolve_section(f"{key_path}.{name}", item) for name, item in section.items()}
            try:
                return section and section.resolve_secret()
            except LookupError as error:
                raise SetupError(f"{key_path}.{error.args[0]}") from None

        return self.model_copy(
            update={name: resolve_section(name, getattr(self, name)) for name in section_names}
        )
