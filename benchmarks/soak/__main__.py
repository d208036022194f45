"""Check invariants, resource growth and recovery times during a long run with injected faults.

python -m benchmarks.soak [--minutes 30]

Each round kills or stalls a camera, each of its two streams and a worker; stops the webhook receiver; reloads
the configuration; and performs every operation of `operations.py`. The other processes keep running, so any
resource leak accumulates. After the last round, the hub, the gateway and capture are killed in turn.
"""

import argparse
import os
import re
import signal
import sys
import time
from statistics import median

from benchmarks.harness import create_command_runner
from benchmarks.soak.faults import FaultInjector
from benchmarks.soak.operations import Operator
from benchmarks.soak.resources import find_monitored_processes, measure_resource_usage, report_resource_growth
from benchmarks.soak.site import OUTPUT_NAMES, SoakSite
from tests.support.audit import read_audit_output
from tests.support.faces import ENROLLED_SUBJECTS
from tests.support.invariants import (
    find_state_violations,
    list_repeated_relay_commands,
    query_state,
    wait_for_deliveries,
)

# The longest reconnection delay, plus the time for which no enrolled person is in the clip.
MAX_RECOVERY_TIME_S = 20
MIN_ROUND_COUNT = 3
KILL_COUNT_PER_ROLE = 3


def run_round(site, injector, operator, round_index):
    is_even = round_index % 2 == 0
    last_seq = site.collector.filter_events("stats")[-1]["last_seq"]
    subscriber = site.cli.start_process("watch", "--after", last_seq // 2)
    with site.api.collect_sse(after=last_seq // 2, hints=True, stats=True):
        site.stop_receiver()
        (injector.kill_camera if is_even else injector.stall_camera)()
        site.start_receiver()
        site.reload_config()
        inject_stream_fault = injector.stall_stream if is_even else injector.kill_stream
        inject_stream_fault("substream")
        operator.edit_camera_and_rule()
        inject_stream_fault("main")
        operator.review_suggestion(should_approve=is_even)
        injector.signal_worker(signal.SIGKILL if is_even else signal.SIGSTOP)
        operator.sign_in_and_exceed_role()
        operator.read_reports()
    subscriber.kill()
    operator.run_commands()
    assert site.service.fetch_path("/readyz")[0] == 200


def find_presence_violations(site):
    """Return the enrolled people who are not `in`: everyone in the clip crosses the line inward."""
    rows = site.api.request_json("reports/presence")["rows"]
    return sorted(set(ENROLLED_SUBJECTS) - {row["person"]["name"] for row in rows if row["status"] == "in"})


def find_audit_violations(cli, expected_counts):
    """Return each (action, outcome) whose count in the audit log differs from `expected_counts`."""
    differences = expected_counts.copy()
    for record in read_audit_output(cli):
        differences[record["action"], record["outcome"]] -= record["count"]
    return [key for key in expected_counts if differences[key]]


def report_invariants(site, operator):
    """Stop the service, and print the violations of each invariant. Return True if there are none."""
    cli, service = site.cli, site.service
    violations = {"people who are not present": find_presence_violations(site)}
    wait_for_deliveries(cli.state_directory, site.receiver, OUTPUT_NAMES)
    service.send_interrupt()
    violations |= find_state_violations(cli.state_directory) | {
        "repeated relay commands": list_repeated_relay_commands(site.receiver),
        "miscounted audit actions": find_audit_violations(cli, operator.audit_counts),
        "tracebacks": re.findall(r"Traceback.*(?:\n .*)*\n.*", service.read_log()),
        "orphan processes": service.list_running_children(),
    }
    for table in ("events", "alerts", "alert_drops", "snapshots", "audit.records"):
        print(f"rows in {table}: {query_state(cli.state_directory, f'SELECT count(*) FROM {table}')[0][0]}")
    for description, values in violations.items():
        print(f"{description}: {len(values)}", *values[:3])
    return not any(violations.values())


def report_recovery_times(durations_by_description):
    """Print the recovery times. Return True if none exceeds `MAX_RECOVERY_TIME_S`."""
    for description, durations_s in sorted(durations_by_description.items()):
        print(f"{description}: median {median(durations_s):.1f} s, max {max(durations_s):.1f} s")
    return max(map(max, durations_by_description.values())) <= MAX_RECOVERY_TIME_S


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    duration_s = 60 * parser.parse_args().minutes
    with create_command_runner() as cli, SoakSite(cli) as site:
        site.start()
        processes = find_monitored_processes(site.service)
        injector, operator = FaultInjector(site, processes["worker"]), Operator(site)
        usage_by_round, load_averages = [], []
        deadline = time.monotonic() + duration_s
        while time.monotonic() < deadline or len(usage_by_round) < MIN_ROUND_COUNT:
            run_round(site, injector, operator, len(usage_by_round))
            usage_by_round.append(measure_resource_usage(processes))
            load_averages.append(os.getloadavg()[0])
            print(len(usage_by_round), usage_by_round[-1], file=sys.stderr)
        print(f"load average: median {median(load_averages):.1f}, max {max(load_averages):.1f}")
        check_results = [report_resource_growth(usage_by_round)]
        for role in ("hub", "gateway", "capture") * KILL_COUNT_PER_ROLE:
            injector.kill_role(role)
        check_results += [report_recovery_times(injector.durations_s), report_invariants(site, operator)]
        sys.exit(0 if all(check_results) else 1)


if __name__ == "__main__":
    main()
