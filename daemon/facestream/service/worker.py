"""The worker process: it computes embeddings and matches them against the gallery, for any camera."""

import logging
import time

from facestream.core.errors import SetupError
from facestream.pipeline.messages import GalleryUpdate, RecognitionJob, RecognitionResult
from facestream.pipeline.recognizer import Recognizer
from facestream.service.lifecycle import ProcessLifecycle
from facestream.service.transport.connection import HubConnection
from facestream.service.transport.protocol import HubMessage, JobFailure
from facestream.vision.face_extraction import warm_up_embedder
from facestream.vision.profile import load_profile

logger = logging.getLogger(__name__)

RECEIVE_TIMEOUT_S = 0.2
# Shorter until the hub accepts the worker, so that an unsent first heartbeat is retried promptly.
JOIN_RECEIVE_TIMEOUT_S = 0.02


def run_role(lifecycle: ProcessLifecycle) -> None:
    settings = lifecycle.settings
    profile = load_profile(settings)
    warm_up_embedder(profile)
    if profile.liveness_classifier:
        profile.liveness_classifier.warm_up()
    recognizer = Recognizer(profile, settings.strangers_named, time.perf_counter)
    with HubConnection(settings, "worker", profile.model.id) as connection:
        lifecycle.notify_ready()
        while not lifecycle.is_stop_requested:
            if connection.is_heartbeat_due:
                connection.send_heartbeat()
            timeout_s = RECEIVE_TIMEOUT_S if connection.has_joined else JOIN_RECEIVE_TIMEOUT_S
            for message in connection.receive_messages(timeout_s):
                if reply := handle_message(recognizer, message):
                    connection.send_message(reply)
            if lifecycle.reload_if_requested():
                recognizer.set_target_fpir(lifecycle.settings.strangers_named)
            lifecycle.notify_watchdog()
        connection.send_leave_notice()


def handle_message(recognizer: Recognizer, message: HubMessage) -> RecognitionResult | JobFailure | None:
    """Apply a gallery update or process a job, and return the reply for the hub, if any."""
    if isinstance(message, GalleryUpdate):
        try:
            recognizer.apply_gallery_update(message)
        except ValueError as error:  # With an incomplete gallery, a probe could match a similar person.
            raise SetupError(f"the hub's gallery is incompatible with this worker's model: {error}") from None
    elif isinstance(message, RecognitionJob):
        try:
            return recognizer.process_job(message)
        except ValueError as error:
            logger.warning("dropped invalid job %d: %s", message.id, error)
            return JobFailure(message.id)
    return None
