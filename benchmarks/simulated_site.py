"""Recording the messages that a clip causes, and replaying them to a hub as many cameras and workers."""

import itertools
import math
import time
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple
from unittest import mock

from msgspec.structs import replace

from facestream.application.identification import load_file_identifier
from facestream.media.video_reader import VideoReader
from facestream.pipeline.in_process import InProcessPipeline
from facestream.pipeline.messages import GalleryUpdate, RecognitionJob
from facestream.pipeline.recognizer import Recognizer
from facestream.service.transport.connection import HubConnection
from facestream.service.transport.protocol import CameraState

CAMERAS_PER_CAPTURE_PROCESS = 20
OCCUPIED_CAMERAS_PER_WORKER = 4


class Recording(NamedTuple):
    model_id: str
    reports: list
    results: dict
    """By the `get_sample_key` of the job's sample."""
    report_interval_s: float


def get_sample_key(sample):
    return sample.quality, sample.yaw


def record_pipeline(settings, clip_path):
    identifier, results = load_file_identifier(settings, checks_liveness=True), {}
    process_job, process_report = Recognizer.process_job, InProcessPipeline.process_report

    def record_job(recognizer, job):
        result = process_job(recognizer, job)
        results[job.sample and get_sample_key(job.sample)] = result
        return result

    with (
        VideoReader(clip_path) as video,
        mock.patch.object(Recognizer, "process_job", record_job),
        mock.patch.object(
            InProcessPipeline, "process_report", autospec=True, side_effect=process_report
        ) as spy,
    ):
        list(identifier.identify_video(video, clip_path.name))
    reports = [call.args[1] for call in spy.call_args_list]
    interval_s = (reports[-1].arrival_timestamp - reports[0].arrival_timestamp) / (len(reports) - 1)
    return Recording(identifier.profile.model.id, reports, results, interval_s)


class SimulatedSite(ExitStack):
    """The capture processes and the workers of a site, all on the calling thread."""

    def __init__(self, settings, recording, camera_count, occupied_count):
        super().__init__()
        self._recording, self._gallery_revision = recording, 0
        self.counts = Counter()
        """The messages, samples and results that have been sent."""

        def connect(role):
            return self.enter_context(HubConnection(settings, role, recording.model_id))

        self._camera_states, self._occupied_cameras = {}, []
        for indices in itertools.batched(range(camera_count), CAMERAS_PER_CAPTURE_PROCESS, strict=False):
            connection = connect("capture")
            self._camera_states[connection] = {f"camera{index}": CameraState(True) for index in indices}
            self._occupied_cameras += [
                (connection, f"camera{index}")
                for index in indices
                if index * occupied_count % camera_count < occupied_count
            ]
        for _ in range(math.ceil(occupied_count / OCCUPIED_CAMERAS_PER_WORKER)):
            self._camera_states[connect("worker")] = {}
        self._start_time, self._report_count = time.monotonic(), 0

    def run_for(self, duration_s):
        end_time = time.monotonic() + duration_s
        report_interval_s = self._recording.report_interval_s / len(self._occupied_cameras)
        while (now := time.monotonic()) < end_time:
            while self._start_time + self._report_count * report_interval_s < now:
                self._send_next_report()
            for connection, camera_states in self._camera_states.items():
                if connection.is_heartbeat_due:
                    self.counts["messages"] += connection.send_heartbeat(camera_states)
                for message in connection.receive_messages(0):
                    self._handle_message(connection, message)
            time.sleep(0.002)

    def _send_next_report(self):
        """The cameras take turns, and each starts at another position in the recording."""
        reports, camera_count = self._recording.reports, len(self._occupied_cameras)
        frame_index, camera_index = divmod(self._report_count, camera_count)
        self._report_count += 1
        loop_index, report_index = divmod(
            frame_index + camera_index * len(reports) // camera_count, len(reports)
        )
        (connection, camera_name), report = self._occupied_cameras[camera_index], reports[report_index]
        id_offset = loop_index << 16
        report = replace(
            report,
            camera=camera_name,
            frame_index=frame_index,
            arrival_timestamp=time.monotonic(),
            observations=tuple(
                replace(item, track_id=item.track_id + id_offset) for item in report.observations
            ),
            missed_track_ids=tuple(track_id + id_offset for track_id in report.missed_track_ids),
        )
        self.counts["messages"] += connection.send_message(report)
        self.counts["samples"] += sum(item.sample is not None for item in report.observations)

    def _handle_message(self, connection, message):
        if isinstance(message, GalleryUpdate):
            self._gallery_revision = message.revision
        elif isinstance(message, RecognitionJob):
            results = self._recording.results
            # A job that the recording lacks, such as a rematch, gets an arbitrary result of the same size.
            result = results.get(
                message.sample and get_sample_key(message.sample), next(iter(results.values()))
            )
            if connection.send_message(
                replace(result, job_id=message.id, gallery_revision=self._gallery_revision)
            ):
                self.counts.update(["messages", "results"])
