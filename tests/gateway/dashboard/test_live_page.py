"""The Live page, with a visit that stays in view, a held-up print, and a camera that closes its stream."""

import re

import pytest
from playwright.sync_api import expect

from facestream.media.demo_data import FRAME_RATE, FRAME_SIZE_WH, compose_frame, write_clip
from tests.gateway.clients import ApiClient
from tests.gateway.dashboard.actions import click_button, get_top_dialog, navigate_to_page, sign_in
from tests.support.faces import ENROLLED_SUBJECTS, load_face_image
from tests.support.presentations import hold_up_print, load_live_frames


@pytest.fixture(scope="module")
def service_settings(module_cli):
    width, height = FRAME_SIZE_WH
    frame = compose_frame([(load_face_image(ENROLLED_SUBJECTS["Ada"]), width / 2, height / 2)])
    still_path = write_clip(module_cli.directory / "still.mp4", [frame] * 60 * FRAME_RATE)
    (live_frame,) = load_live_frames(1)
    print_frames = [hold_up_print(live_frame, abs(index - 30)) for index in range(60)]
    print_path = write_clip(module_cli.directory / "print.mp4", print_frames)
    cameras = {
        "desk": {"source": str(still_path), "loop": True},
        "gate": {"source": str(print_path), "loop": True, "liveness": True},
    }
    return {"cameras": cameras}


def test_correction_is_shown_while_the_visit_is_in_view(page, api):
    sign_in(page, api).locator(".feed button", has_text="Ada").first.click()
    expect(get_top_dialog(page)).to_contain_text("Still in view")
    click_button(page, "Not this person")
    click_button(page, "Mark as wrong")
    min_score_pattern = re.compile(r"similarity of (\d\.\d\d)")
    expect(page.get_by_role("status")).to_have_text(min_score_pattern)
    min_score_text = min_score_pattern.search(page.locator("#toast").text_content())[1]
    api.wait_for_event(camera="desk", type="identified", status="unknown")
    page.locator(".feed button", has_text="Not Ada").click()
    expect(get_top_dialog(page)).to_contain_text("This name was marked as wrong")
    expect(get_top_dialog(page)).to_contain_text("Still in view")
    expect(get_top_dialog(page).get_by_role("button", name="Not this person")).to_have_count(0)
    page.goto(f"{api.url}/#/history?show=everything&camera=desk")
    page.locator("tbody tr").first.click()
    expect(get_top_dialog(page).locator(".meter")).to_contain_text(f"threshold {min_score_text}")


def test_spoof_is_marked_on_the_video_and_cannot_be_enrolled(page, api):
    sign_in(page, api)
    expect(page.locator(".camera", has_text="gate").locator(".box.spoof")).to_have_text("Photo or screen")
    page.locator(".feed button", has_text="Photo or screen").first.click()
    expect(get_top_dialog(page).locator(".badge")).to_have_text("Spoof")
    expect(get_top_dialog(page).get_by_role("button", name="Enrol this face")).to_have_count(0)


def test_closed_stream_has_a_readable_reason(page, cli, rtsp_server, clip):
    publisher = rtsp_server.publish_clip(clip, paused=True)
    cli.write_config(cameras={"yard": {"source": rtsp_server.get_url()}})
    with ApiClient(cli, cli.start_service()) as api:
        tile = sign_in(page, api).locator(".camera")
    expect(tile.locator(".badge")).to_have_text("Live")
    publisher.kill()
    expect(tile.locator(".badge")).to_have_text("Offline")
    # A reconnection attempt soon replaces the reason on the tile, but the history keeps it.
    navigate_to_page(page, "History")
    page.get_by_role("combobox", name="Show").select_option("Camera changes")
    expect(page.locator("tbody tr", has_text="Offline").last).to_contain_text("the camera closed the stream")
