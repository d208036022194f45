"""Streaming encryption in the age format (age-encryption.org/v1), and parsing of its keys."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import IO

import pyrage  # type: ignore[import-untyped]
from pyrage import ssh, x25519

from facestream.core.errors import SetupError

AGE_HEADER = b"age-encryption.org/v1\n"
PASSPHRASE_HEADER = AGE_HEADER + b"-> scrypt "
# pyrage chooses a scrypt work factor, and refuses a slow one, from a measurement of 2 ms. One preemption
# invalidates that estimate, so it is repeated.
_MAX_WORK_ESTIMATE_COUNT = 5
# The base-2 logarithm of the work factor that the `age` program uses.
_TARGET_WORK_EXPONENT = 18

type Recipient = x25519.Recipient | ssh.Recipient
type Identity = x25519.Identity | ssh.Identity


class WrongKeyError(Exception):
    """None of the identities, or not the passphrase, decrypts the file."""


class DamagedCiphertextError(Exception):
    """The file is truncated or modified, or is not in the age format."""


def parse_recipient(text: str, origin: object) -> Recipient:
    """Parse an age or SSH public key. The error names `origin` and not `text`, which could be a secret."""
    text = text.strip()
    try:
        return (ssh if text.startswith("ssh-") else x25519).Recipient.from_str(text)
    except pyrage.RecipientError, UnicodeError:
        raise SetupError(
            f"{origin} is not a public key (expected age1..., ssh-ed25519 ... or ssh-rsa ...)"
        ) from None


def parse_identities(content: bytes, origin: object) -> list[Identity]:
    """Parse a file of age secret keys, or one SSH private key without a passphrase."""
    # Dropping NUL bytes reads the ASCII keys of a UTF-16 file.
    keys = re.findall(rb"AGE-SECRET-KEY-1[0-9A-Z]+", content.replace(b"\0", b""))
    try:
        identities: list[Identity] = [x25519.Identity.from_str(key.decode()) for key in keys]
        return identities or [ssh.Identity.from_buffer(content)]
    except pyrage.IdentityError:
        raise SetupError(
            f"{origin} has no valid secret key "
            "(expected AGE-SECRET-KEY-1..., or an SSH private key without a passphrase)"
        ) from None


def generate_key_pair() -> tuple[str, str]:
    """Return a new secret key and its public key."""
    identity = x25519.Identity.generate()
    return str(identity), str(identity.to_public())


def encrypt_chunks(chunks: Iterable[bytes], target: IO[bytes], recipients: Sequence[Recipient]) -> None:
    """Write the encryption of the concatenated `chunks` to `target`, in constant memory."""
    nonempty_chunks, remainder = filter(None, chunks), memoryview(b"")

    def read_bytes(size: int) -> bytes:
        nonlocal remainder
        remainder = remainder or memoryview(next(nonempty_chunks, b""))
        result, remainder = remainder[:size], remainder[size:]
        return bytes(result)

    with _open_stream(read_bytes, target) as stream:
        pyrage.encrypt_io(stream, stream, recipients)
    if stream.has_unwritten_input:  # A signal handler raised outside the `try` of the last `write`.
        raise InterruptedError("the encryption was interrupted")


def decrypt_file(source: IO[bytes], target: IO[bytes], identities: Sequence[Identity]) -> None:
    """Write the plaintext of `source` to `target`, in constant memory. Discard `target` after an error."""
    with _open_stream(source.read, target) as stream:
        try:
            pyrage.decrypt_io(stream, stream, identities)
        except (pyrage.DecryptError, OSError) as error:
            raise (WrongKeyError if "No matching keys" in str(error) else DamagedCiphertextError) from None


def encrypt_with_passphrase(plaintext: bytes, passphrase: str) -> bytes:
    ciphertexts_by_exponent: dict[int, bytes] = {}
    for _ in range(_MAX_WORK_ESTIMATE_COUNT):
        ciphertext = pyrage.passphrase.encrypt(plaintext, passphrase)
        _salt, exponent = ciphertext.removeprefix(PASSPHRASE_HEADER).split(maxsplit=2)[:2]
        ciphertexts_by_exponent[int(exponent)] = ciphertext
        if int(exponent) >= _TARGET_WORK_EXPONENT:
            break
    return ciphertexts_by_exponent[max(ciphertexts_by_exponent)]


def decrypt_with_passphrase(ciphertext: bytes, passphrase: str) -> bytes:
    for attempt_number in count(1):
        try:
            return pyrage.passphrase.decrypt(ciphertext, passphrase)
        except (pyrage.DecryptError, OSError) as error:
            if "Decryption failed" in str(error):
                raise WrongKeyError from None
            if "Excessive work" not in str(error) or attempt_number == _MAX_WORK_ESTIMATE_COUNT:
                break
    raise DamagedCiphertextError


class _Stream:
    """The reader and the writer that pyrage calls. It keeps the first exception of either.

    pyrage reduces an exception to its text, and ignores one from the last `write`. On a full disk, it would
    report a truncated file as complete.
    """

    def __init__(self, read_bytes: Callable[[int], bytes], target: IO[bytes]) -> None:
        self._read_bytes, self._target = read_bytes, target
        self.error: BaseException | None = None
        self.has_unwritten_input = False

    def read(self, size: int) -> bytes:
        self.has_unwritten_input = True
        return self._call_recording_error(self._read_bytes, size)

    def write(self, data: bytes) -> int:
        byte_count = self._call_recording_error(self._target.write, data)
        self.has_unwritten_input = False
        return byte_count

    def flush(self) -> None:
        """The owner of the target flushes it."""

    def _call_recording_error[Argument, Result](
        self, function: Callable[[Argument], Result], argument: Argument
    ) -> Result:
        try:
            return function(argument)
        except BaseException as error:
            self.error = self.error or error
            raise


@contextmanager
def _open_stream(read_bytes: Callable[[int], bytes], target: IO[bytes]) -> Iterator[_Stream]:
    stream = _Stream(read_bytes, target)
    try:
        yield stream
    finally:
        if stream.error:
            raise stream.error from None
