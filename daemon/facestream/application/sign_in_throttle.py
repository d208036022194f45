"""Limits on failed password attempts, per account and per address."""

import ipaddress
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class RateLimit:
    burst_count: int
    """The consecutive failures that are allowed without delay."""
    interval_s: float
    """After those, one attempt is allowed per interval."""


@dataclass(frozen=True)
class ThrottleParameters:
    account_limit: RateLimit = RateLimit(5, 60)
    """At most 65 guesses at one password in an hour."""
    address_limit: RateLimit = RateLimit(20, 30)
    """Higher, because the users of an office may share an address."""
    max_entry_count: int = 10_000
    """Bounds the memory to a few MB."""


class PasswordAttempt(NamedTuple):
    account_key: Hashable
    """Identifies the name that was entered, whether or not such an account exists."""
    address: str
    is_known_address: bool
    """Whether the account has signed in from `address` before."""


class SignInThrottle:
    """Token buckets, each stored as the time at which it is full again. Times are monotonic seconds.

    Each known address of an account has a bucket of its own, so failures elsewhere cannot lock the user out.
    """

    def __init__(self, parameters: ThrottleParameters | None = None) -> None:
        self._parameters = parameters or ThrottleParameters()
        self._refill_times: dict[Hashable, float] = {}

    @property
    def entry_count(self) -> int:
        return len(self._refill_times)

    def reserve_attempt(self, attempt: PasswordAttempt, now: float) -> float:
        """Count `attempt` as failed and return 0, or return the seconds until it is allowed.

        Counting precedes the verification, so that concurrent attempts cannot exceed the limit.
        """
        limits = self._get_limits(attempt)
        refill_times = {
            key: max(self._refill_times.get(key, now), now) + limit.interval_s
            for key, limit in limits.items()
        }
        delay_s = max(
            refill_times[key] - now - limit.burst_count * limit.interval_s for key, limit in limits.items()
        )
        if delay_s > 0:
            return delay_s
        # The fullest bucket is evicted, so a flood of new names does not reset an account under attack.
        while len(self._refill_times) + len(limits) > self._parameters.max_entry_count:
            del self._refill_times[min(self._refill_times, key=self._refill_times.__getitem__)]
        self._refill_times |= refill_times
        return 0

    def refund_attempt(self, attempt: PasswordAttempt) -> None:
        """Undo `reserve_attempt` after a success."""
        for key, limit in self._get_limits(attempt).items():
            if key in self._refill_times:
                self._refill_times[key] -= limit.interval_s

    def _get_limits(self, attempt: PasswordAttempt) -> dict[Hashable, RateLimit]:
        account_key = (attempt.account_key, attempt.address if attempt.is_known_address else None)
        return {account_key: self._parameters.account_limit, attempt.address: self._parameters.address_limit}


def compute_address_key(host: str) -> str:
    """Return an IPv4 address, or the /64 network of an IPv6 address, all of which one host can use."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return str(address)
