"""Base classes of the settings models, including those that contain a secret."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    SecretStr,
    SerializerFunctionWrapHandler,
    field_serializer,
    model_validator,
)

from facestream.settings.types import CredentialPath


class SettingsModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    @field_serializer("*", when_used="json", mode="wrap")
    def _serialize_field(self, value: Any, default_serializer: SerializerFunctionWrapHandler) -> Any:
        """Write secrets in plain text: JSON is used only to pass settings to the child processes of `run`."""
        if isinstance(value, dict) and all(isinstance(item, SecretStr) for item in value.values()):
            return {key: item.get_secret_value() for key, item in value.items()}
        return value.get_secret_value() if isinstance(value, SecretStr) else default_serializer(value)


class SecretSettings(SettingsModel):
    """Settings with a secret from one of the fields NAME, NAME_env and NAME_file, for NAME = SECRET_FIELD."""

    SECRET_FIELD: ClassVar[str]

    def _get_secret_sources(self) -> tuple[SecretStr | None, str | None, Path | None]:
        """Return the literal secret, the environment variable's name and the file's path."""
        name = self.SECRET_FIELD
        return getattr(self, name), getattr(self, f"{name}_env"), getattr(self, f"{name}_file")

    @model_validator(mode="after")
    def _validate_single_secret_source(self) -> Self:
        if sum(source is not None for source in self._get_secret_sources()) > 1:
            name = self.SECRET_FIELD
            raise ValueError(f"has more than one of {name}, {name}_env and {name}_file")
        return self

    def resolve_secret(self) -> Self:
        """Return a copy in which the result of `read_secret` is the literal secret."""
        secret, name = self.read_secret(), self.SECRET_FIELD
        literal_secret = None if secret is None else SecretStr(secret)
        return self.model_copy(update={name: literal_secret, f"{name}_env": None, f"{name}_file": None})

    def read_secret(self) -> str | None:
        """Return the secret in plain text, or raise `LookupError` if its variable or file is unavailable.

        The secret is read on demand, so commands that do not use it need no access to it.
        """
        literal_secret, variable_name, path = self._get_secret_sources()
        if variable_name:
            if variable_name not in os.environ:
                raise LookupError(f"{self.SECRET_FIELD}_env: {variable_name} is not set")
            return os.environ[variable_name]
        if path:
            try:
                return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError) as error:
                cause = getattr(error, "strerror", "it is not UTF-8 text")
                raise LookupError(f"{self.SECRET_FIELD}_file: cannot read {path}: {cause}") from None
        return literal_secret.get_secret_value() if literal_secret else None


class CredentialSettings(SecretSettings):
    SECRET_FIELD = "password"

    username: str | None = None
    password: SecretStr | None = None
    password_env: str | None = None
    password_file: CredentialPath | None = None
