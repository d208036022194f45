"""Errors that are reported to the user as one line, without a traceback."""


class FacestreamError(Exception):
    """Base class. The message states what is wrong, where, and how to fix it."""

    exit_code = 1


class InputError(FacestreamError):
    """One input, such as a photo, a video or a camera, is unusable. Other inputs are not affected."""


class ConflictError(FacestreamError):
    """A change is based on a record that has changed since it was read. The HTTP status is 409."""


class SetupError(FacestreamError):
    """The command cannot start because its arguments, configuration, models or state are invalid."""

    exit_code = 2


def describe_error(error: Exception) -> str:
    """Return the cause of `error` without its errno or path, plus a hint for a `PermissionError`."""
    hint = "; use sudo if it belongs to the service" if isinstance(error, PermissionError) else ""
    return f"{getattr(error, 'strerror', None) or error}{hint}"
