"""`facestream demo`"""

import logging
import threading
from pathlib import Path
lazy import tempfile

import click

from facestream.cli.options import add_global_options, get_global_options
from facestream.cli.service import run_service
from facestream.cli.service_options import events_option, http_option
from facestream.cli.startup import limit_blas_threads
from facestream.cli.watch import print_live_events
lazy from facestream.application.demo import prepare_demo
lazy from facestream.application.tokens import TokenStore, build_sign_in_link
lazy from facestream.service.lifecycle import ProcessLifecycle

logger = logging.getLogger(__name__)


@click.command("demo")
@http_option
@events_option
@add_global_options
def demo_command(http: str | None, events: str | None) -> None:
    """Run the service on sample faces until Ctrl-C. It needs no camera, and its state is temporary."""
    limit_blas_threads()
    user_settings = get_global_options().load_settings()
    with tempfile.TemporaryDirectory(prefix="facestream-demo-") as state_directory:
        settings = prepare_demo(user_settings, Path(state_directory), http, events)

        def handle_ready() -> None:
            token = TokenStore(settings.state).get_token("admin")
            logger.info("dashboard: %s", build_sign_in_link(settings.url, token))
            threading.Thread(
                target=print_live_events, args=(settings,), kwargs={"after_seq": 0}, daemon=True
            ).start()

        run_service(ProcessLifecycle(lambda: settings), handle_ready)
