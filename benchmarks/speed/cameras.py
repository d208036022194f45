"""CPU usage, latency and accuracy of the service on RTSP cameras, with default settings."""

import time
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.harness import get_cpu_time_s, get_identified_names, list_latencies_ms
from benchmarks.speed.context import FRAME_RATE, start_baseline, wait_for_baseline
from tests.support.rtsp import RtspServer

CROWDED_CLIP_DURATION_S = 11
LOOP_COUNT = 4
WARM_UP_S = 4
# Empty cameras share this many streams. Each crowded camera has its own, so that they are out of phase.
EMPTY_STREAM_COUNT = 3


class LiveResult(NamedTuple):
    cpu_ms_by_role: dict[str, float]
    """CPU milliseconds per frame of one camera."""
    used_core_count: float
    events: list[dict]
    pss_mb: float
    drop_count: int
    baseline_results: dict[str, dict]


def get_cpu_times_by_role(service):
    """Return the cumulative CPU seconds of all the service's processes, summed by role."""
    cpu_times_s = defaultdict(float, run=get_cpu_time_s(psutil.Process(service.pid)))
    for child in service.list_children():
        cpu_times_s[child.cmdline()[-1]] += get_cpu_time_s(child)
    return cpu_times_s


def publish_camera_streams(context, rtsp_server, crowded_count, empty_count):
    """Publish the clips, and return each camera's URL by name. Crowded cameras come first."""
    stream_paths = {f"crowded{index}": f"crowded{index}" for index in range(crowded_count)}
    stream_paths |= {f"empty{index}": f"empty{index % EMPTY_STREAM_COUNT}" for index in range(empty_count)}
    for stream_path in set(stream_paths.values()):
        is_crowded = stream_path.startswith("crowded")
        rtsp_server.publish_clip(
            context.crowded_clip_path if is_crowded else context.empty_clip_path, stream_path
        )
    return {name: rtsp_server.get_url(stream_path) for name, stream_path in stream_paths.items()}


def run_live_cameras(context, *, crowded_count=0, empty_count=0, include_baselines=False):
    """Run the service for `LOOP_COUNT` loops of the crowded clip, and return a `LiveResult`.

    The baselines read the first camera concurrently, so that the machine load is the same for all programs.
    """
    duration_s = LOOP_COUNT * CROWDED_CLIP_DURATION_S
    with context.create_command_runner() as cli, RtspServer(cli.directory) as rtsp_server:
        camera_urls = publish_camera_streams(context, rtsp_server, crowded_count, empty_count)
        cli.write_config(cameras=camera_urls)
        baseline_options = (
            {"decoding": ["--decode"], "OpenCV loop": ["--gallery", context.baseline_gallery_path]}
            if include_baselines
            else {}
        )
        collector, service = cli.collect_events(), cli.start_service()
        collector.wait_for_events("camera", len(camera_urls), status="online")
        first_url = next(iter(camera_urls.values()))
        baseline_processes = {
            name: start_baseline(first_url, "--frames", duration_s * FRAME_RATE, *options)
            for name, options in baseline_options.items()
        }
        time.sleep(WARM_UP_S)
        start_index, start_cpu_times_s = collector.get_next_index(), get_cpu_times_by_role(service)
        time.sleep(duration_s)
        end_cpu_times_s, events = get_cpu_times_by_role(service), collector.events[start_index:]

        cpu_times_s = {role: end_cpu_times_s[role] - start_cpu_times_s[role] for role in start_cpu_times_s}
        frame_count = len(camera_urls) * duration_s * FRAME_RATE
        processes = [psutil.Process(service.pid), *service.list_children()]
        return LiveResult(
            cpu_ms_by_role={role: cpu_s * 1000 / frame_count for role, cpu_s in cpu_times_s.items()},
            used_core_count=sum(cpu_times_s.values()) / duration_s,
            events=events,
            pss_mb=sum(process.memory_full_info().pss for process in processes) / 1e6,
            drop_count=sum(sum(event["drops"].values()) for event in events if event["type"] == "stats"),
            baseline_results={name: wait_for_baseline(child) for name, child in baseline_processes.items()},
        )


