"""Wall time of the interactive commands, including interpreter startup."""

import time
from statistics import median

from tests.support.visits import store_visits

VISIT_COUNT = 50_000
HISTORY_DAY_COUNT = 30
REPEAT_COUNT = 9
COMMAND_LINES = ("--help", "people list", "history --limit 100")


def measure_command_latency(context):
    with context.create_command_runner() as cli:
        person_name = min(context.expected_names)
        ages_days = (HISTORY_DAY_COUNT * (1 - index / VISIT_COUNT) for index in range(VISIT_COUNT))
        store_visits(cli.state_directory, *((person_name, "door", age_days) for age_days in ages_days))
        for command_line in COMMAND_LINES:
            durations_s = []
            for _ in range(REPEAT_COUNT):
                start_time = time.monotonic()
                cli(*command_line.split())
                durations_s.append(time.monotonic() - start_time)
            print(f"facestream {command_line}: {median(durations_s):.2f} s")
