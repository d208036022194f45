"""Locating the configuration file, and merging its settings with command-line overrides."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import platformdirs

from facestream.core.errors import SetupError
from facestream.core.files import is_existing_path
from facestream.settings.models import Settings
from facestream.settings.rule_references import StoredNameLister, validate_rule_references
from facestream.settings.validation import validate_settings
from facestream.settings.yaml_loader import read_yaml

logger = logging.getLogger(__name__)

SYSTEM_SETTINGS_FILE = Path("/etc/facestream/facestream.yaml")
SYSTEM_STATE_DIRECTORY = Path("/var/lib/facestream")
SYSTEM_RUNTIME_DIRECTORY = Path("/run/facestream")


def find_default_settings_file() -> Path | None:
    """Return the user's configuration file, or else the system service's, or None if neither is readable.

    The fallback makes `sudo facestream` operate on the system service.
    """
    user_file = platformdirs.user_config_path("facestream") / "facestream.yaml"
    return next((path for path in (user_file, SYSTEM_SETTINGS_FILE) if _is_readable(path)), None)


def _is_readable(path: Path) -> bool:
    try:
        path.open("rb").close()
    except OSError:
        return False
    return True


def _guess_stored_camera_names(settings: Settings) -> tuple[()] | None:
    """This layer cannot read site.db, so any name is possible if that file exists."""
    return None if os.access(settings.state / "site.db", os.F_OK) else ()


def load_settings(
    file: Path | None,
    overrides: Mapping[str, Any],
    list_stored_camera_names: StoredNameLister = _guess_stored_camera_names,
) -> Settings:
    """Return the settings in `file`, with `overrides` taking precedence. Cameras from both are combined."""
    # As in a container. If its unreadable file were ignored, the default retention would erase its events.
    is_system_state = str(overrides.get("state")) == str(SYSTEM_STATE_DIRECTORY)
    if file is None and is_system_state and is_existing_path(SYSTEM_SETTINGS_FILE):
        file = SYSTEM_SETTINGS_FILE
    if file is None and "state" not in overrides and os.access(SYSTEM_SETTINGS_FILE, os.F_OK):
        logger.warning(
            "using the current user's gallery, not the system service's; use sudo for the service's gallery"
        )
    file_values = read_yaml(file) if file else {}
    file_settings = validate_settings(file_values, f"in {file}", file.parent if file else Path())
    override_settings = validate_settings(overrides, "on the command line or in the environment", Path())
    if duplicate_names := file_settings.cameras.keys() & override_settings.cameras.keys():
        raise SetupError(
            f"--camera would be named {min(duplicate_names)}, which {file} already defines; "
            "add the camera to that file"
        )
    updates = {name: getattr(override_settings, name) for name in overrides}
    updates["cameras"] = file_settings.cameras | override_settings.cameras
    settings = file_settings.model_copy(update=updates)
    if file and file.absolute().parent == SYSTEM_SETTINGS_FILE.parent:
        settings = _apply_system_directories(settings)
    validate_rule_references(settings, f"in {file}", list_stored_camera_names)
    return settings


def _apply_system_directories(settings: Settings) -> Settings:
    """Default each unset directory to the system service's.

    The service and `sudo facestream` have different home directories, so their per-user defaults differ.
    """
    directories = {"state": SYSTEM_STATE_DIRECTORY, "models": SYSTEM_STATE_DIRECTORY / "models"}
    if "state" not in settings.model_fields_set or settings.state == SYSTEM_STATE_DIRECTORY:
        directories["runtime"] = SYSTEM_RUNTIME_DIRECTORY
    return settings.model_copy(
        update={name: path for name, path in directories.items() if name not in settings.model_fields_set}
    )
