"""The response time of each report route, with 10,000 people and a million events in 30 days.

Usage: python -m benchmarks.reports STATE_DIRECTORY. The directory is filled if it does not exist.
"""

import asyncio
import random
import statistics
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2
from msgspec import UNSET

from facestream.application.databases import open_databases
from facestream.events import Appeared, Identified, Left, Person, timestamp
from facestream.gateway.app import create_app
from facestream.gateway.context import GatewayContext
from facestream.settings.models import Settings
from facestream.storage.records import PersonRecord

PERSON_COUNT = 10_000
VISIT_COUNT = 333_334
HISTORY_DURATION_S = 30 * 86400
NAMED_FRACTION = 0.8
REQUEST_COUNT = 7


def generate_events(end_time_s):
    generator = random.Random(0)
    for index in range(VISIT_COUNT):
        start_time_s = end_time_s - HISTORY_DURATION_S * (1 - index / VISIT_COUNT)
        fields = {"camera": f"camera{index % 8}", "track": str(uuid.uuid7()), "box": (1, 2, 30, 40)}
        is_named = generator.random() < NAMED_FRACTION
        person = Person(f"e{generator.randrange(PERSON_COUNT)}", "") if is_named else None
        decision = fields | {"status": "known" if person else "unknown", "person": person, "score": 0.7}
        yield Appeared(time=timestamp(start_time_s), **fields)
        yield Identified(time=timestamp(start_time_s + 1), **decision)
        direction = ("in", "out", UNSET)[index % 3]
        yield Left(time=timestamp(start_time_s + 5), direction=direction, **decision)


def fill_state_directory(state_directory):
    with open_databases(state_directory, create=True) as (gallery, event_store):
        with gallery.begin_transaction():
            for index in range(PERSON_COUNT):
                person = PersonRecord(f"e{index}", f"Person {index}", groups=(f"Team {index % 50}",))
                gallery.enroll_person(person, [], "model")
        event_store.append_events(list(generate_events(time.time())))


async def measure_routes(state_directory):
    # Each report covers a full day: yesterday, or for presence the 23 hours since the reset.
    reset = f"{datetime.now(UTC) + timedelta(hours=1):%H:%M}"
    day = datetime.now(UTC).date() - timedelta(days=1)
    presence = {"entry": "camera0", "exit": "camera1", "line": ["camera2", "camera3"], "reset": reset}
    context = GatewayContext(Settings(state=state_directory, time_zone="UTC", presence=presence))
    async with httpx2.AsyncClient(
        transport=httpx2.ASGITransport(create_app(context)),
        base_url="http://127.0.0.1/api/reports",
        headers={"Authorization": f"Bearer {context.token_store.get_token('viewer')}"},
    ) as client:
        attendance_paths = [f"attendance{suffix}?to={day}" for suffix in ("", ".csv", ".xlsx")]
        for path in (*attendance_paths, "presence", f"timeline?person=e1&date={day}", f"visits?date={day}"):
            durations_s, cpu_times_s = [], []
            for _ in range(REQUEST_COUNT):
                start_time, start_cpu_time = time.perf_counter(), time.process_time()
                (await client.get(path)).raise_for_status()
                durations_s.append(time.perf_counter() - start_time)
                cpu_times_s.append(time.process_time() - start_cpu_time)
            median_ms = statistics.median(durations_s) * 1000
            cpu_ms = statistics.median(cpu_times_s) * 1000
            print(f"{path:40} median {median_ms:5.0f} ms, CPU time {cpu_ms:5.0f} ms")


if __name__ == "__main__":
    state_directory = Path(sys.argv[1])
    if not state_directory.exists():
        fill_state_directory(state_directory)
    asyncio.run(measure_routes(state_directory))
