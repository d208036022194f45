"""The gateway process's entry point: an HTTP server on the configured address."""

import asyncio
import logging
import os
import socket
from contextlib import closing, suppress

import uvicorn

from facestream.application.gateway_url import record_gateway_url
from facestream.core.errors import FacestreamError, SetupError
from facestream.gateway.app import create_app
from facestream.gateway.context import GatewayContext
from facestream.gateway.event_relay import EventRelay
from facestream.gateway.malloc_arenas import limit_malloc_arenas
from facestream.service.lifecycle import ProcessLifecycle
from facestream.service.transport.host_names import find_loopback_alias_address
lazy from facestream.gateway.certificate import ensure_generated_certificate

logger = logging.getLogger(__name__)

# The maximum delay before a stop or reload request is handled.
POLL_INTERVAL_S = 0.5
_TCP_NOTSENT_LOWAT = 25  # The Linux value, which Python builds for old systems do not define.
# Accepted connections inherit these from the listening socket.
_TCP_OPTIONS = {
    socket.TCP_NODELAY: 1,
    _TCP_NOTSENT_LOWAT: 1 << 16,  # Previews for a slow client would become stale in a larger send buffer.
    socket.TCP_USER_TIMEOUT: 60_000,  # Disconnect a client that has accepted no data for this many ms.
}


def run_role(lifecycle: ProcessLifecycle) -> None:
    """Serve HTTP and deliver to the outputs until `lifecycle` requests a stop."""
    limit_malloc_arenas()
    settings = lifecycle.settings
    # Apprise's HTTP client would otherwise send notifications to a proxy that is named in the environment.
    os.environ["no_proxy"] = "*"
    # Keeps the working directory out of the `sys.path` of the process that `UploadExecutor` starts.
    os.environ["PYTHONSAFEPATH"] = "1"
    listening_socket = _create_listening_socket(settings.http)
    # Unlike a ZeroMQ endpoint, this is not widened to all interfaces: it has routes without authentication.
    if loopback_address := find_loopback_alias_address(settings.http.rpartition(":")[0]):
        logger.warning(
            "http: %s resolves to the loopback address %s, so other hosts cannot connect; "
            "for them, specify 0.0.0.0 or an interface's address",
            settings.http,
            loopback_address,
        )
    with record_gateway_url(settings.state, settings.url):
        asyncio.run(_serve_until_stopped(listening_socket, lifecycle))


async def _serve_until_stopped(listening_socket: socket.socket, lifecycle: ProcessLifecycle) -> None:
    with closing(GatewayContext(lifecycle.settings)) as context, closing(EventRelay(context)) as event_relay:
        server = _GatewayServer(context, event_relay, lifecycle)
        context.token_store.create_missing_tokens()
        context.apply_settings(lifecycle.settings)
        await server.serve([listening_socket])


class _GatewayServer(uvicorn.Server):
    def __init__(self, context: GatewayContext, event_relay: EventRelay, lifecycle: ProcessLifecycle) -> None:
        super().__init__(_build_uvicorn_config(context))
        self._context, self._event_relay, self._lifecycle = context, event_relay, lifecycle

    async def main_loop(self) -> None:
        """Replace uvicorn's loop, whose ten wakeups per second would dominate the idle CPU usage."""
        context, lifecycle = self._context, self._lifecycle
        self._event_relay.start()
        image_task = asyncio.create_task(context.image_subscriber.run())
        lifecycle.notify_ready()
        # With a counter of 0, `on_tick` updates the Date header. It returns True if uvicorn should exit.
        while not (await self.on_tick(0) or lifecycle.is_stop_requested):
            if image_task.done() or not self._event_relay.is_alive():
                raise FacestreamError("the gateway's subscription to the hub stopped unexpectedly")
            if lifecycle.reload_if_requested():
                try:
                    await asyncio.to_thread(context.apply_settings, lifecycle.settings)
                except SetupError as error:
                    logger.error("the previous output settings stay in effect: %s", error)
            lifecycle.notify_watchdog()
            await asyncio.sleep(POLL_INTERVAL_S)
        context.sse_broadcaster.close()


def _build_uvicorn_config(context: GatewayContext) -> uvicorn.Config:
    settings = context.settings
    tls = (settings.tls or ensure_generated_certificate(settings)) if settings.is_https else None
    config = uvicorn.Config(
        create_app(context),
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.reverse_proxies),
        forwarded_allow_ips=list(map(str, settings.reverse_proxies)),
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    try:
        config.load()
    except OSError as error:
        assert tls
        raise SetupError(f"tls: cannot use {tls.certificate} with {tls.key}: {error.strerror}") from None
    return config


def _create_listening_socket(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    try:
        family = socket.AF_INET6 if "[" in host else socket.AF_INET
        listening_socket = socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise SetupError(
            f"cannot listen on {address} (http): {reason}; choose another address with --http"
        ) from None
    for option, value in _TCP_OPTIONS.items():
        with suppress(OSError):  # Some sandboxes do not support every option.
            listening_socket.setsockopt(socket.IPPROTO_TCP, option, value)
    return listening_socket
