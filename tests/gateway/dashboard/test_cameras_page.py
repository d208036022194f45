"""The Cameras page. The service, the browser and the cameras are in a network namespace of their own."""

import pytest
from playwright.sync_api import expect

from tests.gateway.clients import ApiClient, encode_sample_photo
from tests.gateway.dashboard.actions import (
    NARROW_VIEWPORT,
    activate_with_keyboard,
    click_button,
    click_dialog_button,
    expect_no_dialog,
    focus_with_tab_key,
    navigate_to_page,
    select_files,
    sign_in,
)
from tests.support.cameras import decode_clip, encode_clip
from tests.support.faces import ENROLLED_SUBJECTS
from tests.support.network import VirtualNetwork
from tests.support.onvif_device import PASSWORD, USERNAME, OnvifDevice


@pytest.fixture(scope="module", autouse=True)
def network():
    with VirtualNetwork() as network, network.enter_host(network.add_host()[0]):
        yield network


@pytest.fixture(scope="module")
def service_settings():
    return {"cameras": {"yard": "/dev/video77"}}


def get_card(page, name):
    return page.get_by_role("listitem").filter(has=page.get_by_role("heading", name=name, exact=True))


def test_new_user_gets_from_an_empty_install_to_a_named_visit(page, cli, clip, rtsp_server):
    rtsp_server.start("viewer", "p@ss #1")
    rtsp_server.publish_clip(encode_clip(cli.directory / "clip.ts", decode_clip(clip)))
    del cli.environment["FACESTREAM_CONFIG"]
    service = cli.start_service()
    page.goto(f"{service.url}/#token={cli('token').stdout.strip()}")

    page.get_by_role("link", name="Add a camera").click()
    dialog = page.get_by_role("dialog", name="Add camera")
    dialog.get_by_label("Name", exact=True).fill("Front door")
    dialog.get_by_label("Stream URL", exact=True).fill(rtsp_server.get_url())
    dialog.get_by_label("Username").fill("viewer")
    dialog.get_by_label("Password").fill("p@ss #1")
    dialog.get_by_text("Picture and analysis").click()
    dialog.get_by_label("Reject photos and screens").uncheck()  # The clip consists of photos.
    click_dialog_button(page, "Add camera", "Test")
    expect(dialog.get_by_role("img", name="A frame of Front door")).to_be_visible()
    expect(dialog.get_by_role("status")).to_contain_text("h264")
    click_dialog_button(page, "Add camera", "Save")
    expect_no_dialog(page)
    expect(get_card(page, "Front door")).to_contain_text("Online")

    navigate_to_page(page, "People")
    click_button(page, "Enrol")
    select_files(
        page, {f"{number}.jpg": encode_sample_photo(ENROLLED_SUBJECTS["Ada"], number) for number in (1, 2, 3)}
    )
    page.get_by_role("dialog").get_by_label("Name").fill("Ada")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Added 3 photos")).to_be_visible()
    page.keyboard.press("Escape")
    navigate_to_page(page, "Live")
    expect(page.locator(".feed li").filter(has_text="Ada").first).to_contain_text("Front door")


def test_camera_is_found_added_and_removed_by_keyboard_on_a_narrow_screen(create_page, api, network, cli):
    with network.enter_host(address := network.add_host()[0]):
        device = cli.enter_context(OnvifDevice(address))
        device.answer_probes()
    page = sign_in(create_page(viewport=NARROW_VIEWPORT), api, "Cameras")
    activate_with_keyboard(page, page.get_by_role("button", name="Find cameras"))
    finder = page.get_by_role("dialog", name="Find cameras")
    expect(finder).to_be_visible()
    assert device.probe_count == 0
    activate_with_keyboard(page, finder.get_by_role("button", name="Search the network"))
    focus_with_tab_key(page, finder.get_by_role("radio", name=f"Front door {device.address} · <b>X1"))
    page.keyboard.press("Space")
    for label, text in (("Username", USERNAME), ("Password", PASSWORD)):
        focus_with_tab_key(page, finder.get_by_label(label))
        page.keyboard.type(text)
    page.keyboard.press("Enter")

    editor = page.get_by_role("dialog", name="Add camera")
    expect(editor.get_by_label("Substream URL")).to_have_value(f"rtsp://{address}/sub")
    activate_with_keyboard(page, editor.get_by_role("button", name="Save"))
    expect_no_dialog(page)
    card = get_card(page, "Front door")
    expect(card).to_contain_text(f"rtsp://{address}/main")
    expect(card).to_contain_text("Connection refused")
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW_VIEWPORT["width"]
    activate_with_keyboard(page, card.get_by_role("button", name="Remove"))
    activate_with_keyboard(page, page.get_by_role("button", name="Remove camera"))
    expect(card).to_have_count(0)


def test_edit_keeps_secrets_and_regions_and_reaches_other_screens(create_page, api, module_cli, service):
    values = {"source": "rtsp://a:hunter2@127.0.0.1:9/live?key=hunter2", "watch": [[0, 0, 0.5, 1]]}
    api.request_json("camera-settings/gate", "PUT", json=values)
    page, other_page = (sign_in(create_page(), api, "Cameras") for _ in range(2))
    for each_page in (page, other_page):
        each_page.get_by_role("button", name="Edit gate").click()
    source_input = page.get_by_label("Stream URL", exact=True)
    expect(source_input).to_have_value("rtsp://127.0.0.1:9/live?…")
    source_input.fill("rtsp://127.0.0.2:9/live")
    click_dialog_button(page, "Edit gate", "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("enter it again")
    source_input.fill("rtsp://127.0.0.1:9/live?…")
    page.get_by_text("Picture and analysis").click()
    page.get_by_label("Rotation").select_option("180")
    click_dialog_button(page, "Edit gate", "Save")
    expect_no_dialog(page)

    click_dialog_button(other_page, "Edit gate", "Save")
    expect(other_page.get_by_role("dialog").get_by_role("alert")).to_contain_text("was changed or removed")
    other_page.keyboard.press("Escape")
    for text in ("180°", "1 watched", "Stored"):
        expect(get_card(other_page, "gate")).to_contain_text(text)
    expect(get_card(page, "yard").get_by_role("button")).to_have_text(["Test", "Regions", "Quality"])

    with ApiClient(module_cli, service, "viewer") as viewer:
        viewer_page = sign_in(create_page(), viewer, "Cameras")
    expect(get_card(viewer_page, "gate").get_by_role("button")).to_have_text(["Regions", "Quality"])
    expect(viewer_page.get_by_role("main")).not_to_contain_text("127.0.0.1")
    api.request_json("camera-settings/gate", "DELETE")
    expect(get_card(viewer_page, "gate")).to_have_count(0)
