"""The OpenID Connect client, against a stand-in provider that sends valid and invalid responses."""

import asyncio
import gzip
import json
import time

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey
from pydantic import ValidationError

from facestream.gateway.oidc import provider as provider_module
from facestream.gateway.oidc.claims import select_name, select_role
from facestream.gateway.oidc.pending_sign_in import SIGN_IN_TIMEOUT_S, PendingSignIn
from facestream.gateway.oidc.provider import ProviderError, create_authorization_url, fetch_claims
from facestream.gateway.oidc.transport import MAX_RESPONSE_BYTES, check_endpoint_url
from facestream.settings.oidc import Oidc
from tests.gateway.oidc_provider import (
    CLIENT_ID,
    CLIENT_SECRET,
    DISCOVERY_PATH,
    StandInProvider,
    encode_base64url,
    generate_signing_key,
)
from tests.support.certificates import create_self_signed_certificate
from tests.support.system import find_free_port

YEAR_2001_S, YEAR_2200_S = 1_000_000_000, 7_258_118_400


@pytest.fixture
def provider():
    with StandInProvider() as stand_in:
        yield stand_in


def run_sign_in(provider, **settings_overrides):
    """Run the authorization code flow, and return the claims."""
    settings, sign_in = (
        Oidc(**provider.build_settings(**settings_overrides)),
        PendingSignIn("http://127.0.0.1/"),
    )

    async def run_flow():
        callback = provider.authorize_request(await create_authorization_url(settings, sign_in))
        return await fetch_claims(settings, sign_in, callback["code"])

    return asyncio.run(run_flow())


def create_settings(**overrides):
    roles = {"admin": "it", "operator": "/site/guards", "viewer": ["staff", "guests"]}
    return Oidc(**{"issuer": "https://id.example.org", "client_id": CLIENT_ID, "roles": roles} | overrides)


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_valid_id_token_is_accepted_without_a_userinfo_request(provider, method):
    provider.metadata["token_endpoint_auth_methods_supported"] = [method]
    assert run_sign_in(provider).items() >= provider.claims.items()
    assert "/userinfo" not in provider.requested_paths


@pytest.mark.parametrize(
    ("claims", "expected_message"),
    [
        ({"iss": "https://other.example.org"}, "iss"),
        ({"iss": None}, "iss"),
        ({"aud": "other-client"}, "aud"),
        ({"aud": [CLIENT_ID, "other-client"], "azp": CLIENT_ID}, "not in trusted_audiences"),
        ({"azp": "other-client"}, "azp"),
        ({"nonce": "another"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"exp": YEAR_2001_S}, "expired"),
        ({"exp": None}, "exp"),
        ({"iat": YEAR_2200_S}, "future"),
        ({"nbf": YEAR_2200_S}, "not yet valid"),
        ({"sub": None}, "sub"),
        ({"sub": ""}, "sub"),
        ({"at_hash": "AAAAAAAAAAAAAAAAAAAAAA"}, "at_hash"),
    ],
)
def test_id_token_with_invalid_claim_is_rejected(provider, claims, expected_message):
    provider.claims |= claims
    with pytest.raises(ProviderError, match=f"failed: .*{expected_message}"):
        run_sign_in(provider)


def test_trusted_audience_is_accepted(provider):
    provider.claims |= {"aud": [CLIENT_ID, "project"], "azp": CLIENT_ID}
    assert run_sign_in(provider, trusted_audiences="project")["sub"] == "subject-1"


@pytest.mark.parametrize("audiences", ["project", ["project"], []])
def test_audiences_must_include_the_client(provider, audiences):
    provider.claims |= {"aud": audiences, "azp": CLIENT_ID}
    with pytest.raises(ProviderError, match="aud"):
        run_sign_in(provider, trusted_audiences="project")


def encode_unsigned_token(claims):
    parts = ({"alg": "none", "kid": "key-1"}, claims)
    return "".join(f"{encode_base64url(json.dumps(part).encode())}." for part in parts)


def create_token_encoder(algorithm, key, key_id="key-1"):
    return lambda claims: jwt.encode({"alg": algorithm, "kid": key_id}, claims, key)


@pytest.mark.parametrize(
    ("encode_id_token", "expected_message"),
    [
        (create_token_encoder("ES256", generate_signing_key()), "bad_signature"),
        (create_token_encoder("ES256", generate_signing_key(), "unpublished"), "invalid_key_id"),
        (create_token_encoder("HS256", OctKey.import_key(CLIENT_SECRET)), "unsupported_algorithm"),
        (encode_unsigned_token, "unsupported_algorithm"),
        (lambda _: "text", "decode_error"),
        (lambda _: None, "no id_token"),
    ],
)
def test_id_token_without_the_providers_signature_is_rejected(provider, encode_id_token, expected_message):
    provider.encode_id_token = encode_id_token
    with pytest.raises(ProviderError, match=expected_message):
        run_sign_in(provider)


def test_rotated_key_is_accepted_and_retired_key_is_rejected(provider):
    run_sign_in(provider)
    retired_key, provider.key = provider.key, generate_signing_key("key-2")
    run_sign_in(provider)
    provider.encode_id_token = create_token_encoder("ES256", retired_key)
    with pytest.raises(ProviderError, match="invalid_key_id"):
        run_sign_in(provider)


def test_userinfo_supplies_roles_for_the_same_subject_only(provider):
    provider.claims["roles"], provider.userinfo["roles"] = None, ["it"]
    assert run_sign_in(provider)["roles"] == ["it"]
    provider.userinfo["sub"] = "subject-2"
    with pytest.raises(ProviderError, match="sub does not match"):
        run_sign_in(provider)


