"""The secrets of a sign-in in progress, which the browser keeps in an encrypted cookie.

The gateway stores nothing, so unauthenticated requests can neither fill its memory nor evict a sign-in.
"""

import secrets
from typing import Self

import msgspec
from cryptography.fernet import Fernet, InvalidToken

# The time that a user has to authenticate at the provider.
SIGN_IN_TIMEOUT_S = 600
_FERNET = Fernet(Fernet.generate_key())


class PendingSignIn(msgspec.Struct, frozen=True):
    redirect_uri: str
    state: str = msgspec.field(default_factory=secrets.token_urlsafe)
    nonce: str = msgspec.field(default_factory=secrets.token_urlsafe)
    code_verifier: str = msgspec.field(default_factory=secrets.token_urlsafe)

    def encode_cookie(self) -> str:
        return _FERNET.encrypt(msgspec.json.encode(self)).hex()

    @classmethod
    def decode_cookie(cls, cookie: str, state: str) -> Self | None:
        """Return None if `cookie` has expired, is not from this process, or was not issued with `state`."""
        try:
            plaintext = _FERNET.decrypt(bytes.fromhex(cookie), SIGN_IN_TIMEOUT_S)
        except InvalidToken, ValueError:
            return None
        sign_in = msgspec.json.decode(plaintext, type=cls)
        return sign_in if state.isascii() and secrets.compare_digest(sign_in.state, state) else None
