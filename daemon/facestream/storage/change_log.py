"""The gallery's change log, which the running service polls."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from facestream.core.audit_context import SYSTEM_ACTOR, get_current_operation
from facestream.core.errors import ConflictError
from facestream.storage.database import Database
from facestream.storage.records import ChangeDetail, GalleryAction, GalleryLogEntry


class ChangeLog(Database):
    """The operations on the `changes` table. `Gallery` inherits them."""

    @property
    def revision(self) -> int:
        """The revision of the latest change, or 0 if the change log is empty."""
        return self.connection.execute("SELECT coalesce(max(revision), 0) FROM changes").fetchone()[0]

    def list_changes(self, after_revision: int = 0) -> list[GalleryLogEntry]:
        return self._select_changes("revision > ? ORDER BY revision", after_revision)

    def list_operation_changes(self, operation_id: int) -> list[GalleryLogEntry]:
        return self._select_changes("operation = ? ORDER BY revision", operation_id)

    def get_latest_change(self, person_id: str) -> GalleryLogEntry | None:
        """Return the latest change of `person_id` or, if that is a merge, recursively of its target."""
        change = next(
            iter(self._select_changes("person = ? ORDER BY revision DESC LIMIT 1", person_id)), None
        )
        return self.get_latest_change(change.merged_into_id) if change and change.merged_into_id else change

    def get_person_revision(self, person_id: str) -> int:
        """Return the revision of the latest change of `person_id`, including merges into it."""
        statement = "SELECT coalesce(max(revision), 0) FROM changes WHERE person = ?1 OR merged_into = ?1"
        return self.connection.execute(statement, (person_id,)).fetchone()[0]

    def require_person_revision(self, person_id: str, expected_revision: int | None) -> None:
        """Raise `ConflictError` if `person_id` has changed since `expected_revision`, unless that is None."""
        if expected_revision is None or expected_revision == (
            revision := self.get_person_revision(person_id)
        ):
            return
        changes = self._select_changes("revision = ? AND person = ?", revision, person_id)
        is_removed = changes and changes[0].action in (GalleryAction.FORGOTTEN, GalleryAction.MERGED)
        raise ConflictError(
            f"the person with the id {person_id} was {changes[0].action if is_removed else 'changed'} "
            f"after revision {expected_revision}; reload the record"
        )

    def list_changed_ids(self, after_revision: int) -> list[str]:
        """Return each id, enrolled or not, that has a change after `after_revision`."""
        rows = self.connection.execute("SELECT person FROM changes WHERE revision > ?", (after_revision,))
        return [person_id for (person_id,) in rows]

    def was_renamed(self, person_id: str) -> bool:
        return bool(self._select_changes("person = ? AND action = ?", person_id, GalleryAction.RENAMED.value))

    def is_merge_target(self, person_id: str) -> bool:
        return bool(self._select_changes("merged_into = ?", person_id))

    def get_erasure_times(self) -> dict[str, float]:
        """Return the Unix time at which each id was last forgotten, directly or through its merge target.

        An id in the result may have been enrolled again since.
        """
        source_ids_by_target: defaultdict[str, list[str]] = defaultdict(list)
        erasure_times: dict[str, float] = {}
        for change in self.list_changes():
            if change.action in (GalleryAction.MERGED, GalleryAction.FORGOTTEN):
                affected_ids = [change.person_id, *source_ids_by_target.pop(change.person_id, ())]
                if change.merged_into_id:
                    source_ids_by_target[change.merged_into_id] += affected_ids
                else:
                    erasure_times |= dict.fromkeys(affected_ids, change.time)
        return erasure_times

    def _log_change(
        self,
        action: GalleryAction,
        person_id: str,
        merged_into_id: str | None = None,
        *,
        details: Sequence[ChangeDetail] = (),
    ) -> None:
        operation = get_current_operation()
        self.connection.execute(
            """INSERT INTO changes (time, action, person, merged_into, actor, operation, details)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            (
                time.time(),
                action.value,
                person_id,
                merged_into_id,
                operation.actor if operation else SYSTEM_ACTOR,
                operation and operation.id,
                " ".join(details) or None,
            ),
        )

    def _select_changes(self, condition: str, *parameters: Any) -> list[GalleryLogEntry]:
        rows = self.connection.execute(
            f"""SELECT revision, time, action, person, merged_into, actor, details
            FROM changes WHERE {condition}""",
            parameters,
        )
        return [
            GalleryLogEntry(
                revision,
                change_time,
                GalleryAction(action),
                person_id,
                merged_into_id,
                actor,
                tuple(map(ChangeDetail, details.split())) if details else (),
            )
            for revision, change_time, action, person_id, merged_into_id, actor, details in rows
        ]
