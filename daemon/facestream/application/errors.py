"""Errors that callers of the use cases must distinguish."""

from facestream.core.errors import InputError


class NotFoundError(InputError):
    """An id refers to a person, portrait or track that does not exist. The HTTP status is 404."""
