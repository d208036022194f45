"""Snapshots of a running service: its events, metrics, OpenAPI document and new databases."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility.comparison import describe_types
from tests.compatibility.snapshots.recognition import mask_volatile_fields
from tests.compatibility.snapshots.stored_state import (
    DATABASE_NAMES,
    PROBE_DIRECTORY,
    RETENTION_DAYS,
    describe_database,
    install_golden_state,
    query_database,
)
from tests.compatibility.synthetic_faces import write_video
from tests.support.command import parse_json_lines
from tests.support.system import wait_until


@contextmanager
def run_webhook_receiver():
    """Yield the `webhooks` setting for a loopback receiver, and the list of the events that it receives."""
    received_events = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received_events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield (
                {"example": {"url": f"http://127.0.0.1:{server.server_port}/", "secret": "x"}},
                received_events,
            )
        finally:
            server.shutdown()


def describe_metrics(exposition):
    """Return each metric's type, its label names, and the label values that the code defines."""
    metrics = {}
    for family in text_string_to_metric_families(exposition):
        if family.name.startswith("facestream_"):
            labels = [sample.labels for sample in family.samples]
            metrics[family.name] = {
                "type": family.type,
                # One string, because a new label changes the identity of every series.
                "labels": ",".join(sorted({name for pairs in labels for name in pairs})),
                "label_values": sorted(
                    {pairs[name] for pairs in labels for name in pairs.keys() & {"reason", "stage", "output"}}
                ),
            }
    return metrics


def snapshot_new_databases(command):
    with run_webhook_receiver() as (webhooks, _):
        command.write_config(profile="classic", webhooks=webhooks)
        service = command.start_service()
        wait_until(lambda: 'output="webhook example"' in service.fetch_path("/metrics")[1], service.read_log)
        service.send_interrupt()
    return {name: describe_database(command.state_directory / name) for name in DATABASE_NAMES}


def snapshot_service(command):
    """Return the `live_events`, `metrics` and `openapi` snapshots of a service on the golden state."""
    install_golden_state(command)
    ((last_seq,),) = query_database(command.state_directory / "history.db", "SELECT max(seq) FROM events")
    video = write_video(
        command.state_directory.parent / "video.mp4", [cv2.imread(PROBE_DIRECTORY / "enrolled.jpg")]
    )
    with run_webhook_receiver() as (webhooks, webhook_events):
        cameras = {"gate": {"source": str(video), "loop": True}}
        command.write_config(
            profile="classic", retention_days=RETENTION_DAYS, cameras=cameras, webhooks=webhooks
        )
        collector = command.collect_events()
        watch = command.start_process("watch", "--json", "--after", 0)
        service = command.start_service()
        examples = {
            "left": collector.wait_for_events("left", camera="gate", status="known")[0],
            "identified": collector.wait_for_events("identified", camera="gate", status="known")[0],
            "appeared": collector.wait_for_events("appeared", camera="gate")[0],
        }
        wait_until(
            lambda: f'"seq":{examples["left"]["seq"]},' in watch.read_stdout().rpartition("\n")[0],
            watch.read_log,
        )
        wait_until(lambda: webhook_events, service.read_log)
        exposition, openapi = (
            service.fetch_path("/metrics")[1],
            json.loads(service.fetch_path("/openapi.json")[1]),
        )
        service.send_interrupt()
        watch.send_interrupt()

    watched_events = parse_json_lines(watch.read_stdout())
    new_events = [event for event in watched_events if event["seq"] > last_seq]
    examples["camera"] = next(
        event for event in new_events if event["camera"] == "gate" and event["type"] == "camera"
    )
    examples["tracks"] = next(
        event
        for event in collector.events
        if event["type"] == "tracks" and any(track["person"] for track in event["tracks"])
    )
    stats = next(
        event
        for event in collector.events
        if event["type"] == "stats" and "detect" in event["latency_ms"] and event["cameras"]
    )
    # The other keys of these two objects depend on the load in that second.
    examples["stats"] = stats | {"drops": {}, "latency_ms": {"detect": stats["latency_ms"]["detect"]}}
    live_events = {
        "types": describe_types(examples),
        "topics": dict.fromkeys(
            sorted(
                topic
                for topic in collector.topics
                if topic.endswith(("gate/", "stats/")) and not topic.startswith("camera")
            ),
            True,
        ),
        "watch: replayed": [event for event in watched_events if event["seq"] <= last_seq],
        "watch: closed after a crash": mask_volatile_fields(new_events[0]),
        "webhook: first after the cursor": webhook_events[0],
    }
    return {"live_events": live_events, "metrics": describe_metrics(exposition), "openapi": openapi}
