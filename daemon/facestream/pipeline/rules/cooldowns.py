"""The time of the latest alert for each rule and subject."""

from facestream.events import Alert, timestamp

type _Key = tuple[str, str, str]


class Cooldowns:
    """The subject is the person, on any camera. For strangers and spoofs it is the camera and the status."""

    def __init__(self) -> None:
        self._alert_times: dict[_Key, float] = {}
        self._actionable_alert_times: dict[_Key, float] = {}

    def record_alert(self, alert: Alert, alert_time: float) -> None:
        key = _get_key(alert)
        self._alert_times[key] = alert_time
        if alert.actionable:
            self._actionable_alert_times[key] = alert_time

    def record_undelivered_alert(self, alert: Alert) -> None:
        """Stop `alert`, on which no output acted, from delaying an alert on which one can."""
        alert_time = self._actionable_alert_times.get(key := _get_key(alert))
        if alert_time is not None and timestamp(alert_time) == alert.time:
            del self._actionable_alert_times[key]

    def try_start_cooldown(
        self, alert: Alert, alert_time: float, cooldown_s: float, *, will_act: bool
    ) -> bool:
        """Record `alert`, or return False if an earlier one is within `cooldown_s` of it.

        If an output `will_act` on `alert`, an earlier alert on which none could act does not count.
        """
        if not cooldown_s:
            return True
        alert_times = self._actionable_alert_times if will_act else self._alert_times
        previous_time = alert_times.get(_get_key(alert))
        # The absolute value limits the effect of an alert from before a backward clock step.
        if previous_time is not None and abs(alert_time - previous_time) < cooldown_s:
            return False
        self.record_alert(alert, alert_time)
        return True


def _get_key(alert: Alert) -> _Key:
    return alert.rule, alert.status, alert.person.id if alert.person else alert.camera
