"""Run every speed benchmark, with its baselines. A full run takes about half an hour.

python -m benchmarks.speed DATA [BENCHMARK...] [--chart FILE] [--cache DIR] [--cameras N]

Set ONEDNN_MAX_CPU_ISA=AVX2 to disable bf16 and VNNI on a CPU that has them.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import cameras, commands, galleries, photos, reaction, sites, sources, workers
from benchmarks.speed.chart import save_cpu_chart
from benchmarks.speed.context import BenchmarkContext

BENCHMARKS = {
    "crowded": cameras.measure_crowded_cameras,
    "empty": cameras.measure_empty_cameras,
    "many": cameras.measure_camera_scaling,
    "idle": sites.measure_idle_cameras,
    "mix": sites.measure_daily_mix,
    "capacity": sites.measure_capacity,
    "reaction": reaction.measure_detection_and_identification_delays,
    "sources": sources.measure_resolutions,
    "codecs": sources.measure_codecs,
    "scenes": sources.measure_scenes,
    "photos": photos.measure_photo_throughput,
    "galleries": galleries.measure_gallery_scaling,
    "workers": workers.measure_worker_scaling,
    "commands": commands.measure_command_latency,
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path, metavar="DATA")
    parser.add_argument(
        "benchmark_names",
        nargs="*",
        choices=BENCHMARKS,
        metavar="BENCHMARK",
        help=f"{', '.join(BENCHMARKS)}; default: all",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write a bar chart of CPU times to FILE")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep the prepared clips in DIR")
    parser.add_argument("--cameras", type=int, metavar="N", help="the camera count of idle, mix and capacity")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    # Match an installed program, which has cached bytecode and lets BLAS select its kernels.
    for variable_name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(variable_name, None)
    with tempfile.TemporaryDirectory(prefix="fs-") as temporary_path:
        cache_directory = (arguments.cache or Path(temporary_path)).absolute()
        cache_directory.mkdir(parents=True, exist_ok=True)
        context = BenchmarkContext(
            arguments.data_directory.absolute(), Path(temporary_path), cache_directory, arguments.cameras
        )
        for name in arguments.benchmark_names or BENCHMARKS:
            print(f"== {name}", flush=True)
            BENCHMARKS[name](context)
        if arguments.chart:
            save_cpu_chart(context.cpu_ms_by_workload, arguments.chart)


if __name__ == "__main__":
    main()
