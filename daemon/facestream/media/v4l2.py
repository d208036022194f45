"""Querying the current pixel format of a V4L2 device, which FFmpeg would replace with an uncompressed one."""

import fcntl
import os
import struct

# struct v4l2_format: `type`, then a pointer-aligned union of 200 bytes that starts with struct
# v4l2_pix_format (width, height, pixelformat).
_FORMAT_STRUCT = struct.Struct("I0PII4s188x")
_VIDIOC_G_FMT = 0xC000_5604 | _FORMAT_STRUCT.size << 16
_BUFFER_TYPE_VIDEO_CAPTURE = 1
_INPUT_FORMATS_BY_FOURCC = {
    b"MJPG": "mjpeg",
    b"JPEG": "mjpeg",
    b"H264": "h264",
    b"YUYV": "yuyv422",
    b"UYVY": "uyvy422",
    b"YU12": "yuv420p",
    b"NV12": "nv12",
    b"RGB3": "rgb24",
    b"BGR3": "bgr24",
    b"GREY": "gray",
}


def build_v4l2_options(device_path: str) -> dict[str, str]:
    """Return the FFmpeg options that keep the device's format. For an unlisted format, FFmpeg chooses."""
    descriptor = os.open(device_path, os.O_RDWR | os.O_NONBLOCK)
    try:
        request = _FORMAT_STRUCT.pack(_BUFFER_TYPE_VIDEO_CAPTURE, 0, 0, b"")
        *_, fourcc = _FORMAT_STRUCT.unpack(fcntl.ioctl(descriptor, _VIDIOC_G_FMT, request))
    finally:
        os.close(descriptor)
    return {"input_format": _INPUT_FORMATS_BY_FOURCC[fourcc]} if fourcc in _INPUT_FORMATS_BY_FOURCC else {}
