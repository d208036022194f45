"""Filling the history with seeded synthetic visits."""

import itertools
import random
import time
import uuid
from datetime import date, timedelta

from facestream.events import Appeared, Explanation, Identified, Left, Person, timestamp
from facestream.storage.history import EventStore
from tests.support.faces import ENROLLED_SUBJECTS

HISTORY_DAY_COUNT = 29
SECONDS_PER_DAY = 86400
EVENTS_PER_VISIT = 3
INSERT_BATCH_SIZE = 30_000


def generate_visit_events(person_count, visit_count):
    """Yield three events per visit. The first visit is on camera `attic`, and the others on c0 to c7."""
    rng = random.Random(0)
    history_duration_s = HISTORY_DAY_COUNT * SECONDS_PER_DAY
    start_time = time.time() - history_duration_s
    reason = "the best match is close enough, and clearly ahead of anyone else"
    explanation = Explanation(reason, 0.8, 5, 0.52)
    for index in range(visit_count):
        person = Person(f"p{rng.randrange(person_count - len(ENROLLED_SUBJECTS))}", "")
        track_fields = {
            "time": timestamp(start_time + index * history_duration_s / visit_count),
            "track": str(uuid.uuid7()),
            "box": (9, 9, 88, 110),
            "camera": f"c{rng.randrange(8)}" if index else "attic",
        }
        decision_fields = {"status": "known", "person": person, "score": 0.7, "explanation": explanation}
        if rng.random() < 0.2:
            decision_fields |= {"status": "unknown", "person": None}
        yield Appeared(**track_fields)
        yield Identified(**track_fields, **decision_fields)
        yield Left(**track_fields, **decision_fields)


def populate_history(state_directory, person_count, event_count):
    events = generate_visit_events(person_count, event_count // EVENTS_PER_VISIT + 1)
    with EventStore(state_directory) as event_store:
        for batch in itertools.batched(
            itertools.islice(events, event_count), INSERT_BATCH_SIZE, strict=False
        ):
            event_store.append_events(batch)


def get_query_date():
    """Return a date near the start of the synthetic history."""
    return date.today() - timedelta(HISTORY_DAY_COUNT - 2)
