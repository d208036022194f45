"""Sampling the memory, threads and file descriptors of the service's processes, and detecting growth."""

import time
from collections import defaultdict
from statistics import median

import psutil

# The limit on each resource's median in the last third of the rounds, minus that in the middle third.
MAX_GROWTH_BY_RESOURCE = {"MB": 3, "threads": 0, "descriptors": 0}
USAGE_SAMPLE_COUNT = 5
USAGE_SAMPLE_INTERVAL_S = 0.3


def find_monitored_processes(service):
    processes = {role: service.list_children(role)[0] for role in ("hub", "capture", "worker", "gateway")}
    return processes | {"run": psutil.Process(service.pid)}


def measure_resource_usage(processes_by_role):
    """Return {role: {resource: value}}.

    Each value is the median of several samples, because a looping file is repeatedly closed and reopened.
    """
    samples = {role: defaultdict(list) for role in processes_by_role}
    for _ in range(USAGE_SAMPLE_COUNT):
        time.sleep(USAGE_SAMPLE_INTERVAL_S)
        for role, process in processes_by_role.items():
            memory_info = process.memory_info()
            # File-backed pages are excluded, because the kernel may evict them, which would hide growth.
            samples[role]["MB"].append((memory_info.rss - memory_info.shared) / 1e6)
            samples[role]["threads"].append(process.num_threads())
            samples[role]["descriptors"].append(process.num_fds())
    return {
        role: {resource: median(values) for resource, values in values_by_resource.items()}
        for role, values_by_resource in samples.items()
    }


def report_resource_growth(usage_by_round):
    """Print the usage in each third of the rounds. Return True if no growth exceeds its limit."""
    is_within_limits = True
    rounds_per_third = len(usage_by_round) // 3
    thirds = (
        usage_by_round[:rounds_per_third],
        usage_by_round[rounds_per_third:-rounds_per_third],
        usage_by_round[-rounds_per_third:],
    )
    print(f"{len(usage_by_round)} rounds; medians of the first, middle and last third")
    for role in usage_by_round[0]:
        cells = []
        for resource, max_growth in MAX_GROWTH_BY_RESOURCE.items():
            medians = [median(usage[role][resource] for usage in third) for third in thirds]
            is_within_limits &= medians[2] - medians[1] <= max_growth
            cells.append(f"{resource} " + " ".join(f"{round(value, 1):g}" for value in medians))
        print(f"{role:<8}", *(f"{cell:<26}" for cell in cells))
    return is_within_limits
