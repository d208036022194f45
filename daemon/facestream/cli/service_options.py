"""The options for the service's cameras and endpoints."""

import os
import sys

import click
lazy from setproctitle import setproctitle

lazy from facestream.core.urls import is_url, redact_urls

NO_LIVENESS_VARIABLE = "FACESTREAM_NO_LIVENESS"

camera_option = click.option(
    "--camera",
    "camera_sources",
    metavar="SOURCE",
    multiple=True,
    help="An RTSP or HTTP URL, a /dev/video device or a file.",
)
http_option = click.option(
    "--http", metavar="HOST:PORT", help="The HTTP listen address.  [default: 127.0.0.1:8742]"
)
hub_option = click.option(
    "--hub", metavar="ENDPOINT", help="The hub's socket for other hosts, as tcp://HOST:PORT."
)
events_option = click.option(
    "--events", metavar="ENDPOINT", help="The events socket.  [default: a private ipc socket]"
)
replay_option = click.option(
    "--replay", metavar="ENDPOINT", help="The socket that replays events.  [default: a private ipc socket]"
)
check_option = click.option(
    "--check",
    "is_check_only",
    is_flag=True,
    help="Validate the configuration and its secrets as a reload does, then exit.",
)


def is_liveness_disabled() -> bool:
    """Return True if the environment turns liveness off for the sources on the command line."""
    try:
        return bool(click.BOOL(os.environ.get(NO_LIVENESS_VARIABLE) or False))
    except click.BadParameter as error:
        raise click.UsageError(f"{NO_LIVENESS_VARIABLE}: {error.message}") from None


def parse_camera_sources(camera_sources: tuple[str, ...]) -> dict[str, dict[str, str | bool]]:
    """Return the settings of `camera_sources`, keyed by the names `camera1`, `camera2`, ...

    Also redact URLs in the process title, because they can contain passwords and every user can run `ps`.
    """
    if any(map(is_url, camera_sources)):
        setproctitle(" ".join(["facestream", *map(redact_urls, sys.argv[1:])]))
    return {
        f"camera{number}": {"source": source, "liveness": not is_liveness_disabled()}
        for number, source in enumerate(camera_sources, 1)
    }