def test_wrong_client_secret_is_reported_without_its_value(provider):
    with pytest.raises(ProviderError, match="invalid_client") as error:
        run_sign_in(provider, client_secret="outdated")
    assert "outdated" not in str(error.value)


@pytest.mark.parametrize(
    ("metadata", "expected_message"),
    [
        ({"issuer": "https://other.example.org"}, "does not match"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "not an https:// URL"),
        ({"token_endpoint": "ftp://127.0.0.1/token"}, "not an https:// URL"),
        ({"jwks_uri": None}, "jwks_uri"),
    ],
)
def test_invalid_metadata_is_rejected(provider, metadata, expected_message):
    provider.metadata |= metadata
    with pytest.raises(ProviderError, match=expected_message):
        run_sign_in(provider)


@pytest.mark.parametrize(
    ("url", "issuer"),
    [("http://id.example.org/", "http://127.0.0.1"), ("http://127.0.0.1/", "https://id.example.org")],
)
def test_unencrypted_endpoint_requires_loopback_for_it_and_the_issuer(url, issuer):
    with pytest.raises(ValueError, match="not an https:// URL"):
        check_endpoint_url(url, issuer)


@pytest.mark.parametrize(
    ("status_code", "headers", "body", "expected_message"),
    [
        (200, {}, b" " * (MAX_RESPONSE_BYTES + 1), "exceeds"),
        (200, {"Content-Encoding": "gzip"}, gzip.compress(b"{}"), "compressed"),
        (200, {}, b"<html>", "failed"),
        (200, {}, b"[]", "failed"),
        (302, {"Location": "/jwks"}, b"", "status 302"),
        (500, {}, b"", "status 500"),
    ],
    ids=["oversized", "compressed", "html", "array", "redirect", "error"],
)
def test_unusable_response_is_reported(provider, status_code, headers, body, expected_message):
    def send_response(request):
        request.send_headers(status_code, headers)
        request.wfile.write(body)

    provider.handlers_by_path[DISCOVERY_PATH] = send_response
    with pytest.raises(ProviderError, match=expected_message):
        run_sign_in(provider)


def test_unresponsive_provider_times_out(provider, monkeypatch):
    monkeypatch.setattr(provider_module, "PROVIDER_TIMEOUT_S", 0.2)
    provider.handlers_by_path[DISCOVERY_PATH] = lambda request: request.server.stop_event.wait()
    with pytest.raises(ProviderError, match="did not respond within"):
        run_sign_in(provider)


def test_certificate_is_verified_and_environment_proxy_is_ignored(directory, monkeypatch):
    monkeypatch.setenv("all_proxy", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("no_proxy", "")
    certificate = create_self_signed_certificate(directory, "provider", "subjectAltName=IP:127.0.0.1")
    with StandInProvider(certificate) as provider:
        with pytest.raises(ProviderError, match="certificate verify failed"):
            run_sign_in(provider)
        assert run_sign_in(provider, ca_file=certificate[0])["sub"] == "subject-1"


@pytest.mark.parametrize(
    ("roles_claim", "claims", "expected_role"),
    [
        ("roles", {"roles": ["staff", "it"]}, "admin"),
        ("roles", {"roles": "guests"}, "viewer"),
        ("roles", {"roles": {"it": {}}}, "admin"),
        ("groups", {"groups": [7, None, {}, "/site/guards"]}, "operator"),
        ("realm_access.roles", {"realm_access": {"roles": ["staff"]}}, "viewer"),
        ("resource_access.a.b.roles", {"resource_access": {"a": {}, "a.b": {"roles": ["it"]}}}, "admin"),
        ("https://example.org/roles", {"https://example.org/roles": ["it"]}, "admin"),
        ("roles", {"roles": ["admin", "IT", "it "]}, None),
        ("roles", {"roles": "visitors"}, None),
        ("roles", {"groups": ["it"]}, None),
        ("realm_access.roles", {"realm_access": ["it"]}, None),
    ],
)
def test_role_is_the_highest_that_the_claim_grants(roles_claim, claims, expected_role):
    assert select_role(claims, create_settings(roles_claim=roles_claim)) == expected_role


def test_name_falls_back_to_email_then_subject():
    claims = {"sub": "subject-1", "preferred_username": " "}
    assert select_name(claims, create_settings()) == "subject-1"
    assert select_name(claims | {"email": "olive@example.org"}, create_settings()) == "olive@example.org"


@pytest.mark.parametrize(
    "overrides",
    [
        {"issuer": "http://id.example.org"},
        {"issuer": "http://127.0.0.1.example.org"},
        {"issuer": "https://id.example.org/?realm=site"},
        {"issuer": "id.example.org"},
        {"redirect_url": "http://nvr.example.org/"},
        {"roles": {}},
        {"roles": {"owner": "it"}},
    ],
)
def test_invalid_settings_are_rejected(overrides):
    with pytest.raises(ValidationError, match=next(iter(overrides))):
        create_settings(**overrides)


def test_cookie_is_valid_only_with_its_state_until_it_expires(monkeypatch):
    sign_in = PendingSignIn("http://127.0.0.1/")
    cookie = sign_in.encode_cookie()
    assert PendingSignIn.decode_cookie(cookie, sign_in.state) == sign_in
    assert PendingSignIn.decode_cookie(cookie, "é") is None
    assert PendingSignIn.decode_cookie(cookie[:-8], sign_in.state) is None
    expiry_time_s = time.time() + SIGN_IN_TIMEOUT_S + 2
    monkeypatch.setattr(time, "time", lambda: expiry_time_s)
    assert PendingSignIn.decode_cookie(cookie, sign_in.state) is None
