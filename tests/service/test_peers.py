"""The hub's handling of invalid, incompatible and failing peers, simulated over real sockets."""

import time
from contextlib import contextmanager

import msgspec
import numpy as np
import zmq

from facestream.pipeline.messages import FrameReport, RecognitionJob, RecognitionResult, TrackObservation
from facestream.recognition.matcher import MatchDecision
from facestream.recognition.track_template import TrackTemplate
from facestream.service.transport.protocol import (
    MAX_MESSAGE_BYTES,
    PROTOCOL,
    CameraState,
    Heartbeat,
    Rejected,
    decode_hub_message,
    encode_message,
)
from tests.support.system import TIMEOUT_S, wait_until


@contextmanager
def connect_dealer(cli, endpoint_name="hub"):
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, TIMEOUT_S * 1000
        socket.connect(f"ipc://{cli.state_directory}/run/{endpoint_name}.sock")
        yield socket


def send_heartbeat(socket, role, profile, **cameras):
    socket.send(encode_message(Heartbeat(role, profile.model.id, time.monotonic(), cameras)))


def receive_job(socket, profile):
    """Send worker heartbeats until the hub dispatches a job to `socket`, and return the job."""

    def poll_for_job():
        send_heartbeat(socket, "worker", profile)
        while socket.poll(100):
            if isinstance(message := decode_hub_message(socket.recv()), RecognitionJob):
                return message
        return None

    return wait_until(poll_for_job)


def test_invalid_messages_are_counted_and_dropped(enrolled_cli, profile, looping_camera):
    enrolled_cli.write_config(cameras={"door": looping_camera})
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()

    def get_drop_count(reason):
        return service.get_metric(f'drops_total{{reason="{reason}"}}')

    with connect_dealer(enrolled_cli) as peer, connect_dealer(enrolled_cli, "replay") as replay_client:
        incomplete_report = msgspec.msgpack.encode({"type": "FrameReport"})
        for parts in ([b""], [b"\xc1garbage"], [incomplete_report], [b"two", b"parts"]):
            peer.send_multipart(parts)
        peer.send(bytes(MAX_MESSAGE_BYTES + 1))
        send_heartbeat(peer, "capture", profile, invalid=CameraState(True))
        negative_width_observation = TrackObservation(1, (0, 0, -5, 5))
        report = FrameReport("invalid", 0, time.monotonic(), (9, 9), (negative_width_observation,))
        peer.send(encode_message(report))
        replay_client.send(b'{"after": -1}')
        assert "error" in msgspec.json.decode(replay_client.recv())
        wait_until(lambda: (get_drop_count("malformed"), get_drop_count("oversized")) == (6, 1))

    with connect_dealer(enrolled_cli) as peer:
        (worker,) = service.list_children("worker")
        worker.suspend()
        wrong_shape_template = TrackTemplate.from_face(np.ones((2, 3), np.float32), 1)
        job = receive_job(peer, profile)
        result = RecognitionResult(job.id, wrong_shape_template, MatchDecision(None, ""), 1, False)
        peer.send(encode_message(result))
        wait_until(lambda: get_drop_count("malformed") == 7)
    collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
    assert "hub process" not in service.read_log()


def test_peer_with_other_model_or_protocol_is_rejected_with_reason(cli):
    hub = cli.start_process("hub")
    stderr = cli("worker", "--profile", "classic", expected_exit_code=2).stderr
    assert "rejected this worker process: the peer uses model classic-" in stderr
    with connect_dealer(cli) as peer:
        peer.send(msgspec.msgpack.encode({"type": "Greeting", "protocol": 99}))
        reply = peer.recv()
    expected_reason = f"the peer uses protocol 99, but the hub uses protocol {PROTOCOL}"
    assert decode_hub_message(reply) == Rejected(expected_reason)
    # Peers of every protocol version decode this exact structure.
    assert msgspec.msgpack.decode(reply) == {"type": "Rejected", "reason": expected_reason}
    hub.wait_for_log("rejected a peer", 2)


def test_job_is_dropped_after_two_worker_failures(enrolled_cli, profile, clip):
    collector = enrolled_cli.collect_events()
    enrolled_cli.start_process("hub")
    enrolled_cli.start_process("capture", "--camera", clip)
    collector.wait_for_events("camera", status="offline")
    crops = []
    for _ in range(2):
        with connect_dealer(enrolled_cli) as failing_worker:
            crops.append(receive_job(failing_worker, profile).sample.crop)
            collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=1)
        collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=0)
    assert np.array_equal(*crops)
    wait_until(
        lambda: any(event["drops"].get("killed_workers") for event in collector.filter_events("stats"))
    )
    enrolled_cli.start_process("worker")
    assert [event["status"] for event in collector.wait_for_events("left", 3)].count("unusable") == 1


def test_duplicate_camera_name_is_logged_and_standby_takes_over(enrolled_cli, looping_camera):
    enrolled_cli.write_config(cameras={"door": looping_camera})
    collector, hub = enrolled_cli.collect_events(), enrolled_cli.start_process("hub")
    primary_capture = enrolled_cli.start_process("capture")
    enrolled_cli.start_process("worker")
    collector.wait_for_events("camera", status="online")
    enrolled_cli.start_process("capture")
    hub.wait_for_log("two capture processes have a camera named door")
    primary_capture.kill()
    hub.wait_for_log("a capture process timed out")
    collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
