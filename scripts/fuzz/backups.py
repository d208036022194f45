"""Fuzz targets for backup archives and lists of erasures."""

import io
import json
import tempfile
from pathlib import Path

from facestream.application.backup import create_backup, import_erasures, read_erasure_list, restore_backup
from facestream.application.databases import open_databases
from facestream.core.errors import SetupError
from facestream.events import Appeared
from facestream.storage.backup_reader import BackupSecrets
from facestream.storage.encryption import decrypt_file, generate_key_pair, parse_identities
from facestream.storage.erasure_list import build_erasure_list
from facestream.storage.records import NewPhoto, PersonRecord
from scripts.fuzz.mutation import mutate_bytes, mutate_values, mutate_zip_member, overwrite_bytes
from scripts.fuzz.target import TEMPORARY_DIRECTORY, FuzzTarget

SECRET_KEY, PUBLIC_KEY = generate_key_pair()
KEY_PATH = TEMPORARY_DIRECTORY / "key.txt"
KEY_PATH.write_text(SECRET_KEY)
HASH_TEXT = "A" * 43 + "="
ERASURE_LIST_SEED = {
    "format": "facestream-erasures-1",
    "people": {"ada": 4e9, "absent": 1.7e9},
    "keys": [HASH_TEXT],
    "files": [[HASH_TEXT, 1.7e9]],
}


def fuzz_backup(data):
    """A restore must either succeed, or be rejected before it has created a database."""
    with tempfile.TemporaryDirectory(dir=TEMPORARY_DIRECTORY) as name:
        archive_path, state_directory = Path(name, "backup"), Path(name, "state")
        archive_path.write_bytes(data)
        try:
            return restore_backup(
                archive_path, state_directory, BackupSecrets([KEY_PATH]), include_forgotten=False
            )
        except SetupError:
            assert not list(state_directory.glob("*.db"))
            return False


def fuzz_erasure_list(data):
    """After an import, the gallery must export each listed id, except that of a person who stays."""
    with tempfile.TemporaryDirectory(dir=TEMPORARY_DIRECTORY) as name:
        list_path, state_directory = Path(name, "erasures.json"), Path(name, "state")
        list_path.write_bytes(data)
        erasure_list = read_erasure_list(list_path)
        populate_state(state_directory)
        import_erasures(state_directory, erasure_list)
        with open_databases(state_directory) as (gallery, _):
            assert build_erasure_list(gallery).times_by_id.keys() >= erasure_list.times_by_id.keys() - {"ada"}
    return True


def populate_state(state_directory):
    with open_databases(state_directory, create=True) as (gallery, event_store):
        photo = NewPhoto(bytes(32), 0.8, b"portrait", b"template")
        gallery.enroll_person(PersonRecord("ada", "Ada"), [photo], "model")
        event_store.append_events(
            [Appeared(time="2027-01-04T08:00:00.000Z", camera="door", track="t", box=(0, 0, 1, 1))]
        )


def build_encrypted_seed():
    with tempfile.TemporaryDirectory(dir=TEMPORARY_DIRECTORY) as name:
        archive_path, state_directory = Path(name, "backup"), Path(name, "state")
        populate_state(state_directory)
        create_backup(state_directory, archive_path, {"the key": PUBLIC_KEY})
        return archive_path.read_bytes()


def build_plaintext_seed():
    plaintext = io.BytesIO()
    decrypt_file(
        io.BytesIO(build_encrypted_seed()), plaintext, parse_identities(SECRET_KEY.encode(), KEY_PATH)
    )
    return plaintext.getvalue()


def mutate_archive(data):
    return overwrite_bytes(data) | mutate_bytes(data) | mutate_zip_member(data, overwrite_bytes, "")


def mutate_json(data):
    return mutate_bytes(data) | mutate_values(json.loads(data)).map(lambda value: json.dumps(value).encode())


FUZZ_TARGETS = {
    "backup": FuzzTarget(fuzz_backup, build_plaintext_seed, mutate_archive),
    "encrypted-backup": FuzzTarget(fuzz_backup, build_encrypted_seed),
    "erasures": FuzzTarget(
        fuzz_erasure_list, lambda: json.dumps(ERASURE_LIST_SEED).encode(), mutate_json, (SetupError,)
    ),
}
