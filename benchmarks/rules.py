"""Measure the CPU time that 100 rules add to an `identified` event, including the storage of its alerts.

python -m benchmarks.rules
"""

import statistics
import tempfile
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import zmq

from facestream.events import Left
from facestream.service.hub.alerter import Alerter
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.publisher import Publisher
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.records import PersonRecord
from facestream.storage.site import SiteStore
from tests.support.rules import build_decision

RULE_COUNT = 100
PERSON_COUNT = 500
# Each rule selects this many of `RULE_COUNT` groups, so that an event matches as many rules.
MATCH_COUNTS = (1, 5, RULE_COUNT)


def build_rules(match_count):
    return {
        f"rule {index}": {
            "groups": [f"group {(index + offset) % RULE_COUNT}" for offset in range(match_count)],
            "exclude_groups": "group excluded",
            "cameras": "door",
            "schedule": "00:00-12:00, 12:00-24:00",
            "cooldown": "1h",
        }
        for index in range(RULE_COUNT)
    }


def measure_event_cpu_times_ms(rules):
    """Return the CPU time to evaluate, store and publish each `identified` event, and the alert count."""
    with ExitStack() as stack:
        state_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        gallery, event_store, site_store = (
            stack.enter_context(store_class(state_directory))
            for store_class in (Gallery, EventStore, SiteStore)
        )
        with gallery.begin_transaction():
            for index in range(PERSON_COUNT + 1):
                group = f"group {index % RULE_COUNT if index < PERSON_COUNT else 'excluded'}"
                gallery.update_person(PersonRecord(str(index), f"Person {index}", groups=(group,)))
        socket = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PUB))
        alerter = Alerter(gallery, event_store, site_store)
        alerter.synchronize_if_due(Settings(rules=rules, time_zone="Europe/Berlin"), 0)
        publisher = Publisher(socket, socket, event_store, gallery.get_event_person, Metrics())
        cpu_times_ms = []
        for index in range(PERSON_COUNT):
            person, track_id = gallery.get_event_person(str(index)), str(uuid.uuid7())
            event, start_time = build_decision(time.time(), person, track=track_id), time.thread_time()
            alerts = alerter.create_alerts([event])
            publisher.publish_events(
                [(event, None)], alerts, alerter.snapshot_selector.select_writes([event], alerts)
            )
            cpu_times_ms.append((time.thread_time() - start_time) * 1000)
            alerter.create_alerts([build_decision(time.time(), person, Left, track=track_id)])
        return cpu_times_ms, event_store.alerts.last_seq


def main():
    baseline_ms = statistics.mean(measure_event_cpu_times_ms({})[0])
    print(f"no rules: {baseline_ms:.2f} ms per event")
    for match_count in MATCH_COUNTS:
        cpu_times_ms, alert_count = measure_event_cpu_times_ms(build_rules(match_count))
        added_ms = statistics.mean(cpu_times_ms) - baseline_ms
        print(f"{RULE_COUNT} rules, {alert_count / PERSON_COUNT:g} alerts per event: +{added_ms:.2f} ms")


if __name__ == "__main__":
    main()
