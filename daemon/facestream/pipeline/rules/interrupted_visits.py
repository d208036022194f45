"""The alerts that a person's new visit inherits from one that a restart or a camera outage interrupted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from facestream.events import Alert


@dataclass(frozen=True)
class InterruptionParameters:
    max_resume_delay_s: float = 15.0
    """Time from the camera's `online` event to the name. It covers a keyframe interval and liveness."""
    max_alert_age_s: float = 3600.0
    """An older alert is not inherited. The time of a crash is unknown, so this bounds the outage instead."""


DEFAULT_INTERRUPTION_PARAMETERS = InterruptionParameters()


class InterruptedVisits:
    """Only known people are linked across an interruption. A stranger's new visit inherits nothing."""

    def __init__(self, parameters: InterruptionParameters = DEFAULT_INTERRUPTION_PARAMETERS) -> None:
        self._parameters = parameters
        self._deadlines_by_camera: dict[str, float] = {}
        self._rule_names_by_camera: dict[str, dict[str, set[str]]] = {}
        """The names of the rules that have alerted, by camera and then by person id."""

    def set_alerts(self, camera: str, alerts: Iterable[Alert], online_time: float) -> None:
        """Replace the `alerts` of the visits that were in view when `camera` was interrupted."""
        rule_names_by_person = defaultdict(set)
        for alert in alerts:
            if alert.person:
                rule_names_by_person[alert.person.id].add(alert.rule)
        self._rule_names_by_camera[camera] = rule_names_by_person
        self._deadlines_by_camera[camera] = online_time + self._parameters.max_resume_delay_s

    def pop_rule_names(self, camera: str, person_id: str, event_time: float) -> set[str]:
        """Return the rules that must not alert again for a visit that is identified at `event_time`."""
        rule_names = self._rule_names_by_camera.get(camera, {}).pop(person_id, set())
        return rule_names if rule_names and event_time <= self._deadlines_by_camera[camera] else set()
