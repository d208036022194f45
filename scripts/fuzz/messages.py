"""Fuzz targets for the messages that the hub and the workers receive."""

import time
from contextlib import suppress
from unittest import mock

import msgspec
import numpy as np
import zmq

from facestream import events
from facestream.application.databases import open_databases
from facestream.core.errors import SetupError
from facestream.events import Person
from facestream.pipeline import messages
from facestream.pipeline.line_crossing import CrossingLine
from facestream.pipeline.recognizer import Recognizer
from facestream.recognition.matcher import CandidateScore, GalleryEntry, MatchDecision
from facestream.recognition.track_template import TrackTemplate
from facestream.service import worker
from facestream.service.hub.alerter import Alerter
from facestream.service.hub.gallery_sync import GalleryChange
from facestream.service.hub.hub import Hub
from facestream.service.hub.image_publisher import ImagePublisher
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.publisher import Publisher
from facestream.service.transport import protocol
from facestream.settings.models import Settings
from facestream.storage.site import SiteStore
from facestream.storage.templates import GallerySnapshot
from facestream.vision.face_extraction import compute_template
from facestream.vision.measurements import FaceMeasurements, MeasuredFace
from facestream.vision.profile import load_profile
from scripts.fuzz.mutation import mutate_bytes, mutate_values
from scripts.fuzz.target import TEMPORARY_DIRECTORY, FuzzTarget

PROFILE = load_profile(Settings(profile="classic"))
FACE_CROP = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
FACE_SAMPLE = messages.FaceSample(FACE_CROP, 0.9, snapshot_jpeg=b"jpeg")
TRACK_TEMPLATE = TrackTemplate.from_face(compute_template(PROFILE, FACE_CROP), 0.9)
GALLERY_ENTRY = GalleryEntry("a", TRACK_TEMPLATE.latest_template[None])
MEASURED_FACE = MeasuredFace(0.9, FaceMeasurements(30.0, 0.9, 0.1, 0.0, 1.0))
HUB_SETTINGS = Settings(rules={"all": {"status": ["known", "unknown", "spoof"], "snapshot": True}})

BOUNDARY_VALUES = [
    *(None, True, -1, 0, 1, 2**31, 2**63, 2**64 - 1, 1e-320, 1e308, np.inf, np.nan),
    *("", "a", "b", b"", [], {}),
    # Encoded arrays: [dtype, shape, data].
    ["f4", [1], bytes(4)],
    ["f4", [0, 0], b""],
    ["u1", [], b"x"],
    ["f4", TRACK_TEMPLATE.latest_template.shape, b""],
]

# One XPUB socket substitutes for all of the hub's sockets, and one subscriber receives all their output.
HUB_SOCKET = zmq.Context.instance().socket(zmq.XPUB)
HUB_SOCKET.bind("inproc://hub")
SUBSCRIBER_SOCKET = zmq.Context.instance().socket(zmq.SUB)
SUBSCRIBER_SOCKET.connect("inproc://hub")
SUBSCRIBER_SOCKET.subscribe("")


def decode_message_list(data):
    """Run every protocol decoder on `data`. Return it as a list of untyped messages, or [] if it is none."""
    protocol.read_protocol_version(data)
    for decode_message in (protocol.decode_peer_message, protocol.decode_hub_message):
        with suppress(*protocol.DECODE_ERRORS):
            decode_message(data)
    with suppress(*protocol.DECODE_ERRORS):
        return msgspec.msgpack.decode(data, type=list)
    return []


