"""The latency of each route and storage command, at two database sizes."""

import statistics
import sys
import time
from typing import NamedTuple

from benchmarks.dashboard.service import create_enrolled_runner, run_service
from benchmarks.dashboard.synthetic_history import get_query_date, populate_history
from tests.gateway.clients import encode_sample_photo
from tests.support.faces import ENROLLED_SUBJECTS
from tests.support.synthetic_gallery import populate_gallery
from tests.support.system import wait_until

# (person count, event count)
DATABASE_SIZES = ((500, 100_000), (10_000, 1_000_000))
REPLAY_EVENT_COUNT = 10_000
REPEAT_COUNT = 5
MAX_PAGE_LATENCY_MS = 200


class Latency(NamedTuple):
    median_ms: float
    max_ms: float


def measure_latency(operation, repeat_count=REPEAT_COUNT):
    """Return the `Latency` of `operation(index)` over `repeat_count` consecutive indices."""
    durations_ms = []
    for index in range(repeat_count):
        start_time = time.perf_counter()
        operation(index)
        durations_ms.append(1000 * (time.perf_counter() - start_time))
    return Latency(statistics.median(durations_ms), max(durations_ms))


def measure_get_latency(api, path, repeat_count=REPEAT_COUNT):
    return measure_latency(lambda _: api.get(path).raise_for_status(), repeat_count)


def list_paths_by_page(api):
    """Return the API paths that each dashboard page and its dialogs request."""
    person_count = api.request_json("people")["total"]
    oldest_track_id = api.search_events(camera="attic")[0]["track"]
    sighting_track_id = api.request_json("sightings")[0]["track"]
    date_filter = f"since={get_query_date()}T00:00&until={get_query_date()}T23:59"
    people_queries = ("", f"offset={person_count - 36}", "search=son+4", "search=zz")
    history_queries = (
        "",
        "type=left",
        "type=camera",
        "type=left&before=5000",
        f"track={oldest_track_id}",
        "type=left&status=unknown",
        "type=left&status=unusable",
        "type=left&liveness=spoof",
        "type=left&camera=attic",
        f"type=left&{date_filter}",
        f"type=left&person=p7&camera=c3&{date_filter}",
        "until=2001-01-01",
    )
    return {
        "Live": [
            "session",
            "health",
            "history?type=identified&limit=30",
            "sightings",
            f"sightings/{sighting_track_id}",
        ],
        "People": [
            *(f"people?limit=36&{query}" for query in people_queries),
            "groups",
            "people/p7",
            "portraits/99",
            "history?person=p7",
        ],
        "History": [f"history?{query}" for query in history_queries],
        "Alerts": ["alerts", "alerts?acknowledged=false"],
        "Rules": ["rules"],
        "Health": ["health?seconds=900"],
    }


def measure_get_routes(api):
    """Yield (description, `Latency`) for each page's slowest request, and for the other GET routes."""

    def replay_events(_):
        with api.collect_sse(after=0) as collector:
            wait_until(lambda: len(collector.messages) >= REPLAY_EVENT_COUNT)

    for page, paths in list_paths_by_page(api).items():
        latencies = {path: measure_get_latency(api, path) for path in paths}
        slowest_path, slowest_latency = max(latencies.items(), key=lambda item: item[1].max_ms)
        yield f"page {page}, slowest of {len(paths)} requests", slowest_latency
        print(f"  {page}: the slowest request is {slowest_path}", file=sys.stderr)
    for path in ("cameras", "cameras/c0/snapshot", "history?limit=1000", "history.csv?person=p7"):
        yield f"GET {path}", measure_get_latency(api, path)
    for path in ("/metrics", "/healthz", "/readyz", "/openapi.json"):
        yield f"GET {path}", measure_get_latency(api, api.url + path)
    yield "GET history.csv, all events", measure_get_latency(api, "history.csv", 1)
    yield f"GET events, replay of {REPLAY_EVENT_COUNT:,}", measure_latency(replay_events, 1)


def measure_other_routes(api):
    """Yield (description, `Latency`) for the POST, PATCH and DELETE routes."""
    track_ids = [api.search_events(person=f"p{index}")[0]["track"] for index in range(REPEAT_COUNT)]

    def identify_subject(subject):
        api.request_json("identify", "POST", files={"photo": encode_sample_photo(subject)})

    def enroll_and_identify(index):
        api.enroll_person(f"Newer {index}", 11 + index)
        identify_subject(11 + index)

    operations = {
        "POST identify": lambda _: identify_subject(ENROLLED_SUBJECTS["Ada"]),
        "POST people, 3 photos": lambda index: api.enroll_person(f"New {index}", 31 + index),
        "POST people, then identify": enroll_and_identify,
        "PATCH people/ID": lambda index: api.request_json(
            f"people/p{index}", "PATCH", json={"name": f"Renamed {index}"}
        ),
        "POST corrections": lambda index: api.request_json(
            "corrections", "POST", json={"track": track_ids[index], "person": f"p{index}"}
        ),
        "POST merges": lambda index: api.request_json(
            "merges", "POST", json={"person": f"p{10 + index}", "into": f"p{index}"}
        ),
        "DELETE people/ID": lambda index: api.request_json(f"people/p{index}", "DELETE"),
    }
    for description, operation in operations.items():
        yield description, measure_latency(operation)


def measure_commands(cli):
    """Yield (description, `Latency`) for each command. `{}` in a command line is the repetition index."""

    def measure_command(command_line, repeat_count):
        return measure_latency(
            lambda index: cli(*command_line.format(index).split(), cwd=cli.directory), repeat_count
        )

    command_lines_by_repeat_count = {
        3: (
            "history --limit 100",
            "history --person p7",
            "history --camera attic",
            "history --status unusable",
            "history --type camera",
            f"history --since {get_query_date()} --until {get_query_date()}",
            "people list",
            "people log",
            "people rename p2{} Other",
            "people merge p3{} p40 -y",
            "people forget p5{} -y",
        ),
        1: ("history", "history --json", "history --csv"),
    }
    for repeat_count, command_lines in command_lines_by_repeat_count.items():
        for command_line in command_lines:
            yield f"facestream {command_line.format('')}", measure_command(command_line, repeat_count)


def run_storage_benchmark():
    """Print all latencies. Return True if each page is within `MAX_PAGE_LATENCY_MS` at the largest size."""
    columns = []
    for person_count, event_count in DATABASE_SIZES:
        with create_enrolled_runner() as cli:
            populate_gallery(cli.state_directory, person_count)
            populate_history(cli.state_directory, person_count, event_count)
            with run_service(cli, 1) as (_, api):
                latencies = dict(measure_get_routes(api)) | dict(measure_other_routes(api))
            columns.append(latencies | dict(measure_commands(cli)))
    print(f"{'ms: median (max)':<52}", *(f"{person_count:>10,} people" for person_count, _ in DATABASE_SIZES))
    for description in columns[0]:
        cells = ("{:,.0f} ({:,.0f})".format(*column[description]).rjust(17) for column in columns)
        print(f"{description:<52}", *cells)
    return all(
        latency.max_ms < MAX_PAGE_LATENCY_MS
        for description, latency in columns[-1].items()
        if description.startswith("page")
    )
