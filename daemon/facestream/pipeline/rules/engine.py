"""The rule engine: events and Unix times in, alerts out. The hub and `facestream rules test` both run it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from operator import attrgetter

from facestream.events import (
    Alert,
    AlertStatus,
    Event,
    Identified,
    Left,
    Liveness,
    Person,
    Tracks,
    parse_timestamp,
    timestamp,
)
from facestream.pipeline.rules.compiled_rule import CompiledRule
from facestream.pipeline.rules.cooldowns import Cooldowns
from facestream.pipeline.rules.interrupted_visits import InterruptedVisits
from facestream.settings.schedule import compute_week_minute, is_in_schedule


@dataclass(eq=False)
class _VisitState:
    track_id: str
    camera: str
    person: Person | None = None
    liveness: Liveness = "unchecked"
    unknown_since: float | None = None
    """The start of the current period without a person."""
    deadline: float = math.inf
    """The earliest time at which a rule's `unknown_after` elapses, or its start time is reached."""
    alerted_rules: set[str] = field(default_factory=set)
    suppressed_rules: set[str] = field(default_factory=set)
    """The rules whose schedule or cooldown rejected the current identity."""

    @property
    def status(self) -> AlertStatus:
        return "known" if self.person else "spoof" if self.liveness == "spoof" else "unknown"


