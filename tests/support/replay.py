"""Running capture's stream processors on prepared packets, on a simulated clock."""

import heapq
import time
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import av

from facestream.media.video_reader import VideoReader
from facestream.service.capture.frame_reporter import FrameReporter
from facestream.service.capture.main_stream import MainStreamProcessor
from facestream.service.capture.scheduler import Scheduler
from facestream.service.capture.substream import SubstreamProcessor


class SimulatedScheduler(Scheduler):
    """The clock is set by the caller, and advances by `cpu_time_factor` times the thread's CPU time."""

    def __init__(self, cpu_time_factor):
        super().__init__()
        self._cpu_time_factor = cpu_time_factor
        self._offset_s = -cpu_time_factor * time.thread_time()

    def get_time(self):
        return self._offset_s + self._cpu_time_factor * time.thread_time()

    def advance_to(self, timestamp):
        self._offset_s += max(timestamp - self.get_time(), 0)

    def run_inference(self, function):
        return function()


class ReplayedPacket(NamedTuple):
    arrival_time: float
    is_substream: bool
    packet: av.Packet


class CameraReplay(ExitStack):
    """The processors of `camera`, whose streams are files. `reports` holds (send time, `FrameReport`)."""

    def __init__(self, camera, profile, cpu_time_factor=0.0):
        super().__init__()
        self.online_processors = []
        self.scheduler, self.reports = SimulatedScheduler(cpu_time_factor), []
        self.on_report = lambda report: None
        self.reporter = FrameReporter("door", profile, self.scheduler, self._record_report)
        self.main = MainStreamProcessor(camera, self.reporter)
        self.substream = SubstreamProcessor(camera, self.reporter, self.main)
        self.readers = [self.enter_context(VideoReader(stream)) for stream in camera.list_streams()]
        for processor, reader in zip((self.main, self.substream), self.readers, strict=False):
            processor.open_stream(reader, partial(self.online_processors.append, processor))

    def read_packets(self, substream_lag_s=0.0, select_packets=None):
        """Return both streams' packets in order of arrival, with continuous timestamps.

        `select_packets` takes one stream's packets and frame rate, and returns those to play.
        """
        streams = []
        for index, reader in enumerate(self.readers):
            packets = [packet for packet in reader.read_packets() if packet.size]
            packets = select_packets(packets, reader.frame_rate) if select_packets else packets
            streams.append(
                [
                    ReplayedPacket(
                        position / reader.frame_rate + index * substream_lag_s,
                        bool(index),
                        _retime_packet(packet, position / reader.frame_rate),
                    )
                    for position, packet in enumerate(packets)
                ]
            )
        return list(heapq.merge(*streams, key=lambda item: item.arrival_time))

    def process_packets(self, replayed_packets):
        for arrival_time, is_substream, packet in replayed_packets:
            self.scheduler.advance_to(arrival_time)
            (self.substream if is_substream else self.main).process_packet(packet, arrival_time)

    def _record_report(self, report):
        self.reports.append((self.scheduler.get_time(), report))
        self.on_report(report)


def _retime_packet(packet, timestamp):
    copy = av.Packet(bytes(packet))
    copy.time_base, copy.is_keyframe = packet.time_base, packet.is_keyframe
    copy.dts = round(timestamp / packet.time_base)
    copy.pts = copy.dts + packet.pts - packet.dts
    return copy
