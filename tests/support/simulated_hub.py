"""The rule-related parts of the hub, on real databases."""

import time
from contextlib import ExitStack
from unittest.mock import Mock

from facestream.application import history
from facestream.events import Appeared, CameraChanged, Left, timestamp
from facestream.service.hub.alerter import Alerter
from facestream.service.hub.metrics import Metrics
from facestream.service.hub.publisher import Publisher
from facestream.settings.models import Settings
from facestream.storage.event_query import EventQuery
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from facestream.storage.records import PersonRecord
from facestream.storage.site import SiteStore
from tests.support.rules import OUTPUT_KINDS, build_decision


class SimulatedHub(ExitStack):
    """The hub's alerter and publisher, without sockets or recognition."""

    def __init__(self, state_directory, **settings):
        super().__init__()
        self.settings = Settings(state=state_directory, output_kinds=OUTPUT_KINDS, **settings)
        self.gallery, self.event_store, site_store = (
            self.enter_context(store_class(state_directory))
            for store_class in (Gallery, EventStore, SiteStore)
        )
        self.metrics, self._revision = Metrics(), self.gallery.revision
        self._alerter = Alerter(self.gallery, self.event_store, site_store)
        self._alerter.synchronize_if_due(self.settings, 0)
        self._publisher = Publisher(
            Mock(), Mock(), self.event_store, self.gallery.get_event_person, self.metrics
        )
        self._publisher.close_interrupted_tracks(self._alerter.create_alerts)

    def enroll_person(self, person_id, name):
        self.gallery.enroll_person(PersonRecord(person_id, name), [], "model")

    def apply_gallery_changes(self):
        self._alerter.handle_gallery_change(self.gallery.list_changes(self._revision))
        self._revision = self.gallery.revision

    def publish_events(self, *events):
        new_alerts = self._alerter.create_alerts(events)
        writes = self._alerter.snapshot_selector.select_writes(events, new_alerts)
        self._publisher.publish_events([(event, None) for event in events], new_alerts, writes)

    def publish_camera_status(self, status, age_s=0):
        event_time = timestamp(time.time() - age_s)
        self.publish_events(CameraChanged(time=event_time, camera="door", status=status, reason=""))

    def add_picture(self, track_id, jpeg):
        self._alerter.snapshot_selector.add_picture(track_id, 1, jpeg)

    def publish_visit(self, track_id, person_id, *, jpeg=b"jpeg", age_s=0, is_open=False, **fields):
        self.apply_gallery_changes()
        unix_time, person = time.time() - age_s, person_id and self.gallery.get_event_person(person_id)
        if jpeg:
            self.add_picture(track_id, jpeg)
        self.publish_events(
            Appeared(time=timestamp(unix_time), camera="door", track=track_id, box=(0, 0, 1, 1)),
            build_decision(unix_time, person, track=track_id, **fields),
        )
        if not is_open:
            self.publish_events(build_decision(unix_time, person, Left, track=track_id, **fields))

    def search_events(self, **filters):
        return list(history.export_events(self.settings.state, EventQuery(**filters)))

    def list_alerted_tracks(self):
        return [alert.track for alert in self.search_events(event_type="alert")]
