"""Translating FFmpeg's errors into `InputError`, whose message becomes the `reason` of a camera event."""

import errno
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import av

from facestream.core.errors import InputError

NOT_A_VIDEO_REASON = "not a video, or damaged"
STREAM_CLOSED_REASON = "the camera closed the stream"


class AuthenticationError(InputError):
    """The camera responded with status 401 or 403."""


class SourceTimeoutError(InputError):
    def __init__(self, timeout_s: float) -> None:
        super().__init__(f"no data for {timeout_s:g} s")


@contextmanager
def translate_ffmpeg_errors(
    timeout_s: float = math.inf, *, is_opening: bool = False, is_encrypted: bool = False
) -> Iterator[None]:
    """Convert FFmpeg errors to `InputError`. `timeout_s` is the timeout that PyAV was given.

    PyAV's message contains the URL with its password, so only `strerror` is ever quoted.
    """
    deadline = time.monotonic() + timeout_s
    try:
        yield
    except av.ExitError:
        raise SourceTimeoutError(timeout_s) from None
    except av.InvalidDataError:  # The RTSP client also raises this if the server never responds.
        if is_opening and time.monotonic() >= deadline:
            raise SourceTimeoutError(timeout_s) from None
        raise InputError(NOT_A_VIDEO_REASON) from None
    except av.EOFError:
        raise InputError(STREAM_CLOSED_REASON if math.isfinite(timeout_s) else NOT_A_VIDEO_REASON) from None
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError) as error:
        raise AuthenticationError(error.strerror) from None
    except (av.FFmpegError, OSError) as error:
        if is_opening and error.errno == errno.EIO:  # FFmpeg does not distinguish these causes.
            tls_cause = (
                "the certificate is not trusted (see ca_file or ca_certificate, and certificate_name); or "
                * is_encrypted
            )
            raise InputError(f"{tls_cause}not a video, or a redirect, which is not followed") from None
        if is_opening and error.errno == errno.EINVAL:  # The format is not in `format_whitelist`.
            raise InputError("unsupported container format") from None
        raise InputError(error.strerror or "cannot be read") from None
