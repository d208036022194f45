"""Cameras that are mostly empty, live over RTSP: idle cost, a day's mix against two peers, and capacity."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import datetime
from typing import NamedTuple

import av
import numpy as np
import psutil

from benchmarks.harness import get_cpu_time_s, get_identified_names, identify_files, list_latencies_ms
from benchmarks.speed.cameras import CROWDED_CLIP_DURATION_S, format_cpu_times, get_cpu_times_by_role
from benchmarks.speed.context import FRAME_RATE, start_baseline, wait_for_baseline

EMPTY_CLIP_DURATION_S = 10
GOP_DURATION_S = 2
SUBSTREAM_FRAME_RATE = 10
# One crowded clip in this time is an occupancy of 10%.
MIX_DURATION_S = 10 * CROWDED_CLIP_DURATION_S
# From the end of a camera's crowded clip to its last `left` event.
VISIT_END_DURATION_S = 6
IDLE_DURATION_S = 20
# For all cameras to fall asleep.
WARM_UP_S = 8


class SiteResult(NamedTuple):
    cpu_ms_by_role: dict[str, float]
    """CPU milliseconds per second and camera."""
    cpu_ms_by_peer: dict[str, float]
    server_core_count: float
    peak_pss_mb: float
    events: list[dict]
    peer_results: dict[str, dict]


def prepare_substream(clip_path, cache_directory):
    """Return the path of `clip_path` as a 360p substream, which is encoded unless it is in the cache."""
    path = cache_directory / f"{clip_path.stem}-substream.mp4"
    if path.exists():
        return path
    gop_size = GOP_DURATION_S * SUBSTREAM_FRAME_RATE
    options = {
        "preset": "veryfast",
        "tune": "zerolatency",
        "b": "400k",
        "x264-params": f"keyint={gop_size}:scenecut=0",
    }
    with av.open(str(clip_path)) as source, av.open(str(path.with_suffix(".part")), "w", "mp4") as target:
        stream = target.add_stream("libx264", SUBSTREAM_FRAME_RATE, options=options)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.thread_count = (
            640,
            360,
            1,
        )
        for index, frame in enumerate(source.decode(video=0)):
            if index % (FRAME_RATE // SUBSTREAM_FRAME_RATE) == 0:
                image = frame.to_ndarray(width=640, height=360, format="yuv420p", interpolation="AREA")
                target.mux(stream.encode(av.VideoFrame.from_ndarray(image, "yuv420p")))
        target.mux(stream.encode())
    return path.with_suffix(".part").rename(path)


def start_replay_server(context, stack, visit_times_s):
    """Return the server's process and base URL. Keyframes are spread evenly over the cameras."""
    clips = [
        (context.empty_clip_path, EMPTY_CLIP_DURATION_S),
        (context.crowded_clip_path, CROWDED_CLIP_DURATION_S),
    ]
    schedule = {
        "clips": {
            "main": [(str(path), duration_s) for path, duration_s in clips],
            "substream": [
                (str(prepare_substream(path, context.cache_directory)), duration_s)
                for path, duration_s in clips
            ],
        },
        "cameras": [
            {"phase_s": GOP_DURATION_S * index / len(visit_times_s), "visit_s": visit_s}
            for index, visit_s in enumerate(visit_times_s)
        ],
    }
    command = [sys.executable, "-m", "benchmarks.speed.replay_server", json.dumps(schedule)]
    server = stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    )
    stack.callback(server.kill)
    return server, f"rtsp://127.0.0.1:{int(server.stdout.readline())}"


def wait_for_backlog(collector):
    """Return once no visit is reported any more, so that a late name counts as latency and not as lost."""

    def count_visit_events():
        return sum("track" in event for event in collector.events)

    previous_count = 0
    while previous_count != (previous_count := count_visit_events()):
        time.sleep(VISIT_END_DURATION_S)


def run_site(context, visit_times_s, duration_s, peer_names=(), *, has_substream=True):
    """Measure the service on one camera per item of `visit_times_s`, and the peers on the first camera."""
    with ExitStack() as stack:
        cli = stack.enter_context(context.create_command_runner())
        gallery_options = ["--gallery", context.baseline_gallery_path] if peer_names else []
        server, url = start_replay_server(context, stack, visit_times_s)
        cameras = {
            f"camera{index}": {"source": f"{url}/{index}/main"}
            | ({"substream": f"{url}/{index}/substream"} if has_substream else {})
            for index in range(len(visit_times_s))
        }
        cli.write_config(cameras=cameras)
        collector, service = cli.collect_events(), cli.start_service()
        collector.wait_for_events("camera", len(cameras), status="online")
        peer_duration_s = WARM_UP_S + duration_s + 1
        main_options = [f"{url}/0/main", "--frames", peer_duration_s * FRAME_RATE]
        peer_options = {
            "decoding": [*main_options, "--decode"],
            "OpenCV loop": [*main_options, *gallery_options],
            "gated loop": [
                f"{url}/0/main",
                "--substream",
                f"{url}/0/substream",
                "--frames",
                peer_duration_s * SUBSTREAM_FRAME_RATE,
                *gallery_options,
            ],
        }
        peers = {name: start_baseline(*peer_options[name]) for name in peer_names}
        for peer in peers.values():
            stack.callback(peer.kill)
        time.sleep(WARM_UP_S)

        def read_cpu_times():
            others = {
                name: get_cpu_time_s(psutil.Process(process.pid))
                for name, process in (peers | {"server": server}).items()
            }
            return get_cpu_times_by_role(service) | others

        processes, pss_samples_mb = [psutil.Process(service.pid), *service.list_children()], []
        server.stdin.write(b"\n")
        start_index, start_cpu_times_s, start_time = (
            collector.get_next_index(),
            read_cpu_times(),
            time.monotonic(),
        )
        for sample_time_s in range(10, duration_s + 1, 10):
            pss_samples_mb.append(sum(process.memory_full_info().pss for process in processes) / 1e6)
            time.sleep(max(start_time + sample_time_s - time.monotonic(), 0))
        cpu_ms = {
            name: 1000 * (cpu_s - start_cpu_times_s[name]) / duration_s
            for name, cpu_s in read_cpu_times().items()
        }
        wait_for_backlog(collector)
        events = collector.events[start_index:]
        return SiteResult(
            server_core_count=cpu_ms.pop("server") / 1000,
            cpu_ms_by_peer={name: cpu_ms.pop(name) for name in peers},
            cpu_ms_by_role={role: role_ms / len(cameras) for role, role_ms in cpu_ms.items()},
            peak_pss_mb=max(pss_samples_mb),
            events=events,
            peer_results={name: wait_for_baseline(peer) for name, peer in peers.items()},
        )


