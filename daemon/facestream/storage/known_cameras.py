"""The cameras that the hub expects, so that it reports one whose capture process is absent at its start."""

from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import lock_file, write_atomically


class KnownCameraStore:
    """`cameras.json` in the state directory: the instance id of each camera's latest capture process."""

    def __init__(self, state_directory: Path) -> None:
        self._path = state_directory / "cameras.json"

    def read_cameras(self) -> dict[str, str]:
        """Return the instance ids by camera name."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, str])
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SetupError(f"cannot read {self._path}: {describe_error(error)}") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise SetupError(f"{self._path} is corrupt ({error}); delete it") from None

    def update_cameras(self, instance_ids_by_name: Mapping[str, str], removed_names: Collection[str]) -> None:
        """Add or replace the entries in `instance_ids_by_name`, and delete those in `removed_names`."""
        with lock_file(self._path.with_suffix(".lock")):
            entries = {**self.read_cameras(), **instance_ids_by_name}
            retained_entries = {name: entries[name] for name in entries if name not in removed_names}
            write_atomically(self._path, msgspec.json.encode(retained_entries))
