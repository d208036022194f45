"""Finding a person's name in the labels that an operator has chosen, which an erasure cannot delete."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from facestream.application.person_details import list_groups, list_person_lists
from facestream.core.errors import SetupError
from facestream.storage.accounts import AccountStore
from facestream.storage.records import PersonRecord
from facestream.storage.site import SiteStore
from facestream.storage.text_normalization import split_name_words


def list_name_references(state_directory: Path, people: Sequence[PersonRecord]) -> list[tuple[str, str]]:
    """Return (name, description) for each label that has every word of the name of one of `people`."""
    labels = []
    with suppress(SetupError, sqlite3.Error):  # The erasure has succeeded in any case.
        for label, description in _generate_labels(state_directory):
            labels.append((set(split_name_words(label)), description))
    references = []
    for person in people:
        id_label = (set(split_name_words(person.id)), f"the id {person.id}, which the log of changes keeps")
        if name_words := set(split_name_words(person.name)):
            references += [(person.name, text) for words, text in (*labels, id_label) if name_words <= words]
    return references


def _generate_labels(state_directory: Path) -> Iterator[tuple[str, str]]:
    for kind, list_entries in (("group", list_groups), ("list", list_person_lists)):
        yield from ((entry.name, f"the {kind} {entry.name}") for entry in list_entries(state_directory))
    with SiteStore(state_directory, create=False) as site_store:
        for kind, names in (("rule", site_store.list_rules()), ("camera", site_store.list_cameras())):
            yield from ((name, f"the {kind} {name}") for name in names)
    with AccountStore(state_directory, create=False) as account_store:
        for account in account_store.list_accounts():
            yield account.name, f"the {'token' if account.kind == 'token' else 'account'} {account.name}"
