"""Requests to the OpenID provider, and the validation of its ID token (OpenID Connect Core 1.0, 3.1.3.7).

Each step of a sign-in fetches the provider's metadata and keys again, so a rotated key applies at once.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App
from joserfc.errors import JoseError

from facestream.core.errors import FacestreamError
from facestream.gateway.oidc.claims import find_claim
from facestream.gateway.oidc.pending_sign_in import PendingSignIn
from facestream.gateway.oidc.transport import ProviderTransport, check_endpoint_url
from facestream.gateway.outputs.connection import describe_connection_error
from facestream.settings.oidc import Oidc

# Covers all the requests of one step of a sign-in.
PROVIDER_TIMEOUT_S = 15
# The tolerated difference between the provider's clock and this host's.
CLOCK_SKEW_S = 60
# A sign-in starts without credentials, so this bounds the threads and connections that anyone can occupy.
MAX_CONCURRENT_STEP_COUNT = 4
_MAX_CAUSE_LENGTH = 300
_step_semaphore = asyncio.Semaphore(MAX_CONCURRENT_STEP_COUNT)


class ProviderError(FacestreamError):
    """The provider is unreachable, has refused the request, or has sent an invalid response."""


async def create_authorization_url(settings: Oidc, sign_in: PendingSignIn) -> str:
    async with _open_client(settings) as client:
        authorization = await client.create_authorization_url(
            sign_in.redirect_uri,
            state=sign_in.state,
            nonce=sign_in.nonce,
            code_verifier=sign_in.code_verifier,
        )
        check_endpoint_url(client.server_metadata["authorization_endpoint"], settings.issuer)
        return authorization["url"]


async def fetch_claims(settings: Oidc, sign_in: PendingSignIn, code: str) -> dict[str, Any]:
    """Exchange `code` for an ID token, and return its validated claims.

    If it lacks the roles claim, the claims of the UserInfo endpoint are added.
    """
    async with _open_client(settings) as client:
        token = await client.fetch_access_token(
            sign_in.redirect_uri, code=code, code_verifier=sign_in.code_verifier
        )
        claims = await client.parse_id_token(token, sign_in.nonce, leeway=CLOCK_SKEW_S)
        if claims is None:
            raise ValueError("the token response has no id_token")
        _check_subject_and_audiences(claims, settings)
        if find_claim(claims, settings.roles_claim) is None and "userinfo_endpoint" in client.server_metadata:
            token["userinfo"] = claims  # Authlib compares the subject of the response with this one.
            return {**await client.userinfo(token=token), **claims}
        return dict(claims)


def _check_subject_and_audiences(claims: dict[str, Any], settings: Oidc) -> None:
    subject = claims["sub"]
    if not (isinstance(subject, str) and 0 < len(subject) <= 255 and subject.isprintable()):
        raise ValueError("the ID token's sub is not a string of 1 to 255 printable characters")
    audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
    for audience in audiences:
        if audience not in (settings.client_id, *settings.trusted_audiences):
            raise ValueError(f"the ID token's aud includes {audience!r}, which is not in trusted_audiences")


@asynccontextmanager
async def _open_client(settings: Oidc) -> AsyncIterator[StarletteOAuth2App]:
    """Yield a client with the provider's metadata, and convert each failure to a `ProviderError`."""
    try:
        async with asyncio.timeout(PROVIDER_TIMEOUT_S), _step_semaphore:
            client = await asyncio.to_thread(_create_client, settings)
            _apply_metadata(client, await client.load_server_metadata())
            yield client
    except TimeoutError:
        raise ProviderError(f"the identity provider did not respond within {PROVIDER_TIMEOUT_S} s") from None
    except httpx2.TransportError as error:
        cause = describe_connection_error(error)
        raise ProviderError(f"the identity provider cannot be reached: {cause}") from None
    except httpx2.HTTPStatusError as error:
        status_code, url = error.response.status_code, error.request.url
        raise ProviderError(f"the identity provider answered {url} with status {status_code}") from None
    # Authlib raises the built-in types for a document that lacks a member, or has one of another type.
    except (
        AuthlibBaseError,
        JoseError,
        httpx2.InvalidURL,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise ProviderError(f"sign-in with the identity provider failed: {cause}") from None


def _create_client(settings: Oidc) -> StarletteOAuth2App:
    """Blocks while it loads the CA certificates."""
    return StarletteOAuth2App(
        StarletteIntegration("oidc"),
        client_id=settings.client_id,
        client_secret=settings.read_secret(),
        issuer=settings.issuer,
        server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
        user_agent="facestream",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(("openid", *settings.scopes))),
            "code_challenge_method": "S256",
            "transport": ProviderTransport(settings),
            "trust_env": False,
            "timeout": None,
        },
    )


def _apply_metadata(client: StarletteOAuth2App, metadata: dict[str, Any]) -> None:
    """Select the client's authentication method, and exclude the signature algorithms with a shared key."""
    methods = metadata.get("token_endpoint_auth_methods_supported", ())
    if client.client_secret and "client_secret_post" in methods and "client_secret_basic" not in methods:
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    key = "id_token_signing_alg_values_supported"
    metadata[key] = [algorithm for algorithm in metadata.get(key, ()) if not algorithm.startswith("HS")]
