"""Collecting and inspecting published events."""

import json
import re
import threading

import zmq

from tests.support.system import wait_until


class EventCollector:
    """Subscribes with only pyzmq and json, as a user's script would."""

    def __init__(self, endpoint, topic):
        self.events, self.topics, self._is_closing = [], [], False
        self._thread = threading.Thread(target=self._receive_events, args=(endpoint, topic))
        self._thread.start()

    def _receive_events(self, endpoint, topic):
        with zmq.Context() as context, context.socket(zmq.SUB) as socket:
            socket.linger, socket.reconnect_ivl = 0, 20
            socket.connect(endpoint)
            socket.subscribe(topic)
            while not self._is_closing:
                if socket.poll(50):
                    topic, body = socket.recv_multipart()
                    self.topics.append(topic.decode())
                    self.events.append(json.loads(body))

    def close(self):
        self._is_closing = True
        self._thread.join()

    def filter_events(self, event_type, start_index=0, name=None, **fields):
        """Return the events from `start_index` onward that match `event_type`, `name` and `fields`."""
        return [
            event
            for event in self.events[start_index:]
            if event["type"] == event_type
            and fields.items() <= event.items()
            and (name is None or (event["person"] or {}).get("name") == name)
        ]

    def get_next_index(self):
        """Return the index that the next event will have, for use as `start_index`."""
        return len(self.events)

    def wait_for_events(self, event_type, count=1, **filters):
        """Wait until `filter_events` returns at least `count` events, and return them."""

        def describe_failure():
            stored_events = [event for event in self.events if "seq" in event]
            return f"{count} {event_type} {filters} among {stored_events}"

        wait_until(lambda: len(self.filter_events(event_type, **filters)) >= count, describe_failure)
        return self.filter_events(event_type, **filters)


def find_unbalanced_tracks(events):
    """Return the tracks whose events are not one `appeared`, any number of `identified`, and one `left`."""
    sequences = {}
    for event in events:
        if "track" in event:
            sequences[event["track"]] = sequences.get(event["track"], "") + event["type"][0]
    return {track: sequence for track, sequence in sequences.items() if not re.fullmatch("ai*l", sequence)}


def list_names(events, event_type="left"):
    """Return the person's name, or else the status, of each event of `event_type`."""
    return [
        (event["person"] or {}).get("name") or event["status"]
        for event in events
        if event["type"] == event_type
    ]
