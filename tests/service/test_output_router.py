"""The events that the hub passes from a `VisitManager` to the rule engine and to subscribers."""

from unittest.mock import Mock

import pytest

from facestream.application.rule_compiler import create_rule_engine
from facestream.events import timestamp
from facestream.service.hub.output_router import OutputRouter
from tests.pipeline.harness import FRAME_INTERVAL_S, PipelineHarness, observe_face
from tests.pipeline.test_liveness import LIVE_LOGIT, observe_live
from tests.support.rules import compile_rules


def route_outbox(harness, absent_directory):
    """Return the published events and the alerts of a relay rule, for the outbox of `harness`."""
    engine = create_rule_engine()
    engine.set_rules(compile_rules(absent_directory, door={"outputs": "relay"}), None)
    cameras, publisher, alerter = Mock(pending_tracks_events=[], pending_previews=[]), Mock(), Mock()
    cameras.drain_output.return_value = [(None, item) for item in harness.outbox_items]
    alerter.create_alerts = lambda events: [
        alert for event in events for alert in engine.handle_event(event, 0)
    ]
    OutputRouter(cameras, publisher, Mock(), alerter, Mock(), Mock()).flush_output()
    timed_events, alerts, _snapshot_writes = publisher.publish_events.call_args.args
    return [event for event, _ in timed_events], alerts


@pytest.mark.parametrize(
    ("last_sample_options", "expected_alert_count"),
    [({"logit": LIVE_LOGIT}, 1), ({"logit": LIVE_LOGIT, "width_px": 30}, 0), ({"logit": -LIVE_LOGIT}, 0)],
    ids=["live", "too small", "print"],
)
def test_relay_alert_does_not_wait_for_left_if_the_live_result_follows_the_last_frame(
    tmp_path, last_sample_options, expected_alert_count
):
    harness = PipelineHarness(checks_liveness=True)
    harness.send_frames(observe_live(width_px=30))
    harness.send_frames(observe_face(1, "ada", has_sample=False), frame_count=6)
    harness.send_frames(observe_face(1, "ada", **last_sample_options), process_jobs=False)
    last_frame_time = timestamp(harness.frame_index * FRAME_INTERVAL_S)
    harness.send_frames(process_jobs=False)
    harness.send_frames()

    events, alerts = route_outbox(harness, tmp_path / "absent")
    assert [event.type for event in events] == ["appeared", "identified"]
    assert events[-1].liveness == "uncertain"
    expected_alerts = [("live", True, last_frame_time)] * expected_alert_count
    assert [(alert.liveness, alert.actionable, alert.time) for alert in alerts] == expected_alerts
