"""Fuzz targets for the values that people type: schedules, dates, times, camera URLs and keys."""

from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import click
from hypothesis import strategies as st

from facestream.application.tokens import parse_expiry_time
from facestream.cli.time_options import parse_time_range
from facestream.core.errors import InputError, SetupError
from facestream.core.network_url import parse_allowed_url, redact_camera_url
from facestream.core.urls import redact_urls, split_credentials
from facestream.enrollment.dates import parse_expiry_date
from facestream.settings.schedule import MINUTES_PER_DAY, MINUTES_PER_WEEK, parse_schedule
from facestream.storage.encryption import generate_key_pair, parse_identities, parse_recipient
from scripts.fuzz.mutation import mutate_text
from scripts.fuzz.target import FuzzTarget

TIME_ZONE = ZoneInfo("Pacific/Kiritimati")


def fuzz_schedule(text):
    try:
        intervals = parse_schedule([text])
    except ValueError as error:
        _require_own_message(error)
        return False
    assert all(0 <= start < MINUTES_PER_WEEK and 0 < length <= MINUTES_PER_DAY for start, length in intervals)
    return intervals


def fuzz_source_url(text):
    """An accepted URL must have the same host and port for another parser, and after a round trip."""
    redact_urls(text)
    redact_camera_url(text)
    url_text, username, password = split_credentials(text)
    try:
        url = parse_allowed_url(url_text)
    except ValueError as error:
        _require_own_message(error)
        return False
    assert parse_allowed_url(url.format_url()) == url
    parts = urlsplit(url.format_url(ascii(username), ascii(password)))
    assert (parts.hostname, parts.port) == (url.host, url.explicit_port)
    return True


def fuzz_time_range(text):
    return parse_time_range(text, None, TIME_ZONE) and parse_time_range(None, text, TIME_ZONE)


def fuzz_token_expiry(text):
    return parse_expiry_time(text, TIME_ZONE)


def fuzz_backup_key(text):
    if text.startswith("AGE"):
        return parse_identities(text.encode(errors="surrogateescape"), "the key")
    return parse_recipient(text, "the key")


def _require_own_message(error):
    """Raise `error` unless its message completes a sentence, which a message of the interpreter does not."""
    if not str(error).startswith(("is ", "has ", "contains ")):
        raise error


def _create_target(run_text, seeds, *rejection_errors):
    """The first of `seeds` is the seed input, and all of them are mutated."""
    return FuzzTarget(
        run_text, lambda: seeds[0], lambda _: st.one_of(*map(mutate_text, seeds)), rejection_errors
    )


FUZZ_TARGETS = {
    "schedule": _create_target(
        fuzz_schedule, ["Mon-Fri 8-12, 13:00-17.30; Sat 9am to 1 pm", "22:00-06:00 weekends", "daily all day"]
    ),
    "url": _create_target(
        fuzz_source_url,
        [
            "rtsp://admin:p%40ss@camera.invalid:554/live?key=1",
            "https://[2001:db8::1]:8443/a",
            "http://192.0.2.1",
        ],
    ),
    "expiry-date": _create_target(
        parse_expiry_date, ["25 March 2099", "2099-01-02 08:00+01:00", "1/13/2099"], InputError
    ),
    "time-range": _create_target(
        fuzz_time_range, ["2027-01-04 08:55+01:00", "9999-12-30", "1h30m"], click.UsageError
    ),
    "token-expiry": _create_target(fuzz_token_expiry, ["9999-12-30", "2999-01-04T08:55+01:00"], InputError),
    "backup-key": _create_target(fuzz_backup_key, generate_key_pair(), SetupError),
}
