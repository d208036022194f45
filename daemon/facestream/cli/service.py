"""`facestream run`, and the commands that each run one role."""

import logging
import os
import sys
from collections.abc import Callable

import click

from facestream.cli.options import add_global_options, get_global_options
from facestream.cli.service_options import (
    camera_option,
    check_option,
    events_option,
    http_option,
    hub_option,
    parse_camera_sources,
    replay_option,
)
from facestream.cli.startup import limit_blas_threads
lazy from facestream.application.cameras import load_all_cameras
lazy from facestream.gateway import server as gateway_server
lazy from facestream.gateway.outputs.manager import validate_output_settings
lazy from facestream.service import worker
lazy from facestream.service.capture import process as capture_process
lazy from facestream.service.embedder_negotiation import run_with_hub_embedder
lazy from facestream.service.hub import process as hub_process
lazy from facestream.service.lifecycle import ProcessLifecycle, compute_instance_id
lazy from facestream.service.preflight import prepare_service
lazy from facestream.service.supervisor import Supervisor
lazy from facestream.service.transport.endpoints import get_local_endpoint
lazy from facestream.settings.models import Settings

logger = logging.getLogger(__name__)

# A command reads only the secrets that it uses, because it may have no access to the others.
_SECRET_SECTIONS_BY_COMMAND: dict[str, tuple[str, ...]] = {
    "run": ("cameras", "mqtt", "webhooks", "notifications"),
    "capture": ("cameras",),
    "gateway": ("mqtt", "webhooks", "notifications"),
}


@click.command("run")
@camera_option
@http_option
@events_option
@replay_option
@hub_option
@click.option("--workers", metavar="N", help="The number of worker processes.  [default: 1]")
@check_option
@add_global_options
def run_command(camera_sources: tuple[str, ...], is_check_only: bool, **overrides: str | None) -> None:
    """Run the service (the hub, workers, capture and the gateway) until Ctrl-C."""
    lifecycle = _create_lifecycle("run", is_check_only, overrides, camera_sources)

    def log_dashboard_url() -> None:
        logger.info("dashboard: %s (`facestream token --link` prints a sign-in link)", lifecycle.settings.url)

    run_service(lifecycle, log_dashboard_url)


@click.command("hub")
@events_option
@replay_option
@hub_option
@check_option
@add_global_options
def hub_command(is_check_only: bool, **overrides: str | None) -> None:
    """Run only the hub."""
    dispatch_role("hub", _create_lifecycle("hub", is_check_only, overrides))


@click.command("capture")
@camera_option
@hub_option
@check_option
@add_global_options
def capture_command(camera_sources: tuple[str, ...], is_check_only: bool, **overrides: str | None) -> None:
    """Run one capture process, for the cameras in its configuration."""
    dispatch_role("capture", _create_lifecycle("capture", is_check_only, overrides, camera_sources))


@click.command("worker")
@hub_option
@check_option
@add_global_options
def worker_command(is_check_only: bool, **overrides: str | None) -> None:
    """Run one worker."""
    dispatch_role("worker", _create_lifecycle("worker", is_check_only, overrides))


@click.command("gateway")
@http_option
@check_option
@add_global_options
def gateway_command(is_check_only: bool, **overrides: str | None) -> None:
    """Run only the HTTP gateway, on the hub's host."""
    dispatch_role("gateway", _create_lifecycle("gateway", is_check_only, overrides))


def run_service(lifecycle: ProcessLifecycle, on_ready: Callable[[], object]) -> None:
    """Supervise one process per role until a stop is requested. Call `on_ready` once all are ready."""
    limit_blas_threads()
    settings = lifecycle.settings

    def handle_ready() -> None:
        logger.info("events:  %s", settings.events or get_local_endpoint(settings, "events"))
        logger.info("metrics: %s/metrics", settings.url)
        if not settings.hub and not load_all_cameras(settings):
            logger.warning("there are no cameras; add one in the dashboard, or specify --camera")
        on_ready()

    with prepare_service(settings):
        Supervisor(lifecycle).run(handle_ready)


def dispatch_role(role: str, lifecycle: ProcessLifecycle) -> None:
    """Run `role` in this process until a stop is requested. Only that role's modules are loaded."""
    limit_blas_threads()
    match role:
        case "hub":
            hub_process.run_role(lifecycle)
        case "worker":
            run_with_hub_embedder(worker.run_role, lifecycle)
        case "gateway":
            gateway_server.run_role(lifecycle)
        case "capture":
            run_with_hub_embedder(capture_process.run_role, lifecycle)
            # Camera threads can block in FFmpeg for seconds, which makes interpreter finalization unsafe.
            sys.stderr.flush()
            os._exit(0)
        case _:
            raise ValueError(f"unknown role {role!r}; expected hub, worker, gateway or capture")


def _create_lifecycle(
    command_name: str,
    is_check_only: bool,
    overrides: dict[str, str | None],
    camera_sources: tuple[str, ...] = (),
) -> ProcessLifecycle:
    """Return the lifecycle of the command `command_name`; or, if `is_check_only`, validate and exit."""
    global_options, cameras = get_global_options(), parse_camera_sources(camera_sources)
    secret_section_names = _SECRET_SECTIONS_BY_COMMAND.get(command_name, ())

    def load_settings() -> Settings:
        settings = global_options.load_settings(cameras=cameras, **overrides)
        return settings.resolve_secrets(secret_section_names)

    def validate_settings(settings: Settings) -> None:
        if "mqtt" in secret_section_names and (settings.mqtt or settings.webhooks or settings.notifications):
            validate_output_settings(settings)

    if is_check_only:
        validate_settings(load_settings())
        click.get_current_context().exit()
    return ProcessLifecycle(
        load_settings,
        validate_reloaded_settings=validate_settings,
        instance_id=compute_instance_id(global_options.find_config_file()),
    )
