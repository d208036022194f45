"""Problems of the backups and the audit log, which a scheduled command reports to no one."""

import sqlite3
from pathlib import Path

from facestream.core.errors import SetupError
from facestream.storage.audit_log import AuditLog
from facestream.storage.backup_key import SECRET_KEY_NAME, find_secret_key

_SECRET_KEY_WARNING = (
    f"the key that decrypts the backups is still in the state directory, as {SECRET_KEY_NAME}, and is lost "
    "if this machine is. Copy it to another machine or a password manager, then delete it here"
)


def list_state_warnings(state_directory: Path) -> list[str]:
    """Return the messages for `doctor` and the Health page."""
    warnings = [_SECRET_KEY_WARNING] if find_secret_key(state_directory) else []
    try:
        with AuditLog(state_directory, create=False) as audit_log:
            if audit_log.find_latest_outcome("backup.created") not in (None, "succeeded"):
                warnings.append("the latest backup failed. Run `facestream backup` to see why")
    except SetupError, sqlite3.Error:
        warnings.append(
            "the audit log cannot be read, so changes and exports are refused. "
            "If it is corrupt, move audit.db* out of the state directory"
        )
    return warnings
