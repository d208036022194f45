"""The key pair that is generated for backups when the operator has specified no key.

A backup needs only the public key, so the secret key belongs on another machine.
"""

from pathlib import Path

from facestream.core.files import is_existing_path, lock_file, write_atomically
from facestream.storage.encryption import Recipient, generate_key_pair, parse_recipient

PUBLIC_KEY_NAME = "backup/public-key.txt"
SECRET_KEY_NAME = "backup/secret-key.txt"


def ensure_generated_recipient(state_directory: Path) -> Recipient:
    """Return the public key in `state_directory`, after generating a key pair if there is none."""
    public_key_path = state_directory / PUBLIC_KEY_NAME
    with lock_file(public_key_path.with_name("lock")):
        if not is_existing_path(public_key_path):
            secret_key, public_key = generate_key_pair()
            # Earlier backups may need a secret key whose public key was deleted.
            earlier_path = find_secret_key(state_directory)
            earlier_keys = earlier_path.read_bytes() + b"\n" if earlier_path else b""
            new_key = f"# public key: {public_key}\n{secret_key}\n".encode()
            write_atomically(state_directory / SECRET_KEY_NAME, earlier_keys + new_key)
            write_atomically(public_key_path, f"{public_key}\n".encode())
    return parse_recipient(public_key_path.read_text("utf-8-sig", errors="replace"), public_key_path)


def find_secret_key(state_directory: Path) -> Path | None:
    """Return the path of the generated secret key, or None if it is not on this machine."""
    path = state_directory / SECRET_KEY_NAME
    return path if is_existing_path(path) else None
