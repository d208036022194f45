"""A stand-in OpenID provider, whose responses a test can make invalid."""

import base64
import hashlib
import json
import secrets
import time
from contextlib import ExitStack
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

from tests.support.cameras import serve_http

CLIENT_ID, CLIENT_SECRET = "facestream", "the-client-secret"
DISCOVERY_PATH = "/.well-known/openid-configuration"


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def generate_signing_key(key_id="key-1"):
    return ECKey.generate_key("P-256", {"kid": key_id})


class StandInProvider(ExitStack):
    """Authenticates every browser at once, and verifies the client's secret, redirect URI and PKCE."""

    def __init__(self, certificate=None):
        super().__init__()
        port = self.enter_context(serve_http(self._handle_request, certificate))
        self.issuer = f"{'https' if certificate else 'http'}://127.0.0.1:{port}"
        self._authorization_requests = {}
        self.reset_responses()

    def reset_responses(self):
        self.key, self.requested_paths = generate_signing_key(), []
        # A claim with the value None is omitted from the ID token.
        self.claims = {"sub": "subject-1", "preferred_username": "olive", "roles": ["guards"]}
        self.userinfo = {"sub": "subject-1"}
        self.encode_id_token = lambda claims: jwt.encode(
            {"alg": "ES256", "kid": self.key.kid}, claims, self.key
        )
        self.handlers_by_path = {}
        self.metadata = {
            "issuer": self.issuer,
            **{
                f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")
            },
            "jwks_uri": f"{self.issuer}/jwks",
            "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        }

    def build_settings(self, **overrides):
        roles = {"admin": "it", "operator": ["guards", "reception"], "viewer": "staff"}
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        return {"issuer": self.issuer, **client, "roles": roles, **overrides}

    def authorize_request(self, authorization_url):
        """Return the query parameters with which the browser is redirected to the client."""
        parameters, code = dict(parse_qsl(urlsplit(authorization_url).query)), secrets.token_urlsafe()
        self._authorization_requests[code] = parameters
        return {"code": code, "state": parameters["state"]}

    def _handle_request(self, request):
        url = urlsplit(request.path)
        self.requested_paths.append(url.path)
        if url.path in self.handlers_by_path:
            return self.handlers_by_path[url.path](request)
        if url.path == "/authorization":
            query = urlencode(self.authorize_request(request.path))
            return request.send_headers(
                302, {"Location": f"{dict(parse_qsl(url.query))['redirect_uri']}?{query}"}
            )
        documents = {
            DISCOVERY_PATH: self.metadata,
            "/jwks": {"keys": [self.key.as_dict(private=False)]},
            "/userinfo": self.userinfo,
        }
        document = self._issue_token(request) if url.path == "/token" else documents[url.path]
        request.send_headers(400 if "error" in document else 200, {"Content-Type": "application/json"})
        return request.wfile.write(json.dumps(document).encode())

    def _issue_token(self, request):
        form = dict(parse_qsl(request.rfile.read(int(request.headers["Content-Length"])).decode()))
        if self.metadata["token_endpoint_auth_methods_supported"] == ["client_secret_post"]:
            credentials = f"{form.get('client_id')}:{form.get('client_secret')}"
        else:
            credentials = base64.b64decode(
                request.headers.get("Authorization", "").removeprefix("Basic ")
            ).decode()
        if credentials != f"{CLIENT_ID}:{CLIENT_SECRET}":
            return {"error": "invalid_client"}
        authorization = self._authorization_requests.pop(form["code"], {})
        expected_parameters = {
            "code_challenge": encode_base64url(hashlib.sha256(form["code_verifier"].encode()).digest()),
            "code_challenge_method": "S256",
            "redirect_uri": form["redirect_uri"],
        }
        if not authorization.items() >= expected_parameters.items():
            return {"error": "invalid_grant"}
        now_s = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now_s, "exp": now_s + 600}
        claims |= {"nonce": authorization["nonce"]} | self.claims
        id_token = self.encode_id_token({name: value for name, value in claims.items() if value is not None})
        return {"access_token": "opaque", "token_type": "Bearer"} | (
            {"id_token": id_token} if id_token else {}
        )