def format_cpu_times(cpu_ms_by_name):
    return ", ".join(f"{name} {cpu_ms:.2f}" for name, cpu_ms in cpu_ms_by_name.items())


def report_cpu_comparison(context, workload, result):
    """Print each program's CPU time per frame, and record it for the chart."""
    cpu_ms = {name: baseline["cpu_ms_per_image"] for name, baseline in result.baseline_results.items()}
    cpu_ms["facestream"] = sum(result.cpu_ms_by_role.values())
    context.cpu_ms_by_workload[workload] = cpu_ms
    print(f"CPU ms per frame: {format_cpu_times(cpu_ms)}")
    print(f"  facestream by role: {format_cpu_times(result.cpu_ms_by_role)}")
    print(
        f"  {cpu_ms['OpenCV loop'] / cpu_ms['facestream']:.2f}x the OpenCV loop's cameras per core;",
        f"{cpu_ms['facestream'] / cpu_ms['decoding']:.2f}x the CPU time of decoding",
    )


def count_identified_visits(events, event_type, expected_names):
    """Count the visits whose `event_type` event has an expected name.

    Each person appears once per loop, so at most `LOOP_COUNT` visits count per camera and person.
    """
    visits = {
        (event["camera"], event["person"]["name"], event["track"])
        for event in events
        if event["type"] == event_type and event["person"]
    }
    visit_counts = Counter((camera, name) for camera, name, _ in visits if name in expected_names)
    return sum(min(visit_count, LOOP_COUNT) for visit_count in visit_counts.values())


def print_accuracy_and_latency(context, result, crowded_count):
    identified_count = count_identified_visits(result.events, "identified", context.expected_names)
    retained_count = count_identified_visits(result.events, "left", context.expected_names)
    print(
        f"  facestream: {context.format_accuracy(get_identified_names(result.events))};",
        f"of {LOOP_COUNT * crowded_count * len(context.expected_names)} visits,",
        f"{identified_count} identified, {retained_count} with the name in their `left` event",
    )
    p50_ms, p99_ms = np.percentile(list_latencies_ms(result.events), [50, 99])
    print(f"  packet-to-event latency: p50 {p50_ms:.0f} ms, p99 {p99_ms:.0f} ms")


def measure_crowded_cameras(context):
    result = run_live_cameras(context, crowded_count=3, include_baselines=True)
    report_cpu_comparison(context, "Crowded 1080p frame", result)
    baseline_names = result.baseline_results["OpenCV loop"]["identified_names"]
    print(f"  OpenCV loop: {context.format_accuracy(baseline_names)}")
    print_accuracy_and_latency(context, result, crowded_count=3)

    result = run_live_cameras(context, crowded_count=4)
    print(f"4 cameras, without concurrent baselines: {result.used_core_count:.2f} cores")
    print_accuracy_and_latency(context, result, crowded_count=4)


def measure_empty_cameras(context):
    result = run_live_cameras(context, empty_count=8, include_baselines=True)
    report_cpu_comparison(context, "Empty 1080p frame", result)
    print(f"  false detections: {sum(event['type'] == 'appeared' for event in result.events)}")


def measure_camera_scaling(context, camera_counts=(12, 24), crowded_count=3):
    for camera_count in camera_counts:
        result = run_live_cameras(
            context, crowded_count=crowded_count, empty_count=camera_count - crowded_count
        )
        print(
            f"{camera_count} cameras, {crowded_count} crowded: {result.used_core_count:.2f} cores,",
            f"{result.pss_mb:.0f} MB, {result.drop_count} drops",
        )
        print_accuracy_and_latency(context, result, crowded_count)
