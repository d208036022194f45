"""Splitting a byte stream into JPEG images by their markers.

Multipart boundaries and part headers are ignored, because cameras omit or misstate them.
"""

import re

from facestream.core.errors import InputError

# About two bytes per pixel of an 8K frame, which no camera's quality setting reaches.
MAX_JPEG_BYTES = 64 * 2**20
# SOI, and the first byte of the next marker.
JPEG_SIGNATURE = b"\xff\xd8\xff"

_SOI, _EOI = 0xD8, 0xD9
# Excludes what occurs inside entropy-coded data: stuffed zeros, restart markers and fill bytes.
_MARKER_PATTERN = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")


class JpegSplitter:
    """An incremental parser. Unlike FFmpeg's, it returns an image at its end, not at the next one's start."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._scan_offset = 0
        self._is_in_image = False
        """If True, `_buffer` starts with the image's SOI marker."""

    def split_chunk(self, chunk: bytes) -> list[bytes]:
        """Return the images that `chunk` completes. One that lacks EOI ends at the next SOI."""
        buffer, images = self._buffer, []
        buffer += chunk
        while self._seek_image() and (end_offset := self._find_image_end()):
            images.append(bytes(buffer[:end_offset]))
            del buffer[:end_offset]
            self._is_in_image = False
        if len(buffer) > MAX_JPEG_BYTES:
            raise InputError(f"a JPEG image is over the limit of {MAX_JPEG_BYTES // 2**20} MiB")
        return images

    def get_unterminated_images(self) -> list[bytes]:
        """Return the last image of a finished stream if it lacks EOI, and otherwise an empty list."""
        return [bytes(self._buffer)] if self._is_in_image else []

    def _seek_image(self) -> bool:
        """Discard the bytes before the next image, and return True if one has started."""
        if not self._is_in_image:
            start_offset = self._buffer.find(JPEG_SIGNATURE)
            self._is_in_image, self._scan_offset = start_offset >= 0, 2
            # The end of the buffer may be the start of a signature.
            del self._buffer[: start_offset if self._is_in_image else 1 - len(JPEG_SIGNATURE)]
        return self._is_in_image

    def _find_image_end(self) -> int | None:
        buffer = self._buffer
        while match := _MARKER_PATTERN.search(buffer, self._scan_offset):
            start_offset, end_offset = match.span()
            if buffer[start_offset + 1] == _SOI:
                return start_offset
            if buffer[start_offset + 1] == _EOI:
                return end_offset
            if len(buffer) < end_offset + 2:
                self._scan_offset = start_offset
                return None
            # A segment is skipped by its length, because it may contain a thumbnail with its own markers.
            self._scan_offset = end_offset + int.from_bytes(buffer[end_offset : end_offset + 2])
        self._scan_offset = max(self._scan_offset, len(buffer) - 1)
        return None
