"""The query parameters with which routes filter stored events and alerts."""

from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Annotated

from fastapi import Depends, Query

from facestream.application import history
from facestream.core.errors import InputError
from facestream.events import Liveness, timestamp
from facestream.gateway.routes.parameters import (
    MAX_INTEGER,
    MAX_QUERY_TEXT_LENGTH,
    AfterSeqQuery,
    ContextDependency,
    TextQuery,
)
from facestream.storage.event_query import EventQuery, StatusFilter, TypeFilter, validate_event_query

LimitQuery = Annotated[int, Query(ge=1, le=1000)]


def _parse_event_filters(
    context: ContextDependency,
    name_or_id: Annotated[str | None, Query(alias="person", max_length=MAX_QUERY_TEXT_LENGTH)] = None,
    camera: TextQuery = None,
    status: StatusFilter | None = None,
    track_id: Annotated[str | None, Query(alias="track", max_length=MAX_QUERY_TEXT_LENGTH)] = None,
    since: datetime | None = None,
    until: datetime | None = None,
    after_seq: AfterSeqQuery = None,
    before_seq: Annotated[int | None, Query(alias="before", ge=0, le=MAX_INTEGER)] = None,
    liveness: Liveness | None = None,
    rule: TextQuery = None,
) -> EventQuery:
    state_directory, time_zone = context.state_directory, context.settings.zone_info
    return EventQuery(
        since=format_time_bound("since", since, time_zone),
        until=format_time_bound("until", until, time_zone),
        person_id=None if name_or_id is None else history.resolve_person_filter(state_directory, name_or_id),
        camera=camera,
        status=status,
        track_id=track_id,
        after_seq=after_seq,
        before_seq=before_seq,
        liveness=liveness,
        rule=rule,
    )


def format_time_bound(parameter_name: str, value: datetime | None, time_zone: tzinfo | None) -> str | None:
    """Return `value` in the UTC format of an event's `time`. Without an offset, it is in `time_zone`."""
    if value is None:
        return None
    try:
        return timestamp(value.replace(tzinfo=value.tzinfo or time_zone).timestamp())
    except ValueError, OverflowError:
        raise InputError(
            f"{parameter_name}: {value.isoformat()} is outside the years 1 to 9999 in UTC"
        ) from None


EventFiltersDependency = Annotated[EventQuery, Depends(_parse_event_filters)]
"""Every filter except `type`, not yet validated."""


def _parse_event_query(
    filters: EventFiltersDependency, event_type: Annotated[TypeFilter | None, Query(alias="type")] = None
) -> EventQuery:
    query = replace(filters, event_type=event_type)
    validate_event_query(query)
    return query


EventQueryDependency = Annotated[EventQuery, Depends(_parse_event_query)]
