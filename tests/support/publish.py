"""Publish a clip over RTSP in real time.

Usage: publish.py CLIP URL [--paused] [--loop] [--reset-timestamps] [--skip-keyframe]
"""

import itertools
import select
import sys
import time

import av

# RTP timestamps count 90 kHz modulo 2**32, so this forward offset is received as one hour backward.
ONE_HOUR_BACKWARD_S = 2**32 / 90_000 - 3600
PACKETS_PER_TIMESTAMP_RESET = 25


def main(clip, url, *flags):
    with (
        av.open(clip) as source,
        av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as target,
    ):
        input_stream = source.streams.video[0]
        output_stream = target.add_stream_from_template(input_stream)
        packets = [
            (bytes(packet), packet.pts - packet.dts, packet.is_keyframe)
            for packet in source.demux(input_stream)
            if packet.size
        ]
        frame_interval_s, time_base = 1 / input_stream.average_rate, input_stream.time_base

        def repeat_first_packet():
            while "--paused" in flags and not select.select([sys.stdin], [], [], 0)[0]:
                yield packets[0]

        start_time = time.monotonic()
        looped_packets = packets[1:] if "--skip-keyframe" in flags else packets
        playlist = itertools.chain(packets, itertools.cycle(looped_packets if "--loop" in flags else []))
        for index, (data, pts_offset, is_keyframe) in enumerate(
            itertools.chain(repeat_first_packet(), playlist)
        ):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = output_stream, time_base, is_keyframe
            reset_count = ("--reset-timestamps" in flags) * (index // PACKETS_PER_TIMESTAMP_RESET)
            packet.dts = round((index * frame_interval_s + reset_count * ONE_HOUR_BACKWARD_S) / time_base)
            packet.pts = packet.dts + pts_offset
            time.sleep(max(start_time + index * frame_interval_s - time.monotonic(), 0))
            target.mux(packet)


if __name__ == "__main__":
    main(*sys.argv[1:])
