"""Recognition throughput with one and two workers."""

import time

from benchmarks.harness import list_held_out_people
from facestream.pipeline.messages import FaceSample, FrameReport, TrackObservation
from facestream.service.transport.connection import HubConnection
from facestream.service.transport.protocol import CameraState
from facestream.settings.models import Settings
from facestream.vision.detection.photo import read_photo
from facestream.vision.face_extraction import extract_faces
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY

WARM_UP_S = 3
DURATION_S = 10
# `TRACK_COUNT * REPORTS_PER_S` exceeds the throughput of two workers.
# The low report rate leaves the CPUs to the workers.
TRACK_COUNT = 24
REPORTS_PER_S = 12


def _send_reports(connection, samples, duration_s):
    """Act as a capture process whose every report has one track for each of `samples`."""
    observations = tuple(
        TrackObservation(track_id, (track_id * 80, 0, 70, 90), sample=sample)
        for track_id, sample in enumerate(samples)
    )
    for frame_index in range(duration_s * REPORTS_PER_S):
        if connection.is_heartbeat_due:
            connection.send_heartbeat({"door": CameraState(is_online=True)})
        connection.send_message(
            FrameReport("door", frame_index, time.monotonic(), (1920, 1080), observations)
        )
        time.sleep(1 / REPORTS_PER_S)
        list(connection.receive_messages(0))


def _read_counters(service):
    """Return the cumulative count of matched faces, and the monotonic time."""
    face_count = service.get_metric('stage_seconds_count{stage="solve"}')
    return face_count, time.monotonic()


def _measure_throughput(context, model_id, samples, worker_count):
    """Return the number of matched faces per second."""
    with context.create_command_runner() as cli:
        service = cli.start_service("--workers", worker_count)
        with HubConnection(Settings(state=cli.state_directory), "capture", model_id) as connection:
            _send_reports(connection, samples, WARM_UP_S)
            start_counters = _read_counters(service)
            _send_reports(connection, samples, DURATION_S)
            end_counters = _read_counters(service)
    face_count, elapsed_s = (
        end_value - start_value for end_value, start_value in zip(end_counters, start_counters, strict=True)
    )
    return face_count / elapsed_s


def measure_worker_scaling(context):
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    # These people are not enrolled, so both networks run for every sample.
    impostor_directories = list_held_out_people(context.data_directory / "lfw")[-TRACK_COUNT:]
    samples = [
        FaceSample(extract_faces(profile, read_photo(path, profile.detector))[0].crop, 0.9)
        for path in (min(directory.iterdir()) for directory in impostor_directories)
    ]
    throughputs = []
    for worker_count in (1, 2):
        faces_per_s = _measure_throughput(context, profile.model.id, samples, worker_count)
        throughputs.append(faces_per_s)
        print(f"{worker_count} worker(s): {faces_per_s:.0f} faces/s")
    print(f"speedup with a second worker: {throughputs[1] / throughputs[0]:.2f}x")
