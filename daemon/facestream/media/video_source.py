"""Opening an RTSP, HTTP, V4L2 or file source with PyAV, and reading the packets of its video stream."""

import errno
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from facestream.core.errors import InputError
from facestream.core.urls import is_url
from facestream.media.discovery import require_nonempty_file
from facestream.media.ffmpeg_errors import AuthenticationError, SourceTimeoutError, translate_ffmpeg_errors
from facestream.media.http_stream import PROBE_BYTES, HttpStream
from facestream.media.live_stream import (
    NetworkTarget,
    Packet,
    StreamTimeouts,
    build_network_target,
    demux_live_stream,
)
from facestream.media.source_guard import pin_http_target, relay_rtsp_target
from facestream.media.stream_properties import get_frame_rate
from facestream.media.v4l2 import build_v4l2_options
from facestream.settings.cameras import Camera
from facestream.settings.stored_camera import StoredCamera

# 8K. A larger frame size indicates a corrupt header, and would allocate gigabytes.
MAX_FRAME_PIXEL_COUNT = 8192 * 4320
# FFmpeg silently truncates a longer percent-encoded `username:password`.
MAX_RTSP_USERINFO_LENGTH = 127
NO_TCP_TRANSPORT_REASON = "no RTSP video over TCP; only a camera in the configuration file can use UDP"

# These also apply when opening a source, because probing decodes frames.
DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXEL_COUNT)}
_FILE_OPTIONS = DECODER_OPTIONS | {
    "protocol_whitelist": "file",
    # FFmpeg detects the format by content, not by suffix, and a playlist would make it read other files.
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,flv,asf,gif,mjpeg,mpjpeg,jpeg_pipe,"
    "h264,hevc,m4v,ogg,dhav,ivf,nut,yuv4mpegpipe",
}
# Longer probing only delays the first frame.
_STREAM_OPTIONS = DECODER_OPTIONS | {
    "probesize": str(PROBE_BYTES),
    "analyzeduration": "1",
    "fpsprobesize": "0",
}
_RTSP_OPTIONS = _STREAM_OPTIONS | {
    "allowed_media_types": "video",
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,udp",
    "format_whitelist": "rtsp,mpegts",
}
# A playlist could make FFmpeg connect to other hosts.
_HTTP_OPTIONS = _STREAM_OPTIONS | {
    "protocol_whitelist": "none",
    "format_whitelist": "mpjpeg,mpegts,flv,mov,matroska",
}
_HTTP_MP4_OPTIONS = _STREAM_OPTIONS | {"protocol_whitelist": "http,https,tcp,tls"}
# A camera without RTP over TCP should respond with status 461, which FFmpeg reports as EPROTONOSUPPORT.
# Others send a generic error status, or a UDP transport.
_TRANSPORT_ERROR_TYPES = (
    av.HTTPBadRequestError,
    av.HTTPOtherClientError,
    av.HTTPServerError,
    av.InvalidDataError,
)


