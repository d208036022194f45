"""`STATE_DATABASES` against the schemas that the package defines."""

import importlib
import pkgutil
import re

from facestream import storage
from facestream.storage.database import Database
from facestream.storage.person_tables import STATE_DATABASES, Erasure
from tests.support.system import PROJECT_ROOT


def list_database_classes(base_class=Database):
    """Return the subclasses of `base_class` in the package that open a file of the state directory."""
    return [
        database_class
        for subclass in base_class.__subclasses__()
        if subclass.__module__.startswith("facestream.")
        for database_class in [subclass] * ("__init__" in vars(subclass)) + list_database_classes(subclass)
    ]


def test_every_table_of_every_database_is_listed_once(tmp_path):
    for module in pkgutil.walk_packages(storage.__path__, "facestream.storage."):
        importlib.import_module(module.name)
    actual_tables = {}
    for database_class in list_database_classes():
        with database_class(tmp_path) as database:
            rows = database.connection.execute(
                "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            )
            actual_tables[database.path.name] = sorted(name for (name,) in rows)
    listed_tables = {
        entry.name: sorted([*(table.name for table in entry.person_tables), *entry.other_tables])
        for entry in STATE_DATABASES
    }
    assert listed_tables == actual_tables, "update STATE_DATABASES in storage/person_tables.py"


def test_every_database_file_in_the_source_is_listed():
    names = {
        name
        for path in (PROJECT_ROOT / "daemon/facestream").rglob("*.py")
        for name in re.findall(r'"(\w+\.(?:db|sqlite3?))"', path.read_text())
    }
    assert names == {entry.name for entry in STATE_DATABASES}


def test_no_table_with_a_person_column_is_listed_as_impersonal(tmp_path):
    for entry in STATE_DATABASES:
        if entry.open_database:
            with entry.open_database(tmp_path) as database:
                for table_name in entry.other_tables:
                    rows = database.connection.execute("SELECT name FROM pragma_table_info(?)", (table_name,))
                    assert not {name for (name,) in rows} & {"person", "person_id", "photo"}, table_name


def test_erased_tables_are_in_the_databases_that_an_erasure_opens():
    names = {
        entry.name
        for entry in STATE_DATABASES
        for table in entry.person_tables
        if table.erasure is not Erasure.RETAIN
    }
    assert names == {"gallery.db", "history.db"}
