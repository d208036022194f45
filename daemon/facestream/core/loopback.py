"""Classifying a listen or connect address as reachable from this host only, or from others too."""

import ipaddress


def parse_host(address: str) -> str:
    """Return the host of HOST:PORT or tcp://HOST:PORT, without the brackets of an IPv6 address."""
    return address.removeprefix("tcp://").rpartition(":")[0].strip("[]")


def is_loopback_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", "lo")
