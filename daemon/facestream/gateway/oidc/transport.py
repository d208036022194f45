"""The HTTP transport for requests to the OpenID provider."""

from contextlib import aclosing
from urllib.parse import urlsplit

import httpx2

from facestream.gateway.outputs.connection import create_tls_context
from facestream.settings.oidc import Oidc, is_secure_url

# Discovery documents, key sets and tokens are tens of KiB at most.
MAX_RESPONSE_BYTES = 1 << 20


def check_endpoint_url(url: str, issuer: str) -> None:
    """Raise `ValueError` unless `url` is https://, or both `url` and `issuer` are http:// on loopback."""
    if not is_secure_url(url) or urlsplit(url).scheme not in ("https", urlsplit(issuer).scheme):
        raise ValueError(f"the endpoint {url!r} is not an https:// URL")


class ProviderTransport(httpx2.AsyncHTTPTransport):
    """Refuses insecure endpoints, and responses that are compressed or exceed `MAX_RESPONSE_BYTES`."""

    def __init__(self, settings: Oidc) -> None:
        super().__init__(verify=create_tls_context(settings.ca_file, "oidc"), trust_env=False)
        self._issuer = settings.issuer

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        check_endpoint_url(str(request.url), self._issuer)
        request.headers["Accept-Encoding"] = "identity"
        body = bytearray()
        async with aclosing(await super().handle_async_request(request)) as response:
            if response.headers.get("Content-Encoding", "identity") != "identity":
                raise ValueError(f"the response of {request.url} is compressed, which was not requested")
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise ValueError(f"the response of {request.url} exceeds {MAX_RESPONSE_BYTES} bytes")
        return httpx2.Response(response.status_code, headers=response.headers, content=bytes(body))
