"""Use cases for wrong or spoofed identifications. Each function opens its own connections."""

import time
from pathlib import Path

from facestream.application.correction_scores import list_track_scores
from facestream.application.databases import open_databases
from facestream.application.errors import NotFoundError
from facestream.application.person_details import load_person_details, require_person
from facestream.events import Identified, Left, timestamp
from facestream.storage.event_query import EventQuery
from facestream.storage.records import PersonDetails

# A correction sets `min_score` this far above the impostor's score, which may be higher on the next visit.
CORRECTION_SCORE_MARGIN = 0.03


def correct_identification(state_directory: Path, track_id: str, person_id: str) -> PersonDetails:
    """Record that `track_id` was misidentified as `person_id`, and return the person's updated details.

    The person's `min_score` increases to the track's highest score plus `CORRECTION_SCORE_MARGIN`, up to 1.
    It never decreases. Raise `NotFoundError` if the track was not identified as this person.
    """
    with open_databases(state_directory) as (gallery, event_store), gallery.begin_transaction():
        person = require_person(gallery, person_id)
        scores = list_track_scores(gallery, event_store, track_id, person_id)
        if not scores:
            raise NotFoundError(f"track {track_id} was not identified as person {person_id}")
        required_score = min(round(max(scores) + CORRECTION_SCORE_MARGIN, 3), 1)
        gallery.set_min_score(person_id, max(person.min_score, required_score))
        event_store.record_correction(track_id, person_id, timestamp(time.time()))
        return load_person_details(gallery, person_id)


def is_spoofed_track(state_directory: Path, track_id: str) -> bool:
    """Return True if a stored event of `track_id` reports a presentation attack."""
    with open_databases(state_directory) as (gallery, event_store):
        events = event_store.search_events(EventQuery(track_id=track_id), gallery.get_event_person)
        return any(isinstance(event, Identified | Left) and event.liveness == "spoof" for event in events)
