"""A minimal RTSP server that replays prepared H.264 packets, so that 100 streams cost little CPU.

python -m benchmarks.speed.replay_server SCHEDULE_JSON

It prints its port. `/INDEX/main` and `/INDEX/substream` play the empty clip in a loop. A line on stdin starts
the schedule, in which each camera plays the crowded clip once, at the first keyframe after its `visit_s`.
"""

import asyncio
import base64
import itertools
import json
import re
import sys
import time
from contextlib import suppress

import av
import numpy as np

RTP_CLOCK_RATE = 90_000
MAX_PAYLOAD_BYTES = 1400
_RTP_PAYLOAD_TYPE = 96
_FRAGMENTATION_UNIT_TYPE = 28
_SPS_TYPE, _PPS_TYPE = 7, 8


class RtpFrame:
    """One access unit as RTP packets (RFC 6184), framed for an RTSP connection (RFC 2326, 10.12)."""

    def __init__(self, annex_b_data, is_keyframe):
        self.is_keyframe = is_keyframe
        self.nal_units = [unit.rstrip(b"\0") for unit in annex_b_data.split(b"\0\0\1")[1:]]
        payloads = [payload for unit in self.nal_units for payload in _fragment_nal_unit(unit)]
        packets = [
            b"$\0"
            + (12 + len(payload)).to_bytes(2)
            + bytes([0x80, _RTP_PAYLOAD_TYPE | 0x80 * (index == len(payloads))])
            + bytes(10)
            + payload
            for index, payload in enumerate(payloads, 1)
        ]
        self.packet_count = len(packets)
        self._data = np.frombuffer(b"".join(packets), np.uint8).copy()
        offsets = np.cumsum([0, *map(len, packets[:-1])])[:, None]
        self._sequence_indices, self._timestamp_indices = (
            offsets + np.arange(6, 8),
            offsets + np.arange(8, 12),
        )

    def serialize(self, first_sequence_number, timestamp):
        sequence_numbers = np.arange(first_sequence_number, first_sequence_number + self.packet_count)
        self._data[self._sequence_indices] = sequence_numbers.astype(">u2").view(np.uint8).reshape(-1, 2)
        self._data[self._timestamp_indices] = np.frombuffer(timestamp.to_bytes(4), np.uint8)
        return self._data.tobytes()


def _fragment_nal_unit(unit):
    if len(unit) <= MAX_PAYLOAD_BYTES:
        return [unit]
    starts = range(1, len(unit), MAX_PAYLOAD_BYTES)
    return [
        bytes(
            [
                unit[0] & 0xE0 | _FRAGMENTATION_UNIT_TYPE,
                unit[0] & 0x1F | 0x80 * (start == 1) | 0x40 * (start == starts[-1]),
            ]
        )
        + unit[start : start + MAX_PAYLOAD_BYTES]
        for start in starts
    ]


def load_clip(path, duration_s):
    """Return the frame rate, and the first `duration_s` of a clip without B-frames as `RtpFrame`s."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        converter, frame_rate = (
            av.BitStreamFilterContext("h264_mp4toannexb", stream),
            round(float(stream.average_rate)),
        )
        packets = itertools.islice(container.demux(stream), duration_s * frame_rate)
        return frame_rate, [
            RtpFrame(bytes(output), output.is_keyframe)
            for packet in packets
            for output in converter.filter(packet)
        ]


class ReplayedStream:
    def __init__(self, frame_rate, empty_frames, crowded_frames):
        self._frame_rate, self._empty_frames, self._crowded_frames = frame_rate, empty_frames, crowded_frames
        self.sequence_numbers_by_writer = {}
        self.visit_time = float("inf")

    def describe(self):
        units = (unit for unit in self._empty_frames[0].nal_units if unit[0] & 0x1F in (_SPS_TYPE, _PPS_TYPE))
        parameter_sets = ",".join(base64.b64encode(unit).decode() for unit in units)
        return (
            f"v=0\r\ns=replay\r\nm=video 0 RTP/AVP {_RTP_PAYLOAD_TYPE}\r\na=framerate:{self._frame_rate}\r\n"
            f"a=rtpmap:{_RTP_PAYLOAD_TYPE} H264/{RTP_CLOCK_RATE}\r\n"
            f"a=fmtp:{_RTP_PAYLOAD_TYPE} packetization-mode=1;sprop-parameter-sets={parameter_sets}\r\n"
        )

    async def play(self, start_time):
        for index, frame in enumerate(self._generate_frames(start_time)):
            await asyncio.sleep(start_time + index / self._frame_rate - time.monotonic())
            for writer, sequence_number in self.sequence_numbers_by_writer.items():
                writer.write(frame.serialize(sequence_number, index * RTP_CLOCK_RATE // self._frame_rate))
                self.sequence_numbers_by_writer[writer] += frame.packet_count

    def _generate_frames(self, start_time):
        frame_count = 0
        while True:
            for frame in self._empty_frames:
                if frame.is_keyframe and start_time + frame_count / self._frame_rate >= self.visit_time:
                    self.visit_time = float("inf")
                    frame_count += len(self._crowded_frames)
                    yield from self._crowded_frames
                    break
                frame_count += 1
                yield frame


async def serve_client(streams_by_path, reader, writer):
    stream = None
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            if (first_byte := await reader.readexactly(1)) == b"$":  # An RTCP receiver report.
                await reader.readexactly(int.from_bytes((await reader.readexactly(3))[1:]))
                continue
            request = (first_byte + await reader.readuntil(b"\r\n\r\n")).decode()
            method, url, _ = request.split(maxsplit=2)
            stream = stream or streams_by_path[url.split("/", 3)[3]]
            body = stream.describe() if method == "DESCRIBE" else ""
            headers = [re.search(r"CSeq: \d+", request)[0], "Session: 1", f"Content-Length: {len(body)}"]
            headers += ["Transport: RTP/AVP/TCP;unicast;interleaved=0-1"] * (method == "SETUP")
            writer.write("\r\n".join(["RTSP/1.0 200 OK", *headers, "", body]).encode())
            if method == "PLAY":
                stream.sequence_numbers_by_writer[writer] = 0
    if stream:
        stream.sequence_numbers_by_writer.pop(writer, None)
    writer.close()


async def main(schedule):
    """`schedule` has `clips`, as {stream: [[path, seconds] of empty, of crowded]}, and `cameras`."""
    clips = {name: [load_clip(*clip) for clip in pair] for name, pair in schedule["clips"].items()}
    streams_by_path, visits, start_time = {}, [], time.monotonic()
    async with asyncio.TaskGroup() as tasks:
        for index, camera in enumerate(schedule["cameras"]):
            for name, ((frame_rate, empty_frames), (_, crowded_frames)) in clips.items():
                stream = streams_by_path[f"{index}/{name}"] = ReplayedStream(
                    frame_rate, empty_frames, crowded_frames
                )
                tasks.create_task(stream.play(start_time + camera["phase_s"]))
                visits += [(stream, camera["visit_s"])] * (camera["visit_s"] is not None)
        server = await asyncio.start_server(lambda *pair: serve_client(streams_by_path, *pair), "127.0.0.1")
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.readline)
        start_time = time.monotonic()
        for stream, visit_s in visits:
            stream.visit_time = start_time + visit_s


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
