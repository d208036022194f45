"""Detecting a host name that identifies this machine to other hosts but resolves locally to loopback."""

import ipaddress
import re
import socket

_LOOPBACK_NAME_PATTERN = re.compile(r"(?i)(^|[.-])(localhost\d?|loopback)(\.|$)")


def find_loopback_alias_address(host: str) -> str | None:
    """Return the address of the name `host` if it resolves only to loopback, and otherwise None.

    Debian's /etc/hosts maps the machine's own name to 127.0.1.1. An IP address, or a conventional loopback
    name such as `localhost`, selects loopback deliberately, and returns None.
    """
    if _LOOPBACK_NAME_PATTERN.search(host) or re.fullmatch(r"[\d.*]+|.*:.*", host):
        return None
    try:
        addresses = [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, socket.AF_INET)]
    except OSError, UnicodeError:
        return None
    return addresses[0] if all(ipaddress.ip_address(address).is_loopback for address in addresses) else None
