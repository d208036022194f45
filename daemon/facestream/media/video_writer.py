"""Writing frames to a video file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from facestream.core.arrays import ImageArray
from facestream.core.errors import InputError


class VideoWriter:
    """Encodes H.264 if the container supports it, and otherwise the container's default codec.

    Timestamps are preserved, and every frame is scaled to the size of the first.
    """

    def __init__(self, path: Path, frame_rate: float) -> None:
        self._path, self._frame_rate = path, frame_rate
        self._previous_pts, self._has_failed = -1, False
        try:
            self._container = av.open(f"file:{path}", "w")
            supports_h264 = "libx264" in self._container.supported_codecs
            codec_name = "libx264" if supports_h264 else self._container.default_video_codec
            stream = self._container.add_stream(codec_name, Fraction(frame_rate).limit_denominator(1001))
        except av.FFmpegError, ValueError:
            raise InputError(f"cannot write a video as {path}; use a file name that ends in .mp4") from None
        assert isinstance(stream, av.VideoStream)
        self._stream = stream
        encoder = stream.codec_context
        encoder.options = {"preset": "veryfast", "crf": "20"} if codec_name == "libx264" else {}
        encoder.pix_fmt = {"gif": "rgb8", "mjpeg": "yuvj420p"}.get(encoder.name, "yuv420p")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._translate_write_errors(), self._container:
            # FFmpeg crashes if the encoder is flushed after a write error.
            if self._previous_pts >= 0 and not self._has_failed:
                self._container.mux(self._stream.encode())

    def write_frame(self, pixels: ImageArray, timestamp: float) -> None:
        """Encode BGR `pixels` for presentation `timestamp` seconds into the video."""
        if self._previous_pts < 0:
            encoder = self._stream.codec_context
            encoder.height, encoder.width = (side - side % 2 for side in pixels.shape[:2])
        av_frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="bgr24")
        av_frame.pts = max(round(timestamp * self._frame_rate), self._previous_pts + 1)
        with self._translate_write_errors():
            self._container.mux(self._stream.encode(av_frame))
        self._previous_pts = av_frame.pts

    @contextmanager
    def _translate_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            self._has_failed = True
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None
