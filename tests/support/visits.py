"""Writing synthetic visits to the event store."""

import time

from facestream.events import Appeared, Identified, Left, Person, timestamp
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore


def get_placeholder_person(person_id):
    """A `PersonLookup` for which every id is enrolled, with the id as its name."""
    return Person(person_id, person_id)


def store_visits(state_directory, *visits):
    """Store an `appeared` and a `left` event for each (name or None, camera, age in days) of `visits`."""
    with Gallery(state_directory) as gallery, EventStore(state_directory) as event_store:
        events = []
        for index, (name, camera, age_days) in enumerate(visits, event_store.last_seq):
            event_time = timestamp(time.time() - age_days * 86400)
            fields = {"time": event_time, "camera": camera, "track": f"t{index}", "box": (1, 2, 30, 40)}
            person = name and Person(gallery.find_person(name).id, name)
            status = "known" if name else "unknown"
            events += [Appeared(**fields), Left(**fields, status=status, person=person, score=0.7)]
        event_store.append_events(events)


def store_visit(state_directory, name, camera, start_time_s, end_time_s=None, **left_fields):
    """Store a visit by `name` between two Unix times, and return its track id. Without an end it is open."""
    with Gallery(state_directory) as gallery, EventStore(state_directory) as event_store:
        fields = {"camera": camera, "track": f"t{event_store.last_seq}", "box": (1, 2, 30, 40)}
        decision = fields | {
            "status": "known",
            "person": Person(gallery.find_person(name).id, name),
            "score": 0.7,
        }
        events = [
            Appeared(time=timestamp(start_time_s), **fields),
            Identified(time=timestamp(start_time_s), **decision),
        ]
        if end_time_s is not None:
            events.append(Left(time=timestamp(end_time_s), **decision, **left_fields))
        event_store.append_events(events)
    return fields["track"]
