"""Measure the latency of the dashboard, the API and the storage commands, and the gateway's resource usage.

python -m benchmarks.dashboard [store] [viewers] [cost]

store    each route and command, with 500 people and 100,000 events, and with 10,000 and 1,000,000
viewers  event latency with one SSE client; and with twenty, one of them stalled, during a bulk upload
cost     the gateway's CPU and memory usage with no client connected

No data set is required: the cameras loop a clip of the demo's faces, and the other records are synthetic.
"""

import argparse
import sys

from benchmarks.dashboard.idle import run_idle_benchmark
from benchmarks.dashboard.storage import run_storage_benchmark
from benchmarks.dashboard.viewers import run_sse_benchmark

# Each function returns False if a measurement exceeds its limit.
BENCHMARKS = {"store": run_storage_benchmark, "viewers": run_sse_benchmark, "cost": run_idle_benchmark}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark_names", nargs="*", choices=BENCHMARKS, help="default: all three")
    results = [BENCHMARKS[name]() for name in parser.parse_args().benchmark_names or BENCHMARKS]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
