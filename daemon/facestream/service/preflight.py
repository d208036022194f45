"""The checks and downloads that `facestream run` performs once, before it starts any role."""

from collections.abc import Iterator
from contextlib import contextmanager

from facestream.core.errors import InputError, SetupError
from facestream.settings.models import Settings
lazy from facestream.media.video_reader import VideoReader
lazy from facestream.vision.embedding.selection import hold_service_model
lazy from facestream.vision.profile import load_profile


@contextmanager
def prepare_service(settings: Settings) -> Iterator[None]:
    """Download any missing network, and keep every role on one model until the block exits.

    Raise `SetupError` if every camera is an unreadable file.
    """
    error_messages = []
    for name, camera in settings.cameras.items():
        try:
            if not camera.is_live:
                with VideoReader(camera):
                    pass
        except InputError as error:
            error_messages.append(f"camera {name}: {camera.reveal_address()}: {error}")
    if error_messages and len(error_messages) == len(settings.cameras):
        raise SetupError(error_messages[0])
    with hold_service_model(settings):
        load_profile(settings)
        yield
