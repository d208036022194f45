"""The HTTP transport of the SOAP client, which connects to one checked address only."""

import re
from contextlib import closing
from pathlib import Path

import httpx2
import zeep

from facestream.core.address_guard import select_address
from facestream.core.errors import InputError
from facestream.core.network_url import NetworkUrl
from facestream.media.ffmpeg_errors import AuthenticationError, SourceTimeoutError
from facestream.media.onvif.types import OnvifLogin
from facestream.media.source_guard import REDIRECT_REASON, create_tls_context

REQUEST_TIMEOUT_S = 10.0
# The profiles of a recorder with 128 channels take about 2 MB.
MAX_RESPONSE_BYTES = 8 << 20
LOGIN_REFUSED_REASON = "the device refused the login; some cameras need a separate ONVIF user"
# ONVIF's fault code, or one of WS-Security. Devices send them with status 400, 500 or even 200.
_AUTHENTICATION_FAULT_PATTERN = re.compile(rb"(?i)not ?authorized|FailedAuthentication|InvalidSecurity")


class _PinnedHttpTransport(httpx2.HTTPTransport):
    def __init__(self, device_url: NetworkUrl, login: OnvifLogin) -> None:
        super().__init__(verify=create_tls_context(login.ca_certificate, login.check_certificate))
        self._address = select_address(device_url.host, device_url.port, REQUEST_TIMEOUT_S)
        self._server_name = login.certificate_name or device_url.host

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        """Return the response with at most `MAX_RESPONSE_BYTES` of body, which is never decompressed."""
        pinned_request = httpx2.Request(
            request.method,
            request.url.copy_with(host=self._address),
            headers=request.headers,
            content=request.content,
            extensions={**request.extensions, "sni_hostname": self._server_name},
        )
        body = bytearray()
        with closing(super().handle_request(pinned_request)) as response:
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise InputError(
                        f"the device's reply is over the limit of {MAX_RESPONSE_BYTES >> 20} MiB"
                    )
        response.headers.pop("Content-Encoding", None)
        return httpx2.Response(response.status_code, headers=response.headers, content=bytes(body))


class DeviceTransport(zeep.Transport):
    """Unlike zeep's own, it uses no proxy, follows no redirect, and downloads no schema."""

    def __init__(self, device_url: NetworkUrl, login: OnvifLogin) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.http_client = httpx2.Client(
            transport=_PinnedHttpTransport(device_url, login),
            auth=httpx2.DigestAuth(login.username, login.password) if login.username else None,
            headers={"Accept-Encoding": "identity"},
            timeout=REQUEST_TIMEOUT_S,
            trust_env=False,
        )

    def load(self, url: str) -> bytes:
        return Path(url).read_bytes()

    def post(self, address: str, message: bytes, headers: dict[str, str]) -> httpx2.Response:
        try:
            response = self.http_client.post(address, content=message, headers=headers)
        except httpx2.TimeoutException:
            raise SourceTimeoutError(REQUEST_TIMEOUT_S) from None
        except httpx2.ConnectError as error:
            raise InputError(f"cannot connect to the device: {error}") from None
        except httpx2.HTTPError:
            raise InputError("the device's reply is not valid HTTP") from None
        if 300 <= response.status_code < 400:
            raise InputError(REDIRECT_REASON)
        is_fault = response.is_error or b"Fault>" in response.content
        if response.status_code in (401, 403) or (
            is_fault and _AUTHENTICATION_FAULT_PATTERN.search(response.content)
        ):
            raise AuthenticationError(LOGIN_REFUSED_REASON)
        return response
