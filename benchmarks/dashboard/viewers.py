"""The latency of live events with one SSE client, and with many during a bulk upload."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import datetime

import numpy as np

from benchmarks.dashboard.service import CAMERA_COUNT, create_enrolled_runner, run_service
from benchmarks.harness import list_latencies_ms
from tests.gateway.clients import encode_sample_photo

UPLOAD_PHOTO_NUMBERS = (1, 2, 3)
SSE_CLIENT_COUNT = 20
UPLOADER_COUNT = 4
LATENCY_ROUND_COUNT = 3
LATENCY_ROUND_DURATION_S = 16


@contextmanager
def apply_background_load(api, upload_indices):
    """Enroll people continuously, and connect all SSE clients except the measured one.

    Each client subscribes to every camera's preview, and one of them never reads.
    """
    request_line = "GET /api/events?" + "&".join(f"preview=c{index}" for index in range(CAMERA_COUNT))
    stop_event = threading.Event()

    def read_event_stream():
        with api.send_request_head(request_line) as connection:
            while not stop_event.is_set():
                assert connection.recv(1 << 20)

    def upload_photos():
        while not stop_event.is_set():
            index = next(upload_indices)
            # A file is enrolled only once, so a suffix gives each upload a new digest.
            files = [
                ("photos", encode_sample_photo(31 + index % 8, photo_number) + str(index).encode())
                for photo_number in UPLOAD_PHOTO_NUMBERS
            ]
            assert api.request_json("people", "POST", data={"name": f"Bulk {index}"}, files=files)["added"]

    tasks = [read_event_stream] * (SSE_CLIENT_COUNT - 2) + [upload_photos] * UPLOADER_COUNT
    with (
        api.send_request_head(request_line, receive_buffer_bytes=1024),
        ThreadPoolExecutor(len(tasks)) as executor,
    ):
        futures = [executor.submit(task) for task in tasks]
        try:
            yield
        finally:
            stop_event.set()
    for future in futures:
        future.result()


def print_event_latencies(condition, messages):
    messages = [message for message in messages if message["event"] in ("appeared", "identified")]
    storage_latencies_ms = list_latencies_ms(message["data"] for message in messages)
    delivery_latencies_ms = [
        1000 * (message["receive_time"] - datetime.fromisoformat(message["data"]["time"]).timestamp())
        for message in messages
    ]
    storage_percentiles, delivery_percentiles = (
        np.percentile(latencies_ms, [50, 95, 100]).round(1)
        for latencies_ms in (storage_latencies_ms, delivery_latencies_ms)
    )
    print(
        f"{condition}: {len(messages)} events,",
        f"until stored {storage_percentiles}, until delivered {delivery_percentiles}",
    )


def run_sse_benchmark():
    """Print event latencies. Rounds with and without load alternate, so machine noise affects both."""
    unloaded_messages, loaded_messages = [], []
    upload_indices = itertools.count()
    with create_enrolled_runner() as cli, run_service(cli, CAMERA_COUNT) as (_, api):
        for is_loaded in (False, True) * LATENCY_ROUND_COUNT:
            load_context = apply_background_load(api, upload_indices) if is_loaded else nullcontext()
            with load_context, api.collect_sse() as collector:
                time.sleep(LATENCY_ROUND_DURATION_S)
            (loaded_messages if is_loaded else unloaded_messages).extend(collector.messages)
    print(
        f"{CAMERA_COUNT} cameras; {len(UPLOAD_PHOTO_NUMBERS) * next(upload_indices):,} photos uploaded;",
        "ms from packet arrival: p50, p95, max",
    )
    print_event_latencies("one client", unloaded_messages)
    print_event_latencies(f"{SSE_CLIENT_COUNT} clients and a bulk upload", loaded_messages)
    return True
