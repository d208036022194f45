"""The CPU and memory usage of a gateway with no client."""

import time
from pathlib import Path

from benchmarks.dashboard.service import CAMERA_COUNT, create_enrolled_runner, run_service

IDLE_WARM_UP_S = 2
IDLE_DURATION_S = 24


def read_scheduler_cpu_time_s(process):
    """Return the CPU time from schedstat, because clock ticks are too coarse for a mostly idle process."""
    schedstat_paths = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in schedstat_paths) / 1e9


def run_idle_benchmark():
    """Print the gateway's CPU usage and RSS with no client connected."""
    with create_enrolled_runner() as cli:
        for camera_count in (0, CAMERA_COUNT):
            with run_service(cli, camera_count) as (service, _):
                (gateway,) = service.list_children("gateway")
                time.sleep(IDLE_WARM_UP_S)
                start_cpu_time_s = read_scheduler_cpu_time_s(gateway)
                time.sleep(IDLE_DURATION_S)
                core_fraction = (read_scheduler_cpu_time_s(gateway) - start_cpu_time_s) / IDLE_DURATION_S
                rss_mb = gateway.memory_info().rss / 1e6
            print(
                f"gateway, {camera_count} cameras, no client: {core_fraction:.2%} of a core, {rss_mb:.0f} MB"
            )
    return True
