"""The network addresses that a camera from the dashboard or the API may have."""

import ipaddress
import socket
import time
from contextlib import suppress

from facestream.core.errors import InputError

type IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address

# The cloud metadata and credential services that are not link-local.
_METADATA_NETWORKS_BY_PROVIDER = {
    "Akamai": ("fd00:a9fe:a9fe::1",),
    "Alibaba": ("100.100.100.200", "fd00:100::100:200"),
    "AWS": ("fd00:ec2::/32",),
    "Azure": ("168.63.129.16",),
    "Google": ("fd20:ce::254",),
    "Oracle": ("192.0.0.192", "fd00:c1::a9fe:a9fe"),
    "Scaleway": ("fd00:42::42",),
}
_METADATA_NETWORKS = tuple(
    ipaddress.ip_network(text) for texts in _METADATA_NETWORKS_BY_PROVIDER.values() for text in texts
)
# The last 32 bits are an IPv4 address: mapped, translated, compatible, and the two NAT64 prefixes.
_IPV4_EMBEDDING_NETWORKS = tuple(
    map(
        ipaddress.IPv6Network, ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96", "64:ff9b:1::/48")
    )
)


class ForbiddenAddressError(InputError):
    """The message completes a sentence about the host."""


def validate_host(host: str) -> None:
    """Raise `ForbiddenAddressError` if `host` is a forbidden address in any notation. No name is resolved."""
    with suppress(socket.gaierror, UnicodeError):
        _validate_addresses(_get_addresses(host, socket.AI_NUMERICHOST))


def resolve_host(host: str) -> list[str]:
    """Return the addresses of `host`, or raise `InputError` if it has none or any is forbidden.

    Connect to these addresses, never to `host`, which may resolve differently the next time.
    No message contains `host`, because it becomes a camera's `reason`, which every role can read.
    """
    try:
        addresses = _get_addresses(host, 0)
        _validate_addresses(addresses)
    except socket.gaierror, UnicodeError:
        raise InputError("cannot resolve the host name") from None
    except ForbiddenAddressError as error:
        raise ForbiddenAddressError(f"the host {error}") from None
    return addresses


def connect_to_addresses(addresses: list[str], port: int, timeout_s: float) -> socket.socket:
    """Return a TCP connection to the first of `addresses` that accepts it within its share of `timeout_s`."""
    deadline, cause = time.monotonic() + timeout_s, ""
    for index, address in enumerate(addresses):
        attempt_timeout_s = max(deadline - time.monotonic(), 0.01) / (len(addresses) - index)
        try:
            return socket.create_connection((address, port), attempt_timeout_s)
        except OSError as error:
            cause = error.strerror or f"no connection within {timeout_s:g} s"
    raise InputError(cause)


def select_address(host: str, port: int, timeout_s: float) -> str:
    """Return an allowed address of `host`. If it has several, return one that accepts a connection."""
    addresses = resolve_host(host)
    if len(addresses) == 1:
        return addresses[0]
    with connect_to_addresses(addresses, port, timeout_s) as connection:
        return connection.getpeername()[0]


def _get_addresses(host: str, flags: int) -> list[str]:
    results = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)
    return list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in results))


def _validate_addresses(addresses: list[str]) -> None:
    for address in map(ipaddress.ip_address, addresses):
        if kind := _classify_forbidden_address(address):
            raise ForbiddenAddressError(f"is {kind} address, which only the configuration file may name")


def _classify_forbidden_address(address: IpAddress) -> str | None:
    if address.is_link_local:
        return "a link-local"
    if any(address in network for network in _METADATA_NETWORKS):
        return "a cloud metadata"
    if address.is_multicast or address.is_unspecified:
        return "a multicast" if address.is_multicast else "the unspecified"
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _IPV4_EMBEDDING_NETWORKS):
            return _classify_forbidden_address(ipaddress.IPv4Address(address.packed[-4:]))
        if address.sixtofour:
            return _classify_forbidden_address(address.sixtofour)
    return None
