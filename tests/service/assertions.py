"""Checks on event sequences. None of them passes on an empty sequence."""

from tests.support.events import find_unbalanced_tracks


def assert_tracks_balanced(events):
    assert any("track" in event for event in events)
    assert find_unbalanced_tracks(events) == {}


def assert_consecutive_seqs(events):
    assert events
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))


def have_all_tracks_ended(collector, camera_name):
    """Return True if the camera has had at least one track, and each has its `left` event."""
    events = [event for event in collector.events if event.get("camera") == camera_name and "track" in event]
    return bool(events) and not find_unbalanced_tracks(events)
