"""Transcoding a clip as video recorders store it: anamorphic, interlaced, mirrored, raw, or as DHAV."""

import struct
from datetime import datetime, timedelta
from fractions import Fraction

import av

from tests.support.threads import run_in_new_thread

# The top field of each even frame, and the bottom field of the next. PyAV's FFmpeg has no tinterlace.
INTERLACE_FILTERS = ("setfield=tff", "separatefields", "select=lt(mod(n+1,4),2)", "weave")

_FORMATS_BY_SUFFIX = {".264": "h264", ".265": "hevc"}
_DHAV_CODEC_IDS = {"h264": 0x08, "hevc": 0x0C}
_DHAV_AUDIO, _DHAV_DELTA_FRAME, _DHAV_KEYFRAME = 0xF0, 0xFC, 0xFD
# A recording starts at any fraction of a second, which the date in a DHAV header omits.
_DHAV_START_TIME = datetime.fromisoformat("2026-05-04 12:30:59.700")
# The 16-bit millisecond counter wraps during the first seconds.
_DHAV_START_COUNTER_MS = 64_000


def filter_frames(clip_path, *filters):
    """Yield the frames of `clip_path` after FFmpeg's `filters`, such as "scale=960:1080"."""
    with av.open(str(clip_path)) as container:
        stream, graph = container.streams.video[0], av.filter.Graph()
        nodes = [graph.add(*text.split("=", 1)) for text in (*filters, "format=yuv420p")]
        graph.link_nodes(graph.add_buffer(template=stream), *nodes, graph.add("buffersink")).configure()
        for frame in container.decode(stream):
            graph.push(frame)
            yield from _pull_frames(graph)
        graph.push(None)
        yield from _pull_frames(graph)


def _pull_frames(graph):
    while True:
        try:
            yield graph.pull()
        except av.BlockingIOError, av.EOFError:
            return


@run_in_new_thread
def write_recording(
    path, frames, frame_rate, *, codec="libx264", options=None, pixel_aspect_ratio=None, display_rotation=None
):
    """Encode PyAV `frames` in the format that the suffix of `path` selects, and return `path`.

    `display_rotation` holds the arguments of `set_display_rotation`: degrees, hflip and vflip.
    """
    if path.suffix == ".dav":
        encoding = {"codec": codec, "pixel_aspect_ratio": pixel_aspect_ratio}
        options = {"bf": "0", "g": str(2 * frame_rate)} | (options or {})
        source_path = write_recording(
            path.with_suffix(".source.ts"), frames, frame_rate, options=options, **encoding
        )
        path.write_bytes(b"".join(_generate_dhav_chunks(source_path, frame_rate)))
        source_path.unlink()
        return path
    with av.open(str(path), "w", format=_FORMATS_BY_SUFFIX.get(path.suffix)) as container:
        quiet_options = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = container.add_stream(codec, frame_rate, options=quiet_options | (options or {}))
        if pixel_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = pixel_aspect_ratio
        if display_rotation:
            stream.set_display_rotation(*display_rotation)
        for index, frame in enumerate(frames):
            if index == 0:
                stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
            frame.pts, frame.time_base = index, Fraction(1, frame_rate)
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _generate_dhav_chunks(source_path, frame_rate):
    """Yield Dahua's chunks for the packets of `source_path`, each preceded by a chunk of A-law audio."""
    with av.open(str(source_path)) as container:
        codec_context = container.streams.video[0].codec_context
        video_extension = struct.pack("<B3xHH", 0x82, codec_context.width, codec_context.height)
        video_extension += struct.pack("<BxBB", 0x81, _DHAV_CODEC_IDS[codec_context.name], frame_rate)
        for index, packet in enumerate(packet for packet in container.demux(video=0) if packet.size):
            elapsed_ms = round(index * 1000 / frame_rate)
            silence = b"\xd5" * (8000 // frame_rate)
            yield _pack_dhav_chunk(_DHAV_AUDIO, index, elapsed_ms, bytes([0x83, 1, 0x0E, 2]), silence)
            chunk_type, extension = (
                (_DHAV_KEYFRAME, video_extension) if packet.is_keyframe else (_DHAV_DELTA_FRAME, b"")
            )
            yield _pack_dhav_chunk(chunk_type, index, elapsed_ms, extension, bytes(packet))


def _pack_dhav_chunk(chunk_type, index, elapsed_ms, extension, payload):
    time = _DHAV_START_TIME + timedelta(milliseconds=elapsed_ms)
    date = (time.year - 2000) << 26 | time.month << 22 | time.day << 17
    date |= time.hour << 12 | time.minute << 6 | time.second
    byte_count, counter_ms = 32 + len(extension) + len(payload), (_DHAV_START_COUNTER_MS + elapsed_ms) % 2**16
    header = struct.pack(
        "<4sB3xIIIHBx", b"DHAV", chunk_type, index, byte_count, date, counter_ms, len(extension)
    )
    return header + extension + payload + struct.pack("<4sI", b"dhav", byte_count)
