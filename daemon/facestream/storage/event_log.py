"""Reading a table of stored events as a stream with consecutive `seq` values."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, ClassVar

from msgspec.structs import replace

from facestream import events
from facestream.events import Appeared, Page, Person, StoredEvent
from facestream.storage.database import Database
from facestream.storage.event_query import EventQuery

# Events per SELECT. No read transaction stays open between batches, because an erasure waits for readers.
_READ_BATCH_SIZE = 500
_PLACEHOLDER_PERSON = Person("", "")

type PersonLookup = Callable[[str], Person | None]
"""Returns the person with an id, or None if the person is not enrolled."""


def encode_event_body(event: StoredEvent) -> bytes:
    """Return `event` as JSON with a placeholder for its person, so that the history contains no names."""
    has_person = getattr(event, "person", None) is not None
    return events.encode(replace(event, person=_PLACEHOLDER_PERSON) if has_person else event)


class EventLog(ABC):
    """The base class of the event stream and the alert stream."""

    _TABLE: ClassVar[str]
    _STREAM_TABLE: ClassVar[str]

    def __init__(self, database: Database) -> None:
        self.database = database
        self.stream: str = database.connection.execute(f"SELECT id FROM {self._STREAM_TABLE}").fetchone()[0]

    @property
    def last_seq(self) -> int:
        """The highest `seq` that has been assigned, even if its event has since been deleted."""
        statement = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?"
        return self.database.connection.execute(statement, (self._TABLE,)).fetchone()[0]

    def get_resume_seq(self, stream: str | None, seq: int | None) -> int:
        """Return the `seq` after which a consumer resumes whose cursor is (`stream`, `seq`).

        Without a `seq`, it resumes after the latest event; with another stream, at the start of this one.
        """
        if seq is None:
            return self.last_seq
        return seq if stream in (None, self.stream) else events.start_of(self.stream)

    def search_events(
        self,
        query: EventQuery,
        get_event_person: PersonLookup,
        *,
        newest_first: bool = False,
        limit: int = -1,
    ) -> Iterator[StoredEvent]:
        """Yield up to `limit` events that match `query`, or all of them if `limit` is negative.

        Events of a person for whom `get_event_person` returns None are skipped.
        """
        if query.person_id is not None and not get_event_person(query.person_id):
            return
        after_seq, before_seq = self._compute_seq_bounds(query)
        statement = self._build_search_sql(query, newest_first=newest_first)
        while limit:
            batch_size = _READ_BATCH_SIZE if limit < 0 else min(limit, _READ_BATCH_SIZE)
            parameters = vars(query) | {"after_seq": after_seq, "before_seq": before_seq, "limit": batch_size}
            rows = self.database.connection.execute(statement, parameters).fetchall()
            for seq, person_id, body, correction_time in rows:
                after_seq, before_seq = (after_seq, seq) if newest_first else (seq, before_seq)
                event: Any = replace(events.decode(body), seq=seq, stream=self.stream)
                if person_id is not None:
                    if not (person := get_event_person(person_id)):
                        continue
                    event = replace(event, person=person)
                if correction_time and not isinstance(event, Appeared):
                    event = replace(event, corrected=correction_time)
                limit -= 1
                yield event
            if len(rows) < batch_size:
                return

    def read_page(self, after_seq: int, limit: int, get_event_person: PersonLookup) -> Page:
        """Return up to `limit` events after `after_seq`, and the `seq` ranges that are missing among them."""
        with self.database.begin_transaction("DEFERRED") as connection:
            last_seq = self.last_seq
            after_seq = min(after_seq, last_seq)
            end_row = connection.execute(
                f"SELECT seq FROM {self._TABLE} WHERE seq > ? ORDER BY seq LIMIT 1 OFFSET ?",
                (after_seq, limit - 1),
            ).fetchone()
            end_seq = end_row[0] if end_row else last_seq
            query = EventQuery(after_seq=after_seq, before_seq=end_seq + 1)
            page_events = tuple(self.search_events(query, get_event_person))
        bounds = [after_seq, *(event.seq for event in page_events if isinstance(event.seq, int)), end_seq + 1]
        missing_ranges = tuple((low + 1, high - 1) for low, high in pairwise(bounds) if high - low > 1)
        return Page(self.stream, page_events, missing_ranges, end_seq, last_seq)

    def start_new_stream(self) -> None:
        """Assign a new stream id. A restore needs one, because it causes `seq` values to be reused."""
        self.stream = f"{secrets.token_hex(8)}.{self.last_seq}"
        with self.database.begin_transaction() as connection:
            connection.execute(f"UPDATE {self._STREAM_TABLE} SET id = ?", (self.stream,))

    def _compute_seq_bounds(self, query: EventQuery) -> tuple[int, int]:
        """Return exclusive lower and upper bounds on the `seq` of the events that match `query`."""
        before_seq = self.last_seq + 1
        if query.before_seq is not None:
            before_seq = min(before_seq, query.before_seq)
        return query.after_seq or 0, before_seq

    @abstractmethod
    def _build_search_sql(self, query: EventQuery, *, newest_first: bool) -> str:
        """Return a statement like that of `event_query.build_search_sql`."""