class VideoSource(ExitStack):
    """An open container. `stream` is its first video stream."""

    def __init__(self, source: Camera | Path, timeouts: StreamTimeouts) -> None:
        super().__init__()
        self._source, self._timeouts, self._open_start_time = source, timeouts, time.monotonic()
        self._http_stream: HttpStream | None = None
        self.is_live = isinstance(source, Camera) and source.is_live
        try:
            self._open_with_decoder(source.decoder if isinstance(source, Camera) else "cpu")
            streams = self._container.streams.video
            if not streams or streams[0].codec_context is None:
                raise InputError("no video stream with a supported codec")
        except BaseException:
            self.close()
            raise
        self.stream = streams[0]
        self.is_rtsp = self._container.format.name == "rtsp"
        self.frame_rate = get_frame_rate(self.stream)
        if self._http_stream and self._container.format.name == "mpjpeg" and isinstance(source, Camera):
            self.frame_rate = source.fps  # JPEG images declare no rate, and snapshots are polled at this one.

    def read_packets(self) -> Iterator[Packet]:
        """Yield the packets of `stream`. The last one is empty, and flushes the decoder."""
        if self.is_rtsp:
            yield from self._read_rtsp_packets()
        elif self.is_live and not self._http_stream:
            yield from demux_live_stream(self.stream, self._timeouts.read_s)
        else:
            try:
                with translate_ffmpeg_errors():
                    yield from self._container.demux(self.stream)
            except InputError:
                self._raise_http_error()
                raise
            self._raise_http_error()

    def _read_rtsp_packets(self) -> Iterator[Packet]:
        """PyAV has one timeout for all reads, so reading restarts after it until the first packet is due."""
        timeouts, has_started = self._timeouts, False
        while True:
            try:
                for packet in demux_live_stream(self.stream, timeouts.read_s):
                    has_started = True
                    yield packet
                return
            except SourceTimeoutError:
                if has_started:
                    raise
                if time.monotonic() - self._open_start_time >= timeouts.first_packet_s:
                    raise SourceTimeoutError(timeouts.first_packet_s) from None

    def _raise_http_error(self) -> None:
        if self._http_stream and self._http_stream.error:
            raise self._http_stream.error from None

    def _open_with_decoder(self, decoder: str) -> None:
        if decoder == "cpu":
            self._container = self.enter_context(self._open_container(None))
            return
        if decoder not in hwdevices_available():
            raise InputError(f"decoder: the FFmpeg in this PyAV was built without {decoder}")
        try:
            hwaccel = HWAccel(decoder, allow_software_fallback=False)
            self._container = self.enter_context(self._open_container(hwaccel))
        except AuthenticationError:
            raise
        except InputError, RuntimeError:
            self.close()
            self._open_container(None).close()  # If the source itself is the cause, this raises its error.
            raise InputError(f"decoder: no {decoder} device here can decode this video") from None

    def _open_container(self, hwaccel: HWAccel | None) -> av.container.InputContainer:
        source, timeouts = self._source, self._timeouts
        if isinstance(source, Path) or not source.is_live:
            path = source.absolute() if isinstance(source, Path) else Path(source.reveal_address())
            require_nonempty_file(path)
            with translate_ffmpeg_errors(is_opening=True):
                return av.open(f"file:{path}", "r", options=_FILE_OPTIONS, hwaccel=hwaccel)
        address = source.reveal_address()
        if not is_url(address):
            with translate_ffmpeg_errors(timeouts.open_s, is_opening=True):
                options, timeouts_s = build_v4l2_options(address), (timeouts.open_s, timeouts.read_s)
                return av.open(address, "r", "v4l2", options, timeout=timeouts_s, hwaccel=hwaccel)
        if not address.startswith("rtsp"):
            return self._open_http_container(source, hwaccel)
        if isinstance(source, StoredCamera):
            with relay_rtsp_target(source, timeouts.open_s) as target:
                return _open_rtsp_container(source, target, timeouts, hwaccel)
        return _open_rtsp_container(source, build_network_target(source), timeouts, hwaccel)

    def _open_http_container(self, camera: Camera, hwaccel: HWAccel | None) -> av.container.InputContainer:
        timeouts = self._timeouts
        if isinstance(camera, StoredCamera):
            target = self.enter_context(pin_http_target(camera, timeouts.open_s))
        else:
            target = build_network_target(camera)
        http_stream = HttpStream(camera, target, timeouts)
        self.callback(http_stream.close)
        http_stream.probe_body()
        if http_stream.is_mp4_file:  # Its index may follow its frames, so FFmpeg must make range requests.
            http_stream.close()
            url, options = target.url, _HTTP_MP4_OPTIONS | target.options
            timeouts_s = (timeouts.first_packet_s, timeouts.read_s)
            with translate_ffmpeg_errors(timeouts_s[0], is_opening=True, is_encrypted=camera.is_encrypted):
                return av.open(url, "r", "mov", options, timeout=timeouts_s, hwaccel=hwaccel)
        self._http_stream = http_stream
        # Probing for the format would wait for `PROBE_BYTES`, which can take several snapshots.
        format_name = "mpjpeg" if http_stream.has_jpeg_images else None
        try:
            with translate_ffmpeg_errors(is_opening=True):
                return av.open(http_stream, "r", format_name, _HTTP_OPTIONS, hwaccel=hwaccel)
        except InputError:
            self._raise_http_error()
            raise


def _open_rtsp_container(
    camera: Camera, target: NetworkTarget, timeouts: StreamTimeouts, hwaccel: HWAccel | None
) -> av.container.InputContainer:
    """Open with RTP over TCP, or over UDP if the camera refuses that. A refused login is never repeated."""
    url, options = target.url, _RTSP_OPTIONS | target.options
    _validate_userinfo_length(url)

    def open_with_transport(transport: str) -> av.container.InputContainer:
        timeouts_s = (timeouts.open_s, timeouts.read_s)
        return av.open(
            url, "r", options=options | {"rtsp_transport": transport}, timeout=timeouts_s, hwaccel=hwaccel
        )

    deadline = time.monotonic() + timeouts.open_s
    with translate_ffmpeg_errors(timeouts.open_s, is_opening=True, is_encrypted=camera.is_encrypted):
        try:
            return open_with_transport("tcp")
        except av.FFmpegError as error:
            is_refused = error.errno == errno.EPROTONOSUPPORT or isinstance(error, _TRANSPORT_ERROR_TYPES)
            # UDP would carry the video of an rtsps:// source unencrypted.
            if not is_refused or camera.is_encrypted or time.monotonic() >= deadline:
                raise
            if isinstance(camera, StoredCamera):
                if isinstance(error, av.InvalidDataError) or error.errno == errno.EPROTONOSUPPORT:
                    raise InputError(NO_TCP_TRANSPORT_REASON) from None
                raise
        return open_with_transport("udp")


def _validate_userinfo_length(url: str) -> None:
    userinfo = url.partition("://")[2].partition("/")[0].rpartition("@")[0]
    if len(userinfo) > MAX_RTSP_USERINFO_LENGTH:
        raise InputError(
            f"the login, percent-encoded, is over the limit of {MAX_RTSP_USERINFO_LENGTH} characters"
        )
