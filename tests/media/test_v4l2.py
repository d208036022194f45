"""The options with which a V4L2 device is opened. A stub replaces the kernel's driver."""

import fcntl
import os

import av
import pytest

from facestream.core.errors import InputError
from facestream.media.video_reader import VideoReader
from facestream.settings.cameras import Camera

# The values of <linux/videodev2.h> on 64-bit systems.
VIDIOC_G_FMT = 0xC0D05604
PIXEL_FORMAT_OFFSET = 16


@pytest.mark.parametrize(
    ("fourcc", "expected_format"),
    [(b"MJPG", "mjpeg"), (b"H264", "h264"), (b"YUYV", "yuyv422"), (b"BA81", None)],
)
def test_device_is_opened_in_its_current_format(monkeypatch, fourcc, expected_format):
    requested_formats, open_descriptor = [], os.open

    def handle_ioctl(_, request, argument):
        assert (request, argument) == (VIDIOC_G_FMT, b"\1".ljust(208, b"\0"))
        return argument[:PIXEL_FORMAT_OFFSET] + fourcc + argument[PIXEL_FORMAT_OFFSET + 4 :]

    def open_container(_address, _mode, format, options=None, **_):
        requested_formats.append((format, (options or {}).get("input_format")))
        raise InputError("no device")

    camera = Camera(source="/dev/video77")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda _, flags: open_descriptor(os.devnull, flags))
        patch.setattr(fcntl, "ioctl", handle_ioctl)
        patch.setattr(av, "open", open_container)
        with pytest.raises(InputError, match="no device"):
            VideoReader(camera)
    assert requested_formats == [("v4l2", expected_format)]
