"""The filters of a history search, and their translation to SQL."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from facestream.core.errors import InputError
from facestream.events import AlertStatus, CameraStatus, Liveness, Status, StoredEventStatus, StoredEventType

StatusFilter = Literal[StoredEventStatus, "spoof", "corrected"]
"""`spoof` selects that `liveness`. An event whose person was marked as wrong is `corrected`, not `known`."""
TypeFilter = Literal[StoredEventType, "alert"]


@dataclass(frozen=True)
class EventQuery:
    """An event matches if it satisfies every field that is not None."""

    person_id: str | None = None
    """An `appeared` event has no person. If `event_type` is "appeared", this selects the tracks whose latest
    event has this person and is not corrected. Other corrected events match only together with `track_id`
    or the status "corrected"."""
    camera: str | None = None
    status: str | None = None
    event_type: str | None = None
    track_id: str | None = None
    since: str | None = None
    """The inclusive lower bound of the event time, in the format of `events.timestamp`."""
    until: str | None = None
    """The exclusive upper bound of the event time, in the same format."""
    after_seq: int | None = None
    before_seq: int | None = None
    liveness: Liveness | None = None
    rule: str | None = None
    """Only for the type "alert", like `is_acknowledged`."""
    is_acknowledged: bool | None = None


_CONDITIONS_BY_FIELD = {
    "person_id": "person = :person_id",
    "camera": "camera = :camera",
    "status": "status = :status",
    "event_type": "type = :event_type",
    "track_id": "track = :track_id",
    "since": "time >= :since",
    "until": "time < :until",
    "liveness": "liveness = :liveness",
    "rule": "rule = :rule",
}
_SPOOF_CONDITION = "liveness = 'spoof'"
_IS_CORRECTED_CONDITION = """EXISTS (
    SELECT 1 FROM corrections WHERE track = candidate.track AND person = candidate.person
)"""
# After a correction, the rest of the visit has no person. Those events are marked too.
_RESULT_COLUMNS = """seq, person, body, (
    SELECT min(time) FROM corrections WHERE track = result.track AND person = coalesce(result.person, person)
)"""
# The fields that correspond to the columns of the `kinds` table and the `events_by_kind` index.
_KIND_FIELDS = ("event_type", "camera", "status")
_TRACK_OF_PERSON_CONDITION = """track IN (
    SELECT track FROM events AS decision INDEXED BY events_by_person
    WHERE person = :person_id AND seq > :after_seq
    AND seq = (SELECT max(seq) FROM events WHERE track = decision.track)
    AND NOT EXISTS (SELECT 1 FROM corrections WHERE track = decision.track AND person = :person_id)
)"""
_STATUSES_BY_EVENT_TYPE: dict[str, tuple[str, ...]] = {
    "appeared": (),
    "identified": ("known", "unknown", "spoof", "corrected"),
    "left": (*get_args(Status), "spoof", "corrected"),
    "alert": (*get_args(AlertStatus), "corrected"),
    "camera": get_args(CameraStatus),
}


def validate_event_query(query: EventQuery) -> None:
    """Raise `InputError` if no event can ever match `query`. The messages use the filters' public names."""
    event_type, status = query.event_type, query.status
    for filter_name, value in (("camera", query.camera), ("track", query.track_id)):
        if value == "":
            raise InputError(f"{filter_name} is empty; omit it to match any {filter_name}")
    if query.since and query.until and query.since >= query.until:
        raise InputError(f"since ({query.since}) must be earlier than until ({query.until})")
    if query.rule is not None and event_type != "alert":
        raise InputError("only an alert has a rule; use type alert")
    if query.liveness and (event_type in ("appeared", "camera") or status in get_args(CameraStatus)):
        raise InputError(f"no event of type {event_type or 'camera'} has a liveness; omit liveness")
    if query.liveness == "spoof" and (query.person_id is not None or status == "known"):
        raise InputError("no event with liveness spoof has a person; omit liveness, status or person")
    if event_type and status and status not in _STATUSES_BY_EVENT_TYPE[event_type]:
        event_types = [name for name, statuses in _STATUSES_BY_EVENT_TYPE.items() if status in statuses]
        raise InputError(
            f"no event of type {event_type} has status {status}; use type {' or '.join(event_types)}"
        )
    if query.person_id is not None and status not in (None, "known", "corrected"):
        raise InputError(f"no event with status {status} has a person; omit status or person")
    if event_type == "camera" or status in get_args(CameraStatus):
        for filter_name, value in (("person", query.person_id), ("track", query.track_id)):
            if value is not None:
                raise InputError(f"no event of type camera has a {filter_name}; omit {filter_name}")


