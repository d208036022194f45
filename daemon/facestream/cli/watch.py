"""`facestream watch`"""

import logging
from contextlib import suppress

import click

from facestream.cli.options import add_global_options, get_global_options
from facestream.cli.output import print_event
from facestream.cli.service_options import events_option, replay_option
lazy from facestream.events import Stats, Tracks
lazy from facestream.service.client import Gap, Subscriber
lazy from facestream.service.transport.endpoints import get_connect_endpoint
lazy from facestream.settings.models import Settings

logger = logging.getLogger(__name__)

# Slightly longer than the interval between `stats` events, so a poll of a running service is never empty.
POLL_TIMEOUT_S = 1.2
# After this many consecutive empty polls, the service is reported as unavailable.
MAX_EMPTY_POLL_COUNT = 3


@click.command("watch")
@events_option
@replay_option
@click.option(
    "--camera", "camera_names", metavar="NAME", multiple=True, help="Print only this camera's events."
)
@click.option(
    "--after",
    "after_seq",
    metavar="SEQ",
    type=click.IntRange(0, 2**62),
    help="First replay the stored events after this sequence number.",
)
@click.option("--alerts", is_flag=True, help="Print the alerts, which have their own sequence numbers.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@add_global_options
def watch_command(
    camera_names: tuple[str, ...], after_seq: int | None, as_json: bool, alerts: bool, **overrides: str | None
) -> None:
    """Print live events, one per line, until Ctrl-C. Missed events are replayed."""
    with suppress(KeyboardInterrupt):
        settings = get_global_options().load_settings(**overrides)
        print_live_events(settings, camera_names, after_seq, as_json, alerts=alerts)


def print_live_events(
    settings: Settings,
    camera_names: tuple[str, ...] = (),
    after_seq: int | None = None,
    as_json: bool = False,
    *,
    alerts: bool = False,
) -> None:
    """Print the events or `alerts` of `camera_names`, or of all cameras if it is empty, indefinitely."""
    empty_poll_count = 0
    with Subscriber(settings, after_seq, alerts=alerts) as subscriber:
        while True:
            empty_poll_count += 1
            for item in subscriber.poll(POLL_TIMEOUT_S):
                empty_poll_count = 0
                if isinstance(item, Gap):
                    logger.warning("events %d to %d are missing: %s", *item)
                elif not isinstance(item, Stats | Tracks) and (
                    not camera_names or item.camera in camera_names
                ):
                    print_event(item, as_json, settings.zone_info)
            if empty_poll_count == MAX_EMPTY_POLL_COUNT:
                logger.warning("waiting for the service at %s", get_connect_endpoint(settings, "events"))
