"""The hub's rule engine and snapshot selector, kept current with the settings, `site.db` and the gallery."""

import logging
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence

from facestream.application.rule_compiler import RuleCompiler, create_rule_engine
from facestream.events import Alert, CameraChanged, Event, Left, parse_timestamp
from facestream.pipeline.rules.compiled_rule import CompiledRule
from facestream.pipeline.rules.snapshot_selector import SnapshotSelector
from facestream.service.hub.alert_history import AlertHistory
from facestream.settings.models import Settings
from facestream.settings.rule_references import generate_rule_errors
from facestream.storage.gallery import Gallery
from facestream.storage.group_renames import list_group_renames
from facestream.storage.history import EventStore
from facestream.storage.records import GalleryAction, GalleryLogEntry
from facestream.storage.site import SiteStore

logger = logging.getLogger(__name__)

# The maximum delay before a rule that was edited through the API takes effect.
SYNC_INTERVAL_S = 0.25
# A name binding that cannot be written in this time is retried, so that the hub's loop is not blocked.
BUSY_TIMEOUT_S = 0.1
# The time in which capture learns of a new need for pictures (0.5 s), and samples each open track (1.1 s).
PICTURE_STARTUP_DELAY_S = 2.0
# A correction logs TIGHTENED, and cancels the cooldown that the wrong alert started.
_COOLDOWN_ACTIONS = (GalleryAction.MERGED, GalleryAction.FORGOTTEN, GalleryAction.TIGHTENED)


class Alerter:
    def __init__(self, gallery: Gallery, event_store: EventStore, site_store: SiteStore) -> None:
        self._gallery, self._site_store = gallery, site_store
        self._alert_history = AlertHistory(gallery, event_store)
        site_store.set_busy_timeout(BUSY_TIMEOUT_S)
        self._engine = create_rule_engine()
        self.snapshot_selector = SnapshotSelector()
        self._settings: Settings | None = None
        self._source_version: object = None
        """None while the rules must be compiled again."""
        self._loaded_cooldowns: dict[str, float] | None = None
        self._rules: list[CompiledRule] | None = None
        self._start_times: dict[str, float] = {}
        self._last_sync_time = -math.inf
        self._logged_messages: set[str] = set()

    def create_alerts(self, events: Iterable[Event]) -> list[Alert]:
        """Return the alerts that `events` and the passage of time cause."""
        now, alerts = time.time(), []
        crashed_track_ids = self._alert_history.crashed_track_ids_by_camera
        for event in events:
            if isinstance(event, CameraChanged) and event.status == "online":
                self._load_interrupted_alerts(event)
                crashed_track_ids.pop(event.camera, None)
            elif isinstance(event, Left) and event.track in crashed_track_ids.get(event.camera, ()):
                self._load_interrupted_alerts(event)  # The track may itself have inherited its alerts.
            alerts += self._engine.handle_event(event, now)
        return alerts + self._engine.advance_time(now)

    def handle_gallery_change(self, log_entries: Sequence[GalleryLogEntry]) -> None:
        """Call this before the hub applies the change, so that no decision meets an outdated rule."""
        for entry in log_entries:
            if entry.merged_into_id:
                self.snapshot_selector.merge_people(entry.person_id, entry.merged_into_id)
            elif entry.action == GalleryAction.FORGOTTEN:
                self.snapshot_selector.block_person(entry.person_id)
            if entry.action in _COOLDOWN_ACTIONS:
                self._loaded_cooldowns = None
        self._source_version, self._last_sync_time = None, -math.inf
        if self._settings:
            self.synchronize_if_due(self._settings, time.monotonic())

    def synchronize_if_due(self, settings: Settings, now: float) -> None:
        """Load the rules if anything has changed. After an error, the previous rules stay in effect."""
        if settings is not self._settings:
            self._settings, self._source_version = settings, None
        elif now - self._last_sync_time < SYNC_INTERVAL_S:
            return
        self._last_sync_time = now
        try:
            # An import stores its renames after its last gallery change.
            source_version = self._site_store.data_version, list_group_renames(self._gallery.connection)
            if source_version != self._source_version:
                self._load_rules(settings)
                self._source_version = source_version
            for alert in self._alert_history.list_new_undelivered_alerts(settings):
                self._engine.record_undelivered_alert(alert)
        except sqlite3.Error as error:
            self._log_error_once(f"cannot load the rules or store their names: {error}")

    def _log_error_once(self, message: str) -> None:
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            logger.error("%s", message)

    def _load_interrupted_alerts(self, event: CameraChanged | Left) -> None:
        """Call this before `event` is stored."""
        if not (self._rules and self._settings):
            return
        camera = event.camera
        try:
            alerts = self._alert_history.list_interrupted_alerts(camera, self._settings)
        except sqlite3.Error as error:
            self._log_error_once(f"cannot read the alerts of interrupted visits: {error}")
        else:
            self._engine.interrupted_visits.set_alerts(camera, alerts, parse_timestamp(event.time))

    def _update_start_times(self, rules: Iterable[CompiledRule]) -> None:
        """Defer each new or edited rule that needs pictures until they arrive. A relay is never deferred."""
        if self._rules is None:
            return
        now, previous_settings = time.time(), {rule.name: rule.settings for rule in self._rules}
        self._start_times = {
            rule.name: self._start_times.get(rule.name, -math.inf)
            if rule.settings == previous_settings.get(rule.name)
            else now + PICTURE_STARTUP_DELAY_S
            for rule in rules
            if rule.settings.needs_snapshot and not rule.has_acting_output
        }

    def _load_rules(self, settings: Settings) -> None:
        compiler = RuleCompiler(self._gallery, self._site_store, settings)
        resolved_rules = compiler.compile_rules()
        rules = [rule.compiled for rule in resolved_rules if rule.compiled.settings.enabled]
        self._load_cooldowns(rules, settings)
        self._update_start_times(rules)
        self._rules = rules
        self._engine.set_rules(rules, settings.zone_info, self._start_times)
        self.snapshot_selector.set_rules(rules, settings.snapshots)
        for name, person_ids in compiler.new_bindings.items():
            self._site_store.bind_name(name, person_ids)
        self._site_store.add_verified_group_keys(compiler.new_group_keys)
        self._site_store.delete_obsolete_bindings(
            (name for rule in settings.rules.values() for name in rule.person_references),
            lambda person_id: self._gallery.resolve_id(person_id) is not None,
        )
        messages = {
            f"rules.{rule.compiled.name}.{warning}"
            for rule in resolved_rules
            for warning in (*generate_rule_errors(rule.compiled.settings, settings, None), *rule.warnings)
        }
        for message in sorted(messages - self._logged_messages):
            logger.warning("%s", message)
        self._logged_messages = messages

    def _load_cooldowns(self, rules: Iterable[CompiledRule], settings: Settings) -> None:
        """The stored alerts are the record of the cooldowns, so erasures and merges apply to both."""
        cooldowns = {rule.name: rule.settings.cooldown for rule in rules if rule.settings.cooldown}
        if cooldowns != self._loaded_cooldowns:
            max_cooldown_s = max(cooldowns.values(), default=0)
            self._engine.restore_cooldowns(self._alert_history.list_latest_alerts(max_cooldown_s, settings))
            self._loaded_cooldowns = cooldowns
