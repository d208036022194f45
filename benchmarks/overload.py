"""Measure event latency and memory growth with several times the cameras that one core can process.

python -m benchmarks.overload CLIP PEOPLE [--load-factor 5] [--seconds 90]

PEOPLE is a directory to enroll. The camera count is derived from the measured CPU usage of a single camera.
"""

import argparse
import math
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import create_command_runner, get_cpu_time_s, list_latencies_ms
from tests.support.events import find_unbalanced_tracks, list_names

CALIBRATION_WARM_UP_S = 2
CALIBRATION_DURATION_S = 20
OVERLOAD_WARM_UP_S = 15
MAX_LATENCY_MS = 1000
# The limit on the median RSS in the last third of the run, relative to the first third.
MAX_MEMORY_GROWTH_RATIO = 1.05


def start_cameras(cli, clip_path, camera_count):
    """Start the service with cameras that loop the clip. Return it and its collector once all are online."""
    cli.write_config(
        cameras={f"c{index}": {"source": str(clip_path), "loop": True} for index in range(camera_count)}
    )
    collector, service = cli.collect_events(), cli.start_service()
    collector.wait_for_events("camera", camera_count, status="online")
    return service, collector


def measure_cores_per_camera(cli, clip_path):
    """Return the CPU usage of capture and the worker for one camera, as a fraction of a core.

    The hub and the gateway are excluded, so the actual load is at least the requested load.
    """
    service, _ = start_cameras(cli, clip_path, 1)
    processes = service.list_children("capture") + service.list_children("worker")
    time.sleep(CALIBRATION_WARM_UP_S)
    start_cpu_time_s = sum(map(get_cpu_time_s, processes))
    time.sleep(CALIBRATION_DURATION_S)
    cpu_time_s = sum(map(get_cpu_time_s, processes)) - start_cpu_time_s
    service.send_interrupt()
    return cpu_time_s / CALIBRATION_DURATION_S


def sample_rss_mb(processes, duration_s):
    """Return the total RSS of `processes`, sampled once per second for `duration_s`."""
    samples_mb = []
    for _ in range(duration_s):
        time.sleep(1)
        samples_mb.append(sum(process.memory_info().rss for process in processes) / 1e6)
    return samples_mb


def print_results(events, median_rss_mb, drop_counts):
    latencies_ms = list_latencies_ms(events)
    p50_ms, p99_ms, max_ms = np.percentile(latencies_ms, [50, 99, 100])
    print(f"{len(latencies_ms)} events; latency in ms: p50 {p50_ms:.0f}, p99 {p99_ms:.0f}, max {max_ms:.0f}")
    print("median RSS in each third, in MB: {:.0f} {:.0f} {:.0f}".format(*median_rss_mb))
    offline_event_count = sum(event.get("status") == "offline" for event in events)
    print(f"drops: {drop_counts}; camera offline events: {offline_event_count}")
    decisions = list_names(events)
    print(
        f"{len(decisions)} visits:",
        *(f"{decisions.count(status)} {status}" for status in ("unusable", "unknown")),
    )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip_path", type=Path, metavar="CLIP")
    parser.add_argument("people_directory", type=Path, metavar="PEOPLE")
    parser.add_argument("--load-factor", type=float, default=5, help="the load, in multiples of one core")
    parser.add_argument("--seconds", type=int, default=90, dest="duration_s", help="the measurement duration")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    clip_path = arguments.clip_path.absolute()
    with create_command_runner() as cli:
        cli("enroll", arguments.people_directory)
        cli.command_prefix = ["taskset", "-c", max(os.sched_getaffinity(0))]
        cores_per_camera = measure_cores_per_camera(cli, clip_path)
        camera_count = math.ceil(arguments.load_factor / cores_per_camera)
        print(f"one camera uses {cores_per_camera:.1%} of a core; running {camera_count} cameras on one core")

        service, collector = start_cameras(cli, clip_path, camera_count)
        processes = [psutil.Process(service.pid), *service.list_children()]
        time.sleep(OVERLOAD_WARM_UP_S)
        rss_samples_mb = sample_rss_mb(processes, arguments.duration_s)
        events = collector.events.copy()
        drop_counts = {
            reason: service.get_metric(f'drops_total{{reason="{reason}"}}')
            for reason in ("late_frame", "overloaded")
        }
        service.send_interrupt()

        median_rss_mb = [np.median(samples_mb) for samples_mb in np.array_split(rss_samples_mb, 3)]
        print_results(events, median_rss_mb, drop_counts)
        is_within_limits = (
            max(list_latencies_ms(events)) < MAX_LATENCY_MS
            and median_rss_mb[2] <= MAX_MEMORY_GROWTH_RATIO * median_rss_mb[0]
            and not find_unbalanced_tracks(cli.read_history())
        )
        sys.exit(0 if is_within_limits else 1)


if __name__ == "__main__":
    main()
