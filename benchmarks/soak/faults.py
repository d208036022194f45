"""The faults that the soak test injects, and the time that the service takes to detect and recover."""

import random
import signal
import time
from collections import defaultdict
from contextlib import contextmanager

import psutil

from tests.support.system import wait_until

OUTAGE_DURATION_S = 4
# The hub may count a terminated worker until its heartbeats time out.
WORKER_EXPIRY_DELAY_S = 4
MAX_KILL_DELAY_S = 0.2
# The two publishers are not synchronized, so the substream may also be rejected for its content ("it ...").
_REASON_PATTERNS = {
    "main": "only the substream is analyzed",
    "substream": "the substream is not used: (?!it )",
}


class FaultInjector:
    def __init__(self, site, monitored_worker):
        self._site, self._monitored_worker, self._rng = site, monitored_worker, random.Random(0)
        self.durations_s = defaultdict(list)
        """The delay from each fault or repair to the expected event, by description."""

    def kill_camera(self):
        def kill_publishers():
            for publisher in self._site.publishers.values():
                publisher.kill()

        self._inject_camera_fault("killed", kill_publishers, self._site.start_publishers)

    def stall_camera(self):
        server_process = psutil.Process(self._site.rtsp_server.process.pid)
        self._inject_camera_fault("stalled", server_process.suspend, server_process.resume)

    def kill_stream(self, stream_name):
        self._site.publishers[stream_name].kill()
        self._wait_for_single_stream(stream_name, "killed")
        self._site.start_publisher(stream_name)

    def stall_stream(self, stream_name):
        publisher = self._site.publishers[stream_name]
        publisher.send_signal(signal.SIGSTOP)
        self._wait_for_single_stream(stream_name, "stalled")
        publisher.send_signal(signal.SIGCONT)

    def signal_worker(self, signal_number):
        """Send `signal_number` to the unmonitored worker, and wait until the supervisor has replaced it."""
        (worker,) = set(self._site.service.list_children("worker")) - {self._monitored_worker}
        worker.send_signal(signal_number)
        wait_until(lambda: not worker.is_running())
        time.sleep(WORKER_EXPIRY_DELAY_S)
        collector = self._site.collector
        collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=2)

    def kill_role(self, role):
        """Kill the process of `role` while it handles an identification, and wait for the next one."""
        self._site.wait_for_name("door")
        time.sleep(self._rng.uniform(0, MAX_KILL_DELAY_S))
        (process,) = self._site.service.list_children(role)
        process.kill()
        wait_until(lambda: not process.is_running())
        requests = self._site.receiver.accepted_requests
        with self._measure_duration(f"{role} killed: next delivery"):
            request_count = len(requests)
            wait_until(lambda: len(requests) > request_count, "a webhook request")

    def _inject_camera_fault(self, fault_name, start_fault, end_fault):
        collector = self._site.collector
        start_index = collector.get_next_index()
        start_fault()
        with self._measure_duration(f"camera {fault_name}: offline"):
            collector.wait_for_events("camera", start_index=start_index, camera="door", status="offline")
        time.sleep(OUTAGE_DURATION_S)
        end_fault()
        with self._measure_duration(f"camera {fault_name}: first name after recovery"):
            self._site.wait_for_name("door")

    def _wait_for_single_stream(self, stream_name, fault_name):
        with self._measure_duration(f"{stream_name} {fault_name}: reported"):
            self._site.wait_for_camera_reason(_REASON_PATTERNS[stream_name])
        if stream_name == "substream":
            self._site.wait_for_name("door")

    @contextmanager
    def _measure_duration(self, description):
        start_time = time.monotonic()
        yield
        self.durations_s[description].append(time.monotonic() - start_time)
