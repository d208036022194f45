"""The components that the routes, the middleware and the event relay share."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import zmq

from facestream.application.tokens import TokenStore
from facestream.events import Alert
from facestream.gateway.audit_middleware import AuditWriter
from facestream.gateway.authentication import Authenticator
from facestream.gateway.outputs.manager import OutputManager
from facestream.gateway.password_service import PasswordService
from facestream.gateway.previews import ImageSubscriber
from facestream.gateway.sse import SseBroadcaster
from facestream.gateway.stats_buffer import StatsBuffer
from facestream.gateway.upload_executor import UploadExecutor
from facestream.service.transport.endpoints import Socket
from facestream.settings.models import GATEWAY_SECTION_NAMES, Settings


class GatewayContext:
    """Only the event loop's thread may create this, or modify `sse_broadcaster` and `image_subscriber`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.token_store = TokenStore(settings.state)
        self.authenticator = Authenticator(settings.state, lambda: self.settings.oidc)
        self.password_service = PasswordService(self.authenticator)
        self.zmq_context: zmq.Context[Socket] = zmq.Context()
        self.sse_broadcaster = SseBroadcaster()
        self.stats_buffer = StatsBuffer()
        self.upload_executor = UploadExecutor()
        self.image_subscriber = ImageSubscriber(settings, self.sse_broadcaster)
        self.output_manager = OutputManager()
        self.audit_writer = AuditWriter(settings.state)
        self._event_loop = asyncio.get_running_loop()
        self._settings_lock = threading.RLock()

    @property
    def state_directory(self) -> Path:
        return self.settings.state

    def apply_settings(self, settings: Settings) -> None:
        """Resolve the output secrets in `settings`, then start, replace or stop outputs to match."""
        with self._settings_lock:
            self.settings = settings.resolve_secrets(GATEWAY_SECTION_NAMES)
            self.output_manager.apply_settings(self.settings)

    def refresh_outputs(self) -> None:
        """Apply the current settings again, after a change of the outputs that the stored rules name."""
        with self._settings_lock:
            self.apply_settings(self.settings)

    def broadcast_hint(self, event_name: str, payload: object) -> None:
        """Call `SseBroadcaster.broadcast_hint` from any thread."""
        self._call_in_event_loop(self.sse_broadcaster.broadcast_hint, event_name, payload)

    def broadcast_alert(self, alert: Alert) -> None:
        """Send `alert` to the clients of the alert stream, and a hint to the others, from any thread."""
        self._call_in_event_loop(self.sse_broadcaster.broadcast_event, alert)
        self.broadcast_hint("alert", alert)

    def close(self) -> None:
        self.output_manager.close()
        self.audit_writer.close()
        self.password_service.close()
        self.authenticator.close()
        self.image_subscriber.close()

    def _call_in_event_loop[*Arguments](
        self, callback: Callable[[*Arguments], None], *arguments: *Arguments
    ) -> None:
        with suppress(RuntimeError):  # The event loop has closed.
            self._event_loop.call_soon_threadsafe(callback, *arguments)
