"""The gateway's outputs in the test's process, fed with alerts through a real state directory."""

import time
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller

from facestream.events import Alert, CameraChanged, Person, timestamp
from facestream.gateway.outputs.manager import OutputManager
from facestream.settings.validation import validate_settings
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from tests.support.system import wait_until


def build_alert(*, age_s=0, **fields):
    """Return an alert for the output `relay`, with a `max_age` that a loaded machine does not exceed."""
    default_fields = {
        "time": timestamp(time.time() - age_s),
        "camera": "door",
        "rule": "lab",
        "track": "visit",
        "status": "known",
        "person": Person("1", "Ada"),
        "liveness": "live",
        "outputs": ("relay",),
        "max_age": 60,
    }
    return Alert(**default_fields | fields)


class OutputHarness:
    """Stores and publishes events as the hub does."""

    def __init__(self, state_directory):
        self.state_directory, self.manager = state_directory, OutputManager()

    def close(self):
        self.manager.close()

    def apply_settings(self, **values):
        values["state"] = str(self.state_directory)
        self.manager.apply_settings(validate_settings(values, "in the test", self.state_directory))

    def get_person(self, name):
        with Gallery(self.state_directory) as gallery:
            return gallery.get_event_person(gallery.find_person(name).id)

    def publish_alert(self, track_id, person_name="Ada", **fields):
        alert = build_alert(track=track_id, person=person_name and self.get_person(person_name), **fields)
        with EventStore(self.state_directory) as event_store:
            (stored_alert,) = event_store.alerts.append_alerts([alert])
        self.manager.handle_event(stored_alert)
        return stored_alert

    def publish_event(self, camera_name):
        with EventStore(self.state_directory) as event_store:
            event = CameraChanged(time=timestamp(time.time()), camera=camera_name, status="online", reason="")
            self.manager.handle_event(*event_store.append_events([event]))

    def get_drop_counts(self):
        return {labels: count for labels, count in self.manager.get_drop_counts().items() if count}

    def list_stored_drops(self, alert):
        with EventStore(self.state_directory) as event_store:
            return [(drop.output, drop.reason) for drop in event_store.alerts.list_drops(alert.seq)]

    def wait_for_error(self):
        return wait_until(lambda: self.manager.list_statuses()[0].error)

    def wait_for_empty_backlog(self):
        list_statuses = self.manager.list_statuses
        wait_until(lambda: not any(status.backlog_count for status in list_statuses()), list_statuses)


class SmtpServer(Controller):
    """Appends each accepted message to `messages`, and its envelope's recipients to `recipients`."""

    def __init__(self, port):
        super().__init__(self, "127.0.0.1", port, ready_timeout=30, server_hostname="localhost")
        self.messages, self.recipients = [], []
        self.start()

    def close(self):
        self.stop()

    async def handle_DATA(self, _server, _session, envelope):
        self.recipients.extend(envelope.rcpt_tos)
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def list_texts(self):
        return [message.get_body(("plain",)).get_content().strip() for message in self.messages]


def build_mail_url(port):
    return f"mailto://127.0.0.1:{port}?from=door@example.org&to=guard@example.org"
