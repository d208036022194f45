"""Checks of where a request comes from. Each `check_` function raises `AccessDeniedError`."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import Request

from facestream.application.access import AccessDeniedError
from facestream.core.loopback import is_loopback_host
from facestream.gateway.context import GatewayContext
from facestream.settings.models import Settings

# Probes and scrapers connect directly, not through the reverse proxy.
MONITORING_PATHS = ("/healthz", "/readyz", "/metrics")


class OriginChecker:
    def __init__(self, context: GatewayContext) -> None:
        self._context = context
        hostname = socket.gethostname().lower()
        listen_hostname = _parse_hostname(f"//{context.settings.http}")
        self._local_hostnames = {"localhost", hostname, f"{hostname}.local", listen_hostname}

    def check_host(self, request: Request) -> None:
        """Reject an unknown host name, to prevent DNS rebinding. An IP address cannot be rebound."""
        hostname = _parse_hostname(f"//{request.headers.get('host', '')}")
        is_known_name = hostname in self._local_hostnames or self._is_configured_hostname(hostname)
        if is_known_name or _is_ip_address(hostname):
            return
        message = f"the host name {hostname!r} is not allowed; add it to http_hosts in the configuration"
        raise AccessDeniedError(421, "unknown_host", message)

    def check_origin(self, request: Request) -> None:
        """Reject a request that a browser sends on behalf of another origin."""
        headers = request.headers
        origin = headers.get("origin")
        is_allowed_origin = (
            origin is None
            or origin.partition("://")[2] == headers["host"]
            or self._is_configured_hostname(_parse_hostname(origin))
        )
        if not is_allowed_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise AccessDeniedError(403, "cross_origin", "cross-origin requests are not allowed")

    def _is_configured_hostname(self, hostname: str) -> bool:
        return hostname in (name.lower() for name in self._context.settings.http_hosts)


def check_encryption(request: Request) -> None:
    """Reject a request that bypassed the reverse proxy, or that the proxy received without TLS."""
    if request.scope["scheme"] == "https" or request.scope["path"] in MONITORING_PATHS:
        return
    if not (request.client and is_loopback_host(request.client.host)):
        raise AccessDeniedError(
            403,
            "unencrypted",
            "unencrypted HTTP is refused beyond loopback; connect through a proxy that is listed in "
            "reverse_proxies and sends X-Forwarded-Proto: https",
        )


def is_hsts_safe(request: Request, settings: Settings) -> bool:
    """Return True if `request` addresses a configured host name on port 443, with the site's certificate.

    HSTS stops a browser from accepting a generated certificate, and from using HTTP on any port of the host.
    Behind a proxy, neither the certificate nor the port that the browser sees is known.
    """
    if not settings.tls or settings.reverse_proxies:
        return False
    host = request.headers.get("host", "").lower().removesuffix(":443")
    return host in map(str.lower, settings.http_hosts) and not (_is_ip_address(host) or host == "localhost")


def _is_ip_address(hostname: str) -> bool:
    with suppress(ValueError):
        ipaddress.ip_address(hostname.strip("[]"))
        return True
    return False


def _parse_hostname(url: str) -> str:
    """Return the lowercase host of `url`, or an empty string if it is absent or malformed."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