def build_search_sql(query: EventQuery, *, newest_first: bool) -> str:
    """Return the statement that selects (seq, person id, body, correction time) of the matching events.

    Its named parameters are `limit` and the fields of `query`; `after_seq` and `before_seq` must be bound
    to integers. The index is explicit, because SQLite's query planner chooses it badly.
    """
    conditions = _build_conditions(query)
    if "person_id" in conditions and query.event_type == "appeared":
        index_clause = "INDEXED BY events_by_track"
        conditions["person_id"] = _TRACK_OF_PERSON_CONDITION
    elif "track_id" in conditions:
        index_clause = "INDEXED BY events_by_track"
    elif "person_id" in conditions:
        index_clause = "INDEXED BY events_by_person"
    elif "spoof" in conditions:
        index_clause = "INDEXED BY spoof_events"
    elif query.status == "corrected":
        index_clause = "INDEXED BY events_by_track"
        conditions["track_id"] = "track IN (SELECT track FROM corrections)"
    elif kind_filter := " AND ".join(conditions.pop(name) for name in _KIND_FIELDS if name in conditions):
        index_clause = "INDEXED BY events_by_kind"
        conditions["kind"] = f"(type, camera, status) IN (SELECT * FROM kinds WHERE {kind_filter})"
    else:
        index_clause = "NOT INDEXED"
    return _build_select_sql("events", index_clause, conditions.values(), newest_first)


def build_alert_search_sql(query: EventQuery, *, newest_first: bool) -> str:
    """Return the equivalent of `build_search_sql` for the alerts."""
    conditions = _build_conditions(query)
    conditions.pop("event_type", None)
    if query.is_acknowledged is not None:
        conditions["is_acknowledged"] = f"acknowledged IS {'NOT NULL' if query.is_acknowledged else 'NULL'}"
    return _build_select_sql("alerts", "", conditions.values(), newest_first)


def _build_conditions(query: EventQuery) -> dict[str, str]:
    conditions = {
        name: condition
        for name, condition in _CONDITIONS_BY_FIELD.items()
        if getattr(query, name) is not None
    }
    if query.status in ("spoof", "corrected"):
        del conditions["status"]
    if "spoof" in (query.status, query.liveness):
        conditions["spoof"] = _SPOOF_CONDITION  # A partial index needs the literal.
    if query.status == "corrected":
        conditions["correction"] = _IS_CORRECTED_CONDITION
    elif query.status == "known" or (query.person_id is not None and query.track_id is None):
        conditions["correction"] = f"NOT {_IS_CORRECTED_CONDITION}"
    return conditions


def _build_select_sql(table: str, index_clause: str, conditions: Iterable[str], newest_first: bool) -> str:
    where_clause = " AND ".join(["seq > :after_seq AND seq < :before_seq", *conditions])
    order_clause = "ORDER BY seq DESC" if newest_first else "ORDER BY seq"
    return f"""SELECT {_RESULT_COLUMNS} FROM {table} AS result WHERE seq IN (
        SELECT seq FROM {table} AS candidate {index_clause} WHERE {where_clause} {order_clause} LIMIT :limit
    ) {order_clause}"""
