"""Snapshots of the external contracts, as JSON values.

`generate_golden` stores what these functions return for the released code, and the tests compare what they
return for the current code. They use only the CLI, HTTP, ZeroMQ, file formats and the documented imports.
`command` is a command runner with an empty state directory.
"""

from tests.compatibility.snapshots.interfaces import snapshot_cli, snapshot_python_api, snapshot_settings
from tests.compatibility.snapshots.recognition import (
    snapshot_identification,
    snapshot_reports,
    snapshot_trained_models,
)
from tests.compatibility.snapshots.service import snapshot_new_databases
from tests.compatibility.snapshots.stored_state import snapshot_new_files, snapshot_stored_state

# By the stem of the golden file.
SNAPSHOT_FUNCTIONS = {
    "stored_state": snapshot_stored_state,
    "new_files": snapshot_new_files,
    "new_databases": snapshot_new_databases,
    "identification": snapshot_identification,
    "trained_models": snapshot_trained_models,
    "reports": snapshot_reports,
    "cli": snapshot_cli,
    "settings": snapshot_settings,
    "python_api": snapshot_python_api,
}
