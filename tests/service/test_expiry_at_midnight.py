"""The end of a person's last day on the running service, whose clock libfaketime shifts."""

import time
from datetime import UTC, datetime

from tests.support.fake_clock import FakeClock


def test_person_is_not_named_after_midnight_in_the_time_zone_of_the_site(enrolled_cli, looping_camera):
    # The machine's date is 2031-03-10 throughout, so only the site's midnight can end the last day.
    midnight_s = datetime(2031, 3, 10, 15, tzinfo=UTC).timestamp()
    enrolled_cli.environment["TZ"] = "UTC"
    enrolled_cli.write_config(cameras={"door": looping_camera}, time_zone="Asia/Tokyo")
    enrolled_cli("people", "edit", "Ada", "--expires", "2031-03-10")
    clock = FakeClock(enrolled_cli)
    clock.set_offset(midnight_s - 3600 - time.time())
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    collector.wait_for_events("identified", name="Ada")
    collector.wait_for_events("stats", people=3)

    clock.set_offset(midnight_s - 3 - time.time())  # The clock then runs through midnight.
    collector.wait_for_events("stats", start_index=collector.get_next_index(), people=2)

    # The clip loops, so Ada passes the camera between two visits of Ben.
    start_index = collector.get_next_index()
    collector.wait_for_events("left", 2, start_index=start_index, name="Ben")
    assert collector.filter_events("identified", start_index=start_index, name="Ada") == []
    assert "forgot Ada" in enrolled_cli("people", "forget", "--expired", "--yes").stdout
    assert service.send_interrupt() == 0