class RuleEngine:
    """Emits at most one alert for each visit and rule name."""

    def __init__(self, compute_group_key: Callable[[str], str], left_delay_s: float) -> None:
        """`left_delay_s` is the time from a visit's last frame to its `left` event."""
        self._compute_group_key, self._left_delay_s = compute_group_key, left_delay_s
        self._rules: Sequence[CompiledRule] = ()
        self._time_zone: tzinfo | None = None
        self._cooldowns = Cooldowns()
        self._visits: dict[str, _VisitState] = {}
        self._start_times: Mapping[str, float] = {}
        self.interrupted_visits = InterruptedVisits()

    def set_rules(
        self,
        rules: Sequence[CompiledRule],
        time_zone: tzinfo | None,
        start_times: Mapping[str, float] | None = None,
    ) -> None:
        """Replace the rules. They apply to an open visit of a known person from its next change.

        `start_times` has, by rule name, the Unix time until which the alerts of open visits are deferred.
        """
        self._rules, self._time_zone, self._start_times = rules, time_zone, start_times or {}
        for visit in self._visits.values():
            if visit.status == "unknown" and visit.unknown_since is not None:
                visit.deadline = visit.unknown_since

    def restore_cooldowns(self, alerts: Iterable[Alert]) -> None:
        """Replace the cooldowns with those that `alerts` started."""
        self._cooldowns = Cooldowns()
        for alert in sorted(alerts, key=attrgetter("time")):
            self._cooldowns.record_alert(alert, parse_timestamp(alert.time))

    def record_undelivered_alert(self, alert: Alert) -> None:
        self._cooldowns.record_undelivered_alert(alert)

    def handle_event(self, event: Event, now: float) -> list[Alert]:
        if isinstance(event, Tracks):
            return self._handle_tracks(event)
        if not isinstance(event, Identified | Left):
            return []
        has_left, event_time = isinstance(event, Left), parse_timestamp(event.time)
        visit = self._visits.pop(event.track, None) or _VisitState(event.track, event.camera)
        if event.status == "unusable":
            return []
        if (visit.person and visit.person.id) != (event.person and event.person.id):
            visit.suppressed_rules.clear()
            visit.unknown_since = None
        visit.person, visit.liveness = event.person, event.liveness
        if event.person:
            visit.alerted_rules |= self.interrupted_visits.pop_rule_names(
                event.camera, event.person.id, event_time
            )
        elif visit.unknown_since is None:
            visit.unknown_since = event_time
        if not has_left:
            self._visits[event.track] = visit
        elif visit.status == "unknown":  # The decision became final only when the visit ended.
            event_time = min(self.compute_emission_time(event), now)
        return self._evaluate_rules(visit, event_time, has_left=has_left)

    def compute_emission_time(self, event: Identified | Left) -> float:
        """Return the Unix time at which a hub without a backlog emits `event`."""
        return parse_timestamp(event.time) + (self._left_delay_s if isinstance(event, Left) else 0)

    def advance_time(self, now: float) -> list[Alert]:
        """Return the alerts of the visits that have reached a rule's `unknown_after` or start time."""
        alerts = []
        for visit in self._visits.values():
            while visit.deadline <= now:
                alerts += self._evaluate_rules(visit, visit.deadline)
        return alerts

    def _handle_tracks(self, event: Tracks) -> list[Alert]:
        """Apply changes of liveness and groups, which cause no `identified` event."""
        alerts = []
        for track in event.tracks:
            visit = self._visits.get(track.track)
            if not (visit and track.status and track.liveness):
                continue
            is_same_identity = (track.person and track.person.id) == (visit.person and visit.person.id)
            if is_same_identity and (track.person, track.liveness) != (visit.person, visit.liveness):
                visit.person, visit.liveness = track.person, track.liveness
                alerts += self._evaluate_rules(visit, parse_timestamp(event.time))
        return alerts

    def _evaluate_rules(
        self, visit: _VisitState, event_time: float, *, has_left: bool = False
    ) -> list[Alert]:
        status, person, matches = visit.status, visit.person, []
        group_keys = set(map(self._compute_group_key, person.groups)) if person else set()
        visit.deadline = math.inf
        for rule in self._rules:
            settings = rule.settings
            if (
                status not in settings.status
                or (settings.cameras and visit.camera not in settings.cameras)
                or rule.name in visit.alerted_rules
                or rule.name in visit.suppressed_rules
                or (person and not rule.matches_person(person.id, group_keys))
            ):
                continue
            deadline = self._start_times.get(rule.name, -math.inf)
            if status == "unknown" and visit.unknown_since is not None:
                deadline = max(deadline, visit.unknown_since + settings.unknown_after)
            if event_time < deadline and not has_left:
                visit.deadline = min(visit.deadline, deadline)
                continue
            is_liveness_accepted = rule.accepts_liveness(status, visit.liveness)
            # A visit has only one alert, so a door's alert waits while the face can still prove to be live.
            can_wait = status == "known" and rule.has_acting_output and not has_left
            if is_liveness_accepted or not (can_wait or settings.liveness == "live"):
                matches.append((rule, is_liveness_accepted and not rule.has_unresolved_exclusion))
        return self._create_alerts(matches, visit, event_time) if matches else []

    def _create_alerts(
        self, matches: Iterable[tuple[CompiledRule, bool]], visit: _VisitState, alert_time: float
    ) -> list[Alert]:
        """Return an alert for each (rule, is_actionable) that its schedule and cooldown do not suppress."""
        time_text, status, alerts = timestamp(alert_time), visit.status, []
        week_minute = compute_week_minute(datetime.fromtimestamp(alert_time, self._time_zone))
        for rule, is_actionable in matches:
            settings = rule.settings
            alert = Alert(
                time=time_text,
                camera=visit.camera,
                rule=rule.name,
                track=visit.track_id,
                status=status,
                person=visit.person,
                liveness=visit.liveness,
                outputs=settings.outputs,
                max_age=settings.max_age,
                actionable=is_actionable,
                picture=settings.picture,
            )
            is_scheduled = not rule.intervals or is_in_schedule(rule.intervals, week_minute)
            if is_scheduled and self._cooldowns.try_start_cooldown(
                alert, alert_time, settings.cooldown, will_act=is_actionable and rule.has_acting_output
            ):
                visit.alerted_rules.add(rule.name)
                alerts.append(alert)
            else:
                visit.suppressed_rules.add(rule.name)
        return alerts
