"""Requesting `/readyz` from the gateway that runs on a state directory."""

from pathlib import Path

import httpx2

from facestream.application.gateway_url import find_gateway_url
from facestream.core.errors import FacestreamError

# Longer than the gateway waits for the hub, so that the gateway's own explanation arrives.
REQUEST_TIMEOUT_S = 8.0


def require_ready_service(state_directory: Path) -> None:
    """Raise `FacestreamError`, with the cause, unless the gateway reports that the service is ready."""
    if not (url := find_gateway_url(state_directory)):
        raise FacestreamError(f"no gateway is running on {state_directory}")
    try:
        # The certificate need not name this local address, and neither side sends anything confidential.
        response = httpx2.get(f"{url}/readyz", verify=False, trust_env=False, timeout=REQUEST_TIMEOUT_S)
    except httpx2.HTTPError as error:
        raise FacestreamError(f"the gateway at {url} does not respond: {error}") from None
    if not response.is_success:
        raise FacestreamError(response.text.strip())
