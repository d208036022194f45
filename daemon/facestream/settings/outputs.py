"""The settings of the outputs to which the gateway delivers events."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from facestream.events import StoredEventStatus, StoredEventType
from facestream.settings.secrets import CredentialSettings, SecretSettings
from facestream.settings.types import (
    LOWERCASE_VALIDATOR,
    STRING_TO_LIST_VALIDATOR,
    CameraName,
    ConfigPath,
    CredentialPath,
    HostName,
    HttpUrl,
    Topic,
)


def _validate_header_name(name: str) -> str:
    if not re.fullmatch(r"(?a)[\w-]+", name):
        raise ValueError("is not a header name (allowed: ASCII letters, digits, _ and -)")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise ValueError("is derived from the body, and cannot be set")
    return name


def _validate_header_value(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[ -~]*", value.get_secret_value()):
        raise ValueError("is not a header value (allowed: one line of printable ASCII)")
    return value


def _reject_alert_type(value: Any) -> Any:
    if value == "alert":
        raise ValueError("cannot be selected here; delete it, and name the webhook in a rule's `outputs`")
    return value


_EventType = Annotated[StoredEventType, BeforeValidator(_reject_alert_type)]
HeaderName = Annotated[str, AfterValidator(_validate_header_name)]
HeaderValue = Annotated[SecretStr, AfterValidator(_validate_header_value)]


class Mqtt(CredentialSettings):
    host: HostName
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    tls: bool = False
    ca_file: ConfigPath | None = None
    prefix: Topic = "facestream"
    discovery: bool = True
    discovery_prefix: Topic = "homeassistant"
    people: Annotated[tuple[str, ...], STRING_TO_LIST_VALIDATOR, Field(max_length=100)] = ()
    """The ids or names of the people who get presence and last-seen sensors."""

    @model_validator(mode="after")
    def _validate_credentials(self) -> Self:
        if any(self._get_secret_sources()) and not self.username:
            raise ValueError("has a password and no username")
        return self


class HttpAuth(CredentialSettings):
    """With the scheme `bearer`, the password is the token."""

    scheme: Annotated[Literal["basic", "digest", "bearer"], LOWERCASE_VALIDATOR] = "basic"

    @model_validator(mode="after")
    def _require_credentials(self) -> Self:
        if not any(self._get_secret_sources()):
            raise ValueError("needs a password, password_env or password_file")
        if self.scheme != "bearer" and not self.username:
            raise ValueError("has a password and no username")
        return self


class Webhook(SecretSettings):
    """An HTTP receiver of either stored events or alerts. An event is sent if it matches every filter."""

    SECRET_FIELD = "secret"

    url: HttpUrl
    kind: Annotated[Literal["relay", "notification"], LOWERCASE_VALIDATOR] | None = None
    """How alerts are delivered. None is equivalent to `relay`, once a rule names the webhook."""
    method: Annotated[Literal["get", "post", "put", "patch"], LOWERCASE_VALIDATOR] = "post"
    headers: dict[HeaderName, HeaderValue] = Field({}, max_length=32)
    body: SecretStr | None = None
    auth: HttpAuth | None = None
    secret: SecretStr | None = None
    secret_env: str | None = None
    secret_file: CredentialPath | None = None
    ca_file: ConfigPath | None = None
    types: Annotated[tuple[_EventType, ...], STRING_TO_LIST_VALIDATOR] = ()
    cameras: Annotated[tuple[CameraName, ...], STRING_TO_LIST_VALIDATOR] = ()
    statuses: Annotated[tuple[StoredEventStatus, ...], STRING_TO_LIST_VALIDATOR] = ()

    @property
    def is_alert_only(self) -> bool:
        """True if the webhook receives no stored events, even if no rule has ever named it."""
        is_signed = any(self._get_secret_sources())
        return not is_signed or self.kind is not None or self.method != "post" or self.body is not None

    @model_validator(mode="after")
    def _require_secret_for_events(self) -> Self:
        if self.types and not any(self._get_secret_sources()):
            raise ValueError("needs a secret, secret_env or secret_file, for signing the events in `types`")
        return self

    def resolve_secret(self) -> Self:
        try:
            auth = self.auth and self.auth.resolve_secret()
        except LookupError as error:
            raise LookupError(f"auth.{error.args[0]}") from None
        return super().resolve_secret().model_copy(update={"auth": auth})


class Notification(SecretSettings):
    """A target that people read, such as a mailbox or a chat, addressed by an Apprise URL."""

    SECRET_FIELD = "url"

    url: SecretStr | None = None
    url_env: str | None = None
    url_file: CredentialPath | None = None

    @model_validator(mode="after")
    def _require_url(self) -> Self:
        if not any(self._get_secret_sources()):
            raise ValueError("needs a url, url_env or url_file")
        return self