def print_cost(title, result, camera_count):
    """Print the cost, and return the service's CPU milliseconds per second and camera."""
    cpu_ms = sum(result.cpu_ms_by_role.values())
    drop_count = sum(sum(event["drops"].values()) for event in result.events if event["type"] == "stats")
    print(
        f"{camera_count} {title}: {cpu_ms * camera_count / 1000:.2f} cores, {result.peak_pss_mb:.0f} MB,",
        f"{drop_count} drops; the replay server used {result.server_core_count:.2f} cores",
    )
    print(
        f"  CPU ms per second and camera: {format_cpu_times({'facestream': cpu_ms} | result.cpu_ms_by_peer)}"
    )
    reasons = {
        camera["reason"]
        for event in result.events
        if event["type"] == "stats"
        for camera in event["cameras"].values()
    }
    print(*(f"  reported: {reason}\n" for reason in sorted(reasons) if reason), sep="", end="")
    print(f"  facestream by role: {format_cpu_times(result.cpu_ms_by_role)}")
    return cpu_ms


def list_name_delays_ms(events):
    """Return, for each name, the time from the arrival of its visit's first reported frame."""

    def get_time_ms(event):
        return 1000 * datetime.fromisoformat(event["time"]).timestamp()

    start_times_ms = {event["track"]: get_time_ms(event) for event in events if event["type"] == "appeared"}
    return [
        get_time_ms(event) + event["latency_ms"] - start_times_ms[event["track"]]
        for event in events
        if event["type"] == "identified" and event["person"]
    ]


def print_visits(context, result, camera_count):
    """Compare each camera's events with those of `identify`, which decodes every frame of the same clip."""
    reference_events = identify_files(context.state_directory, context.crowded_clip_path)
    reference_names = get_identified_names(reference_events) & context.expected_names
    reference_count = sum(event["type"] == "left" for event in reference_events)
    left_events = [
        [event for event in result.events if event["type"] == "left" and event["camera"] == f"camera{index}"]
        for index in range(camera_count)
    ]
    visit_counts = [len(events) for events in left_events]
    lost_name_count = sum(len(reference_names - get_identified_names(events)) for events in left_events)
    print(
        f"  visits per camera: {min(visit_counts)} to {max(visit_counts)}, mean {np.mean(visit_counts):.1f}",
        f"(`identify`: {reference_count});",
        f"names lost: {lost_name_count} of {camera_count * len(reference_names)};",
        f"false names: {len(get_identified_names(result.events) - context.expected_names)}",
    )
    p50_ms, p99_ms = np.percentile(list_latencies_ms(result.events) or [np.nan], [50, 99])
    print(f"  packet-to-event latency, waking included: p50 {p50_ms:.0f} ms, p99 {p99_ms:.0f} ms")
    delays_ms = list_name_delays_ms(result.events) or [np.nan]
    print(f"  from `appeared` to a name, waking included: median {np.median(delays_ms):.0f} ms")


def spread_visit_times(camera_count):
    """Return seeded random times, so that visits overlap as those of independent cameras do."""
    latest_time_s = MIX_DURATION_S - CROWDED_CLIP_DURATION_S - GOP_DURATION_S - VISIT_END_DURATION_S
    return np.random.default_rng(0).uniform(0, latest_time_s, camera_count).tolist()


def measure_idle_cameras(context):
    for title, has_substream, default_count in (("with", True, 24), ("without", False, 8)):
        camera_count = context.camera_count or default_count
        result = run_site(
            context, [None] * camera_count, IDLE_DURATION_S, ["decoding"], has_substream=has_substream
        )
        cpu_ms = print_cost(f"idle cameras {title} a substream", result, camera_count)
        print(f"  {cpu_ms / result.cpu_ms_by_peer['decoding']:.2f}x the CPU time of decoding")


def measure_daily_mix(context):
    camera_count, peer_names = context.camera_count or 12, ["OpenCV loop", "gated loop"]
    result = run_site(context, spread_visit_times(camera_count), MIX_DURATION_S, peer_names)
    cpu_ms = print_cost("cameras, 10% occupied", result, camera_count)
    print_visits(context, result, camera_count)
    for name, peer_cpu_ms in result.cpu_ms_by_peer.items():
        accuracy = context.format_accuracy(result.peer_results[name]["identified_names"])
        print(f"  {peer_cpu_ms / cpu_ms:.2f}x the cameras per core of the {name}, which {accuracy}")


def measure_capacity(context):
    camera_count = context.camera_count or 30
    result = run_site(context, spread_visit_times(camera_count), MIX_DURATION_S)
    print_cost("cameras, 10% occupied", result, camera_count)
    print_visits(context, result, camera_count)
