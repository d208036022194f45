"""Measure the hub's CPU time per message as a site grows, and the site that one hub can serve.

python -m benchmarks.hub_ceiling CLIP PEOPLE [--cameras 100 300 600 1000] [--occupancy 0.1]

PEOPLE is a directory to enroll. The pipeline runs once on CLIP, and its reports and results are recorded.
Simulated capture processes and workers then replay them to a real hub over TCP with CURVE, so that neither
decoding nor inference competes with it. An occupied camera loops the recording, and the others are asleep.
"""

import argparse
import math
import re
from pathlib import Path

import numpy as np
import psutil
import zmq

from benchmarks.harness import create_command_runner, get_cpu_time_s
from benchmarks.simulated_site import SimulatedSite, record_pipeline
from facestream.service.client import METRICS_REQUEST, send_replay_request
from facestream.service.transport.keys import CurveKeyStore
from facestream.service.transport.protocol import encode_message
from facestream.settings.models import Settings
from tests.support.command import MODELS_DIRECTORY
from tests.support.system import find_free_port, wait_until

WARM_UP_S = 5
DURATION_S = 12
# The share of a core up to which the main loop is considered to keep up with bursts.
MAX_UTILIZATION = 0.7
# A site is sustained if at least this share of its samples gets a result.
MIN_COMPLETION_RATIO = 0.98


def read_durations_s(process, state_directory):
    """Return the CPU time of the main thread and of all threads, and the elapsed time in history writes."""
    (main_thread,) = [thread for thread in process.threads() if thread.id == process.pid]
    with zmq.Context() as context:
        metrics = wait_until(
            lambda: send_replay_request(context, Settings(state=state_directory), METRICS_REQUEST)
        )
    store_time_s = float(re.search(rb'stage_seconds_sum\{stage="store"\} (\S+)', metrics)[1])
    return np.array([main_thread.user_time + main_thread.system_time, get_cpu_time_s(process), store_time_s])


def measure_site(state_directory, recording, camera_count, occupancy):
    """Print one row of the table. Return the main loop's share of a core, or None if it fell behind."""
    with create_command_runner(state_directory) as cli:
        settings = Settings(state=cli.directory / "peers", hub=f"tcp://127.0.0.1:{find_free_port()}")
        hub_keys, peer_keys = CurveKeyStore(cli.state_directory), CurveKeyStore(settings.state)
        hub_keys.allow_key("peers", peer_keys.get_public_key())
        peer_keys.trust_hub_key(hub_keys.get_public_key())
        hub = cli.start_process("hub", "--hub", settings.hub)
        cli.collect_events(topic="stats").wait_for_events("stats")
        process = psutil.Process(hub.pid)
        with SimulatedSite(settings, recording, camera_count, math.ceil(camera_count * occupancy)) as site:
            site.run_for(WARM_UP_S)
            site.counts.clear()
            start_durations_s = read_durations_s(process, cli.state_directory)
            site.run_for(DURATION_S)
            durations_s = read_durations_s(process, cli.state_directory) - start_durations_s
    main_cpu_time_s, cpu_time_s, store_time_s = durations_s
    counts, utilization = site.counts, main_cpu_time_s / DURATION_S
    completion_ratio = counts["results"] / counts["samples"]
    print(
        f"| {camera_count} | {counts['messages'] / DURATION_S:.0f} | {counts['results'] / DURATION_S:.0f} "
        f"| {completion_ratio:.0%} "
        f"| {main_cpu_time_s / counts['messages'] * 1e6:.0f}, {cpu_time_s / counts['messages'] * 1e6:.0f} "
        f"| {utilization:.2f}, {cpu_time_s / DURATION_S:.2f} | {store_time_s / DURATION_S:.0%} |"
    )
    return utilization if completion_ratio >= MIN_COMPLETION_RATIO else None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("people", type=Path)
    parser.add_argument("--cameras", type=int, nargs="+", default=[100, 300, 600, 1000])
    parser.add_argument("--occupancy", type=float, default=0.1, help="the share of occupied cameras")
    arguments = parser.parse_args()
    with create_command_runner() as cli:
        cli("enroll", arguments.people)
        recording = record_pipeline(
            Settings(state=cli.state_directory, models=MODELS_DIRECTORY), arguments.clip
        )
        duration_s = len(recording.reports) * recording.report_interval_s
        megabits = sum(len(encode_message(report)) for report in recording.reports) * 8e-6
        print(
            f"an occupied camera: {len(recording.results) / duration_s:.1f} faces/s, "
            f"{megabits / duration_s:.1f} Mbit/s"
        )
        print(
            "| Cameras | Messages/s | Faces/s | Faces judged | CPU µs per message: main loop, all threads "
            "| Cores: main loop, all threads | Time in history writes |"
        )
        utilizations = {
            camera_count: utilization
            for camera_count in arguments.cameras
            if (
                utilization := measure_site(cli.state_directory, recording, camera_count, arguments.occupancy)
            )
        }
    if utilizations:
        camera_count, utilization = max(utilizations.items())
        print(
            f"largest sustained site: {camera_count} cameras; at its CPU time per camera, "
            f"{MAX_UTILIZATION:.0%} of a core serves {camera_count * MAX_UTILIZATION / utilization:.0f}"
        )


if __name__ == "__main__":
    main()
