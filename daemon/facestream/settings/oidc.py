"""The settings of sign-in with OpenID Connect."""

from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from facestream.core.loopback import is_loopback_host
from facestream.core.roles import Role
from facestream.settings.secrets import SecretSettings
from facestream.settings.types import STRING_TO_LIST_VALIDATOR, ConfigPath, CredentialPath


def is_secure_url(url: str) -> bool:
    """Return True if `url` is https://, or http:// with a loopback host."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and url.isprintable():
            return parts.scheme == "https" or (parts.scheme == "http" and is_loopback_host(parts.hostname))
    return False


def _validate_base_url(url: str) -> str:
    if not is_secure_url(url):
        raise ValueError("is not an https:// URL (http:// is allowed on loopback only)")
    if "?" in url or "#" in url or "@" in urlsplit(url).netloc:
        raise ValueError("has a query, a fragment or credentials")
    return url


_BaseUrl = Annotated[str, AfterValidator(_validate_base_url)]
_Text = Annotated[str, Field(min_length=1)]
_TextList = Annotated[tuple[_Text, ...], STRING_TO_LIST_VALIDATOR]


class Oidc(SecretSettings):
    """An OpenID provider, and the values of its `roles_claim` that grant each role."""

    SECRET_FIELD = "client_secret"

    issuer: _BaseUrl
    client_id: _Text
    client_secret: SecretStr | None = None
    client_secret_env: str | None = None
    client_secret_file: CredentialPath | None = None
    # There is no default, because the provider's own "admin" role may be meant for another application.
    roles: dict[Role, _TextList] = Field(min_length=1)
    roles_claim: _Text = "roles"
    name_claim: _Text = "preferred_username"
    scopes: _TextList = ("profile",)
    trusted_audiences: _TextList = ()
    redirect_url: _BaseUrl | None = None
    ca_file: ConfigPath | None = None
    label: str = Field("single sign-on", min_length=1, max_length=64)
