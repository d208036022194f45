"""The rules for a new password, and Argon2id hashing. Only one thread may use these functions at a time."""

import secrets
from dataclasses import dataclass
from functools import cache

lazy import argon2
lazy from zxcvbn import zxcvbn

from facestream.core.errors import InputError


@dataclass(frozen=True)
class PasswordParameters:
    min_length: int = 12
    """Characters. OWASP ASVS requires 8."""
    max_length: int = 128
    """Characters. OWASP ASVS requires that 64 are allowed."""
    min_strength_score: int = 3
    """On zxcvbn's scale of 0 to 4. 3 is an estimated 10^8 guesses."""
    rated_length: int = 64
    """The leading characters that zxcvbn rates. Its time grows quadratically with the length."""
    memory_kib: int = 32 << 10
    """With `pass_count`, above OWASP's minimum of 19 MiB and 2 passes, and small beside the gateway."""
    pass_count: int = 3


PASSWORD_PARAMETERS = PasswordParameters()
# A password is rated as if an attacker tried these and the account's name first.
CONTEXT_WORDS = ("facestream", "camera", "dashboard", "viewer", "operator", "admin")


def hash_new_password(password: str, account_name: str) -> str:
    """Return the hash of `password`, or raise an `InputError` that names the rule that it violates."""
    parameters = PASSWORD_PARAMETERS
    if not parameters.min_length <= len(password) <= parameters.max_length:
        raise InputError(
            f"the password has {len(password)} characters "
            f"(allowed: {parameters.min_length} to {parameters.max_length})"
        )
    rating = zxcvbn(password[: parameters.rated_length], [account_name, *CONTEXT_WORDS])
    if rating["score"] < parameters.min_strength_score:
        raise InputError(
            "the password is too easy to guess: it consists of common passwords, names or patterns; "
            "use several unrelated words, or a password manager"
        )
    return _create_hasher().hash(_encode_password(password))


def verify_password(password: str, password_hash: str | None) -> bool:
    """Without a `password_hash`, return False after the same work, so that timing reveals no account name."""
    decoy_hash = _create_decoy_hash()
    try:
        return _create_hasher().verify(password_hash or decoy_hash, _encode_password(password))
    except argon2.exceptions.VerifyMismatchError:
        return False


def _create_hasher() -> argon2.PasswordHasher:
    return argon2.PasswordHasher(PASSWORD_PARAMETERS.pass_count, PASSWORD_PARAMETERS.memory_kib, 1)


@cache
def _create_decoy_hash() -> str:
    return _create_hasher().hash(secrets.token_bytes())


def _encode_password(password: str) -> bytes:
    return password.encode(errors="surrogatepass")