def fuzz_hub(data):
    """Send the messages in `data` to a new hub on a simulated clock, and decode the events it publishes.

    Job ids are random, so each `job_id` is replaced by that of the oldest in-flight job.
    """
    metrics, people_by_id, now = Metrics(), {"a": Person("a", "Ada")}, 100.0
    with (
        mock.patch.object(time, "monotonic", side_effect=lambda: now),
        open_databases(TEMPORARY_DIRECTORY) as (gallery, event_store),
        SiteStore(TEMPORARY_DIRECTORY, create=False) as site_store,
    ):
        alerter = Alerter(gallery, event_store, site_store)
        alerter.synchronize_if_due(HUB_SETTINGS, now)
        publisher = Publisher(HUB_SOCKET, HUB_SOCKET, event_store, people_by_id.get, metrics)
        hub = Hub(HUB_SOCKET, PROFILE.model, publisher, ImagePublisher(HUB_SOCKET), alerter, metrics)
        hub.apply_gallery_change(GalleryChange(None, GallerySnapshot([GALLERY_ENTRY], people_by_id), []))
        for message in decode_message_list(data):
            fields = message if isinstance(message, dict) else {}
            if "job_id" in fields:
                fields["job_id"] = next(iter(hub._dispatcher._in_flight_jobs), 0)
            is_from_worker = "job_id" in fields or fields.get("role") == "worker"
            hub._handle_message(b"w" if is_from_worker else b"c", msgspec.msgpack.encode(message), now)
            hub.process_pending_work()
            now += 0.15
        now += 1
        hub.process_pending_work()
        hub.apply_gallery_change(GalleryChange(frozenset("a"), GallerySnapshot([], {}), []))
        hub.status_reporter.render_metrics()
        hub.close()
        event_store.read_page(0, 100, people_by_id.get)
    published_events = []
    while SUBSCRIBER_SOCKET.poll(0):
        topic, *frames = SUBSCRIBER_SOCKET.recv_multipart()
        if topic.endswith(b"/") and len(frames) == 1:
            published_events.append(events.decode(frames[0]))
    return any(isinstance(event, events.Identified) for event in published_events)


def fuzz_worker(data):
    recognizer = Recognizer(PROFILE, 0.001, time.perf_counter)
    replies = []
    for message in decode_message_list(data):
        with suppress(*protocol.DECODE_ERRORS):
            message = protocol.decode_hub_message(msgspec.msgpack.encode(message))
        with suppress(SetupError):
            replies.append(worker.handle_message(recognizer, message))
    protocol.encode_message(replies)
    return any(isinstance(reply, messages.RecognitionResult) for reply in replies)


def mutate_messages(data):
    """Byte mutations test the decoders. They rarely decode, so value mutations test the handlers."""
    mutated_lists = mutate_values(decode_message_list(data), BOUNDARY_VALUES)
    return mutated_lists.map(msgspec.msgpack.encode) | mutate_bytes(data)


def build_hub_seed():
    """Return heartbeats from a worker and a capture process, then the reports and results of one visit."""
    camera_states = {"door": protocol.CameraState(True, "", 99.0, 3)}
    heartbeats = [
        protocol.Heartbeat("worker", PROFILE.model.id, 100.0),
        protocol.Heartbeat("capture", PROFILE.model.id, 100.0, camera_states),
    ]
    observations = [
        messages.TrackObservation(
            1, (x, 2, 30, 40), sample=FACE_SAMPLE, portrait_jpeg=b"jpeg", measured_face=MEASURED_FACE
        )
        for x in (280, 300, 330)
    ]
    line = CrossingLine(((0.5, 0.0), (0.5, 1.0)), "face")
    reports = [
        messages.FrameReport(
            "door", 1, timestamp, (640, 360), (observation,), (2,), preview_jpeg=b"jpeg", line=line
        )
        for timestamp, observation in zip((100.25, 100.5, 100.75), observations, strict=True)
    ]
    decision = MatchDecision("a", "reason", 0.4, (CandidateScore("a", 0.7, 0.9),))
    result = messages.RecognitionResult(0, TRACK_TEMPLATE, decision, 1, False)
    return protocol.encode_message(
        [*heartbeats, reports[0], result, reports[1], result, reports[2], protocol.JobFailure(0)]
    )


def build_worker_seed():
    return protocol.encode_message(
        [messages.GalleryUpdate(1, (GALLERY_ENTRY,)), messages.RecognitionJob(1, FACE_SAMPLE, TRACK_TEMPLATE)]
    )


FUZZ_TARGETS = {
    "hub": FuzzTarget(fuzz_hub, build_hub_seed, mutate_messages),
    "worker": FuzzTarget(fuzz_worker, build_worker_seed, mutate_messages),
}
