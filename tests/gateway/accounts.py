"""Creating accounts for a test, and editing their stored times."""

import sqlite3
import uuid
from contextlib import closing
from functools import cache

from facestream.application.accounts import add_user
from facestream.application.passwords import hash_new_password
from facestream.settings.oidc import Oidc

PASSWORD = "tundra velvet oboe 47"
OTHER_PASSWORD = "  Quartz–ferry ünder 🌙 moss "
OIDC_SETTINGS = Oidc(issuer="https://id.example", client_id="facestream", roles={"admin": "it"})


@cache
def compute_password_hash():
    return hash_new_password(PASSWORD, "")


def create_user(cli, role="viewer"):
    """Add an account with `PASSWORD` and a unique name, without starting a process. Return the name."""
    return add_user(cli.state_directory, f"user-{uuid.uuid4().hex}", role, compute_password_hash()).name


def execute_sql(cli, statement, *parameters):
    with closing(sqlite3.connect(cli.state_directory / "accounts.db", timeout=30)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()
