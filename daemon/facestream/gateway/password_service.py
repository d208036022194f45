"""Verifies and hashes passwords on one worker thread, which bounds their CPU and memory use."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from facestream.application.access import AccessDeniedError
from facestream.application.passwords import hash_new_password, verify_password
from facestream.application.sign_in_throttle import PasswordAttempt, SignInThrottle
from facestream.application.tokens import hash_secret
from facestream.gateway.authentication import Authenticator
from facestream.storage.accounts import Account
from facestream.storage.text_normalization import compute_name_key

# Beyond this many queued verifications, only the known addresses of an account are served.
MAX_PENDING_COUNT = 32


class PasswordService:
    """For use on the event loop's thread."""

    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator
        self._throttle = SignInThrottle()
        self._executor = ThreadPoolExecutor(1, "password")
        self._pending_count = 0

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def find_user(self, name: str) -> Account | None:
        return self._authenticator.get_store().find_by_key("user", compute_name_key(name))

    async def hash_new_password(self, password: str, account_name: str) -> str:
        return await self._run_in_worker(hash_new_password, password, account_name)

    async def verify_password(self, name: str, password: str, address: str) -> Account | None:
        """Return the enabled user with `name` and `password`. Raise `AccessDeniedError` if throttled."""
        account = self.find_user(name)
        password_hash = account.secret_hash if account else None
        attempt = PasswordAttempt(
            # A new password has a new key, so a reset lifts the account's limit, also from another process.
            hash_secret(f"{password_hash} {compute_name_key(name)}"),
            address,
            account is not None and self._authenticator.get_store().is_known_address(account.id, address),
        )
        if self._pending_count >= MAX_PENDING_COUNT and not attempt.is_known_address:
            raise AccessDeniedError(429, "throttled", "too many sign-ins are in progress; retry in 5 s", 5)
        if delay_s := math.ceil(self._throttle.reserve_attempt(attempt, time.monotonic())):
            raise AccessDeniedError(
                429, "throttled", f"too many failed attempts; retry in {delay_s} s", delay_s
            )
        is_match = await self._run_in_worker(verify_password, password, password_hash)
        if not is_match or not account or account.is_disabled:
            return None
        self._throttle.refund_attempt(attempt)
        return account

    async def _run_in_worker[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        self._pending_count += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)
        finally:
            self._pending_count -= 1
