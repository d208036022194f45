"""Snapshots of the stored state: what commands read from it, and the files that they write."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing

import msgspec
import numpy as np

from tests.compatibility.comparison import GOLDEN_DIRECTORY, describe_types
from tests.support.backups import decrypt_backup
from tests.support.command import parse_json_lines

DATABASE_NAMES = ("gallery.db", "history.db", "cursors.db")
PROBE_DIRECTORY = GOLDEN_DIRECTORY / "probes"
# The maximum, so that the service never expires the golden events.
RETENTION_DAYS = 36500


def install_golden_state(command):
    command.state_directory.mkdir(mode=0o700)
    for name in DATABASE_NAMES:
        shutil.copyfile(GOLDEN_DIRECTORY / name, command.state_directory / name)


def query_database(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def count_templates(command):
    """Return a [model id, template count] pair for each model."""
    statement = "SELECT model, count(*) FROM coordinates GROUP BY model ORDER BY model"
    return [list(row) for row in query_database(command.state_directory / "gallery.db", statement)]


def describe_database(path):
    """Return the tables' columns and foreign keys, and the names of the indexes and triggers."""
    description = {"table": {}, "index": {}, "trigger": {}}
    objects = "SELECT type, name, tbl_name FROM sqlite_schema WHERE name NOT LIKE 'sqlite%' ORDER BY name"
    for object_type, name, table in query_database(path, objects):
        if object_type != "table":
            description.setdefault(object_type, {})[name] = table
            continue
        columns = query_database(path, f"PRAGMA table_info({name})")
        foreign_keys = query_database(path, f"PRAGMA foreign_key_list({name})")
        description["table"][name] = {
            "columns": {
                column: {"type": column_type, "not_null": not_null, "default": default, "primary_key": key}
                for _, column, column_type, not_null, default, key in columns
            },
            "foreign_keys": {row[3]: {"table": row[2], "on_delete": row[6]} for row in foreign_keys},
        }
    return description


def read_state(command):
    """Return the output of the commands that read the gallery and the history."""
    return {
        "people list": json.loads(command("people", "list", "--json").stdout),
        "people log": json.loads(command("people", "log", "--json").stdout),
        "history": parse_json_lines(command("history", "--json").stdout),
    }


def snapshot_stored_state(command):
    install_golden_state(command)
    search = ("--person", "Zoë Example", "--type", "left", "--since", "2020-01-01")
    return read_state(command) | {
        "history --csv": list(csv.DictReader(command("history", "--csv").stdout.splitlines())),
        f"history {' '.join(search)}": parse_json_lines(command("history", "--json", *search).stdout),
    }


def snapshot_new_files(command):
    """Describe the rows of a new enrollment, and the members of a new backup."""
    command("enroll", "--name", "Zoë Example", PROBE_DIRECTORY / "enrolled.jpg")
    statement = "SELECT portrait, digest, packed FROM photos JOIN coordinates ON photo = id"
    ((portrait, digest, template),) = query_database(command.state_directory / "gallery.db", statement)
    command("backup", archive_path := command.state_directory.parent / "backup.zip")
    with decrypt_backup(archive_path, command.state_directory / "backup/secret-key.txt") as archive:
        members = {name: archive.read(name)[:15].decode(errors="replace") for name in archive.namelist()}
    return {
        "portrait": describe_types(msgspec.msgpack.decode(portrait)),
        "digest": digest.hex(),
        "template": {"byte_count": len(template), "part_count": float(np.frombuffer(template, "<f4")[0])},
        "backup": members,
    }
