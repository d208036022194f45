"""The cost of auditing a request, and the latency of searching a log of a million records.

Usage: python -m benchmarks.audit [--records N]
"""

import argparse
import asyncio
import itertools
import random
import resource
import subprocess
import sys
import time
from contextlib import closing
from unittest import mock

import httpx2
import numpy as np

from benchmarks.dashboard.service import create_enrolled_runner, run_service
from benchmarks.dashboard.storage import MAX_PAGE_LATENCY_MS, measure_get_latency
from facestream.events import timestamp
from facestream.gateway import app
from facestream.gateway.context import GatewayContext
from facestream.settings.models import Settings
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_records import AuditEntry
from facestream.storage.gallery import Gallery

LOG_DURATION_S = 300 * 86400
# Below the hourly quota of distinct refusals.
REQUEST_COUNT = 190
COMMAND_RUN_COUNT = 10
MAX_OVERHEAD_MS = 2
# No actor has both actions, so a filter by the wrong pair reads half of the log and finds nothing.
ACTIONS_BY_ACTOR = {"token:admin": "person.viewed", "token:viewer": "history.searched"}


def populate_audit_log(state_directory, record_count):
    generator, start_time = random.Random(0), time.time() - LOG_DURATION_S
    with AuditLog(state_directory) as audit_log:
        audit_log.append_entries(
            AuditEntry(
                timestamp(start_time + index * LOG_DURATION_S / record_count),
                *generator.choice(list(ACTIONS_BY_ACTOR.items())),
                "person",
                str(generator.randrange(10_000)),
                f"192.0.2.{generator.randrange(4)}",
                "refused" if generator.random() < 0.1 else "succeeded",
            )
            for index in range(record_count)
        )


def read_clocks_ms():
    return 1000 * np.array([time.perf_counter(), time.process_time()])


async def measure_overheads(cli):
    """Return the median (elapsed, CPU) ms of each type of request, without auditing and with it."""
    headers = {"Authorization": f"Bearer {cli('token').stdout.strip()}"}
    path, group_numbers = f"/api/people/{cli.list_people()[0]['id']}", itertools.count()
    senders = {
        "view, recorded": lambda client: client.get(path, headers=headers),
        "view, counted": lambda client: client.get(path, headers=headers),
        "refusal, recorded": lambda client: client.get(path),
        "refusal, counted": lambda client: client.get(path),
        "export": lambda client: client.get("/api/history.csv", headers=headers),
        "change": lambda client: client.patch(
            path, headers=headers, json={"groups": [f"g{next(group_numbers)}"]}
        ),
    }
    results = {}
    # A gateway's event relay keeps the gallery open, which makes each other connection cheaper.
    with (
        closing(GatewayContext(Settings(state=cli.state_directory))) as context,
        Gallery(cli.state_directory),
    ):
        with mock.patch.object(app, "add_auditing", lambda _app, secured_app, _writer: secured_app):
            unaudited_app = app.create_app(context)
        applications = (unaudited_app, app.create_app(context))
        for name, send_request in senders.items():
            durations_ms = ([], [])
            for index in range(REQUEST_COUNT):
                address = f"127.0.1.{0 if name.endswith('counted') else index + 1}"
                for application, samples in zip(applications, durations_ms, strict=True):
                    transport = httpx2.ASGITransport(application, client=(address, 1))
                    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
                        start_times = read_clocks_ms()
                        response = await send_request(client)
                        samples.append(read_clocks_ms() - start_times)
                    assert response.status_code == (401 if name.startswith("refusal") else 200), response.text
            results[name] = [np.median(samples, axis=0) for samples in durations_ms]
    return results


def measure_command_cpu_times(cli):
    """Return the minimum CPU time in ms of `people list`, without auditing and with it."""
    patches = ("import facestream.cli.options as options; options.begin_command_audit = lambda _: None", "")
    durations_ms = ([], [])
    for _ in range(COMMAND_RUN_COUNT):
        for patch, samples in zip(patches, durations_ms, strict=True):
            command = [
                sys.executable,
                "-c",
                f"{patch}\nfrom facestream.cli import main; main()",
                "people",
                "list",
            ]
            start_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(command, env=cli.environment, check=True, capture_output=True)
            samples.append(
                1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(start_usage[:2]))
            )
    return map(min, durations_ms)


def list_search_queries():
    old_time, recent_time = (timestamp(time.time() - share * LOG_DURATION_S) for share in (0.99, 0.01))
    return [
        "",
        "actor=token:admin",
        "action=person",
        "target=77",
        "source=192.0.2.1&outcome=refused",
        "outcome=interrupted",
        f"until={old_time}",
        f"since={old_time}&until={recent_time}",
        "actor=token:admin&action=history",
        f"actor=token:admin&action=history&source=192.0.2.1&since={old_time}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    record_count, is_within_limits = parser.parse_args().records, True
    with create_enrolled_runner() as cli:
        populate_audit_log(cli.state_directory, record_count)
        size_mb = (cli.state_directory / "audit.db").stat().st_size / 1e6
        start_time = time.perf_counter()
        cli("audit", "--verify")
        print(
            f"{record_count:,} records: {size_mb:.0f} MB; --verify {time.perf_counter() - start_time:.1f} s"
        )
        with run_service(cli, 0) as (_, api):
            for query in list_search_queries():
                latency = measure_get_latency(api, f"audit?{query}")
                print(f"{latency.median_ms:6.1f} ms (max {latency.max_ms:6.1f})  GET /api/audit?{query}")
                is_within_limits &= latency.median_ms < MAX_PAGE_LATENCY_MS
        for name, (unaudited_ms, audited_ms) in asyncio.run(measure_overheads(cli)).items():
            added_ms, added_cpu_ms = audited_ms - unaudited_ms
            print(
                f"{name:<18} {unaudited_ms[0]:5.2f} ms; audit {added_ms:+.2f} ms, CPU {added_cpu_ms:+.2f} ms"
            )
            is_within_limits &= added_ms < MAX_OVERHEAD_MS
        print("people list: {:.0f} ms of CPU; audited, {:.0f} ms".format(*measure_command_cpu_times(cli)))
    return 0 if is_within_limits else 1


if __name__ == "__main__":
    sys.exit(main())
