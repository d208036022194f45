"""CURVE keys for TCP endpoints: this host's key pair, the hub's key, and the allowed client keys."""

import re
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.utils import z85

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import fsync_path, is_existing_path, lock_file, write_atomically

ZAP_DOMAIN = "facestream"


class CurveKeyStore:
    """Stores each key as a file of 64 hex digits under `keys` in the state directory."""

    def __init__(self, state_directory: Path) -> None:
        self._directory = state_directory / "keys"

    def get_public_key(self) -> str:
        """Return this host's public key in hex, generating the key pair on first use."""
        return z85.decode(zmq.curve_public(self._load_secret_key())).hex()

    def list_allowed_keys(self) -> dict[str, str]:
        """Return the allowed keys by name. Unreadable and malformed key files are ignored."""
        allowed_directory = self._directory / "allowed"
        if not is_existing_path(allowed_directory):
            return {}
        keys_by_name = {}
        for path in sorted(allowed_directory.glob("*.key")):
            with suppress(SetupError):
                keys_by_name[path.stem] = _read_key(path).hex()
        return keys_by_name

    def get_authorized_keys(self) -> set[str]:
        """Return the keys that the hub accepts: the allowed keys and this host's."""
        return {*self.list_allowed_keys().values(), self.get_public_key()}

    def allow_key(self, name: str, key: str) -> None:
        if self.list_allowed_keys().get(name, key.lower()) != key.lower():
            raise SetupError(f"another key is allowed as {name}; revoke it first, or choose another name")
        _write_key(self._get_allowed_key_path(name), key)

    def revoke_key(self, name: str) -> None:
        """Remove the key called `name`, under all names that it is allowed as."""
        keys_by_name = self.list_allowed_keys()
        if name not in keys_by_name:
            raise SetupError(f"no key is allowed under the name {name}; see `facestream keys list`")
        for alias, key in keys_by_name.items():
            if key == keys_by_name[name]:
                (self._directory / "allowed" / f"{alias}.key").unlink()
        fsync_path(self._directory / "allowed")

    def trust_hub_key(self, key: str) -> None:
        _write_key(self._directory / "hub.key", key)

    @property
    def has_trusted_hub_key(self) -> bool:
        return (self._directory / "hub.key").exists()

    def require_allowed_key(self, endpoint_label: str) -> None:
        """Raise `SetupError` unless another host may connect. `endpoint_label` identifies the endpoint."""
        if not self.list_allowed_keys():
            raise SetupError(
                f"{endpoint_label} is not a loopback address, and no key is allowed; "
                "see `facestream keys --help`"
            )

    def configure_server_socket(self, socket: zmq.Socket[bytes]) -> None:
        """Make `socket` a CURVE server."""
        socket.curve_secretkey, socket.curve_server = self._load_secret_key(), True
        socket.zap_domain = ZAP_DOMAIN.encode()

    def configure_client_socket(self, socket: zmq.Socket[bytes], endpoint_label: str) -> None:
        """Make `socket` a CURVE client. `endpoint_label` identifies the endpoint in error messages."""
        hub_key_path, secret_key = self._directory / "hub.key", self._load_secret_key()
        if not hub_key_path.exists() and not self.list_allowed_keys():
            raise SetupError(
                f"{endpoint_label} is not a loopback address, and no hub is trusted; "
                "see `facestream keys --help`"
            )
        public_key = zmq.curve_public(secret_key)
        # A host with allowed keys and no trusted hub key is the hub's host.
        socket.curve_serverkey = z85.encode(_read_key(hub_key_path)) if hub_key_path.exists() else public_key
        socket.curve_secretkey, socket.curve_publickey = secret_key, public_key

    def _load_secret_key(self) -> bytes:
        """Return the Z85-encoded secret key, generating it if it does not exist."""
        path = self._directory / "secret.key"
        if not path.exists():  # An existing key needs no lock file, so its directory can be read-only.
            with lock_file(path.with_suffix(".lock")):  # Concurrently starting processes must share one key.
                if not path.exists():
                    _write_key(path, z85.decode(zmq.curve_keypair()[1]).hex())
        return z85.encode(_read_key(path))

    def _get_allowed_key_path(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise SetupError(f"{name} is not a valid key name (allowed: up to 64 letters, digits and _ . -)")
        return self._directory / "allowed" / f"{name}.key"


def _parse_key(text: str, origin: str | Path) -> bytes:
    """Decode a hex key. The error names `origin` and not `text`, which could be part of a secret key."""
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        raise SetupError(
            f"{origin} is not a valid key: expected 64 hex digits, as `facestream keys show` prints"
        )
    return bytes.fromhex(text)


def _read_key(path: Path) -> bytes:
    try:
        return _parse_key(path.read_text(errors="replace"), path)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {describe_error(error)}") from None


def _write_key(path: Path, key: str) -> None:
    normalized_key = _parse_key(key, "KEY").hex()
    write_atomically(path, f"{normalized_key}\n".encode())
