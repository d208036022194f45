"""The region editor: opened directly with given settings, and on the Cameras page."""

import base64
import time

import cv2
import numpy as np
import pytest
import yaml
from playwright.sync_api import expect

from facestream.settings.cameras import Camera
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    NARROW_VIEWPORT,
    activate_with_keyboard,
    focus_with_tab_key,
    navigate_to_page,
    sign_in,
)
from tests.support.cameras import decode_clip, encode_clip
from tests.support.system import wait_until

STILL_JPEG = cv2.imencode(".jpg", np.full((300, 400, 3), 120, np.uint8))[1].tobytes()
EMPTY_SETTINGS = {"watch": [], "ignore": [], "line": None, "presence": None}
EXISTING_SETTINGS = {
    "watch": [[0.12345, 0.2, 0.6, 0.8]],
    "ignore": [[[0.7, 0.1], [0.9, 0.1], [0.9, 0.4]]],
    "line": {"start": [0.8, 0.9], "end": [0.2, 0.9], "inward": "down", "anchor": "feet"},
    "presence": "line",
}
OPEN_SCRIPT = """async ({ still, failureCount, ...options }) => {
  const { openRegionEditor } = await import("./js/components/region_editor.js");
  async function loadStill() {
    if (failureCount-- > 0) throw new Error("the camera is offline");
    return new Blob([Uint8Array.from(atob(still), (character) => character.charCodeAt())]);
  }
  async function save(settings) {
    if (window.saveError) throw new Error(window.saveError);
    window.savedSettings = settings;
  }
  openRegionEditor({ ...options, loadStill, save });
}"""


@pytest.fixture(scope="module")
def service_settings():
    reset = time.strftime("%H:%M", time.gmtime(time.time() - 3600))
    return {"time_zone": "UTC", "presence": {"reset": reset}}


def open_editor(page, api, settings, *, is_read_only=False, failure_count=0):
    options = {"name": INJECTION_NAME, "settings": settings, "isReadOnly": is_read_only}
    still = base64.b64encode(STILL_JPEG).decode()
    sign_in(page, api).evaluate(OPEN_SCRIPT, options | {"still": still, "failureCount": failure_count})
    return Editor(page, INJECTION_NAME, has_still=not failure_count)


class Editor:
    def __init__(self, page, camera_name, *, has_still=True):
        self.page, self.dialog = page, page.get_by_role("dialog", name=f"Regions of {camera_name}")
        self.still = self.dialog.get_by_role("img", name="A still from the camera")
        if has_still:
            expect(self.still).to_be_visible()
            expect(self.dialog).not_to_contain_text("Loading")
        self.dialog.evaluate("dialog => dialog.getAnimations().forEach((animation) => animation.finish())")

    def get_button(self, name):
        return self.dialog.get_by_role("button", name=name, exact=True)

    def convert_to_page(self, x, y):
        self.still.scroll_into_view_if_needed()
        box = self.still.bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def click_points(self, *points):
        for point in points:
            self.page.mouse.click(*self.convert_to_page(*point))

    def drag_with_mouse(self, start, end):
        self.page.mouse.move(*self.convert_to_page(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.convert_to_page(*end), steps=3)
        self.page.mouse.up()

    def drag_with_touch(self, start, end):
        devtools = self.page.context.new_cdp_session(self.page)
        positions = [self.convert_to_page(*point) for point in (start, end)]
        for event_type, (x, y) in zip(("touchStart", "touchMove"), positions, strict=True):
            devtools.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": x, "y": y}]})
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def save_settings(self):
        activate_with_keyboard(self.page, self.get_button("Save"))
        expect(self.dialog).to_be_hidden()
        settings = self.page.evaluate("savedSettings")
        Camera(source="door.mp4", **settings)
        return settings


def assert_points_equal(points, expected_points):
    np.testing.assert_allclose(points, expected_points, atol=0.01)


def test_shapes_are_drawn_and_adjusted_with_a_mouse(page, api):
    editor = open_editor(page, api, {})
    editor.get_button("Add watch region").click()
    editor.click_points((0.1, 0.1), (0.7, 0.1), (0.7, 0.7), (0.1, 0.7), (0.1, 0.1))
    editor.drag_with_mouse((0.4, 0.4), (0.5, 0.4))
    editor.drag_with_mouse((0.8, 0.7), (1.05, 0.9))
    editor.drag_with_mouse((0.2, 0.4), (0.5, 0.3))
    editor.get_button("Add line").click()
    editor.click_points((0.5, 0.2), (0.55, 0.9))
    editor.get_button("Swap in and out").click()
    editor.dialog.get_by_label("What crosses the line").select_option("feet")
    editor.dialog.get_by_label("Who is here now").select_option("line")
    settings = editor.save_settings()
    assert_points_equal(settings["watch"], [[(0.2, 0.1), (0.8, 0.1), (1, 0.9), (0.2, 0.7), (0.5, 0.3)]])
    line = settings["line"]
    assert_points_equal([line["start"], line["end"]], [(0.5, 0.2), (0.55, 0.9)])
    assert (line["inward"], line["anchor"], settings["presence"]) == ("right", "feet", "line")


def test_shapes_are_drawn_and_adjusted_by_touch_in_a_narrow_window(create_page, api):
    page = create_page(viewport=NARROW_VIEWPORT, has_touch=True, is_mobile=True)
    editor = open_editor(page, api, {})
    editor.get_button("Add ignore region").tap()
    for point_count, point in enumerate([(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)], 1):
        page.touchscreen.tap(*editor.convert_to_page(*point))
        expect(editor.get_button("Finish drawing")).to_have_count(point_count)
    editor.get_button("Finish").tap()
    editor.get_button("Ignore region 1, point 3").tap()
    editor.get_button("Delete point").tap()
    expect(editor.get_button("Ignore region 1, point 4")).to_have_count(0)
    editor.drag_with_touch((0.9, 0.1), (0.7, 0.3))
    editor.drag_with_touch((0.1, 0.5), (0.3, 0.5))
    expect(editor.get_button("Ignore region 1, point 4")).to_be_visible()
    assert editor.dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    assert_points_equal(editor.save_settings()["ignore"], [[(0.1, 0.1), (0.7, 0.3), (0.1, 0.9), (0.3, 0.5)]])


def test_shapes_are_drawn_and_adjusted_by_keyboard_alone(page, api):
    editor = open_editor(page, api, {})
    activate_with_keyboard(page, editor.get_button("Add ignore region"))
    editor.press_keys("Enter", "Escape")
    expect(editor.get_button("Add watch region")).to_be_focused()
    editor.press_keys("Enter", "Enter", "Shift+ArrowRight", "Enter", "Shift+ArrowDown", "Enter")
    activate_with_keyboard(page, editor.get_button("Finish"))
    expect(editor.get_button("Watch region 1, point 1")).to_be_focused()
    editor.press_keys("ArrowLeft", "Tab", "Enter", "ArrowUp", "Tab", "Tab", "Delete")
    focus_with_tab_key(page, editor.get_button("Move watch region 1"))
    editor.press_keys("Shift+ArrowUp")
    activate_with_keyboard(page, editor.get_button("Add line"))
    editor.press_keys("Enter", "Shift+ArrowLeft", "Enter")
    assert editor.save_settings() == EMPTY_SETTINGS | {
        "watch": [[[0.49, 0.4], [0.545, 0.39], [0.6, 0.5]]],
        "line": {"start": [0.6, 0.6], "end": [0.5, 0.6], "inward": "down", "anchor": "face"},
    }


def test_untouched_shapes_are_saved_unchanged_even_without_a_still(page, api):
    editor = open_editor(page, api, EXISTING_SETTINGS, failure_count=1)
    expect(editor.dialog).to_contain_text("The camera is offline")
    editor.get_button("Watch region 1").click()
    editor.get_button("Try again").click()
    expect(editor.still).to_be_visible()
    assert editor.save_settings() == EXISTING_SETTINGS


def test_invalid_or_rejected_changes_stay_in_the_editor(page, api):
    editor = open_editor(page, api, EXISTING_SETTINGS)
    editor.get_button("Watch region 1").click()
    editor.drag_with_mouse((0.6, 0.2), (0.3, 0.95))
    expect(editor.dialog).to_contain_text("Watch region 1 crosses itself")
    editor.press_keys("Escape")
    expect(page.locator("#toast")).to_have_text("Select Save or Cancel.")
    editor.get_button("Delete region").click()
    editor.get_button("Line").click()
    editor.get_button("Delete line").click()
    editor.get_button("Save").click()
    expect(editor.dialog.get_by_role("alert").last).to_contain_text("Add a line")
    editor.dialog.get_by_label("Who is here now").select_option("exit")
    page.evaluate("saveError = 'the camera was changed elsewhere'")
    editor.get_button("Save").click()
    expect(editor.dialog).to_contain_text("The camera was changed elsewhere")
    page.evaluate("saveError = null")
    assert editor.save_settings() == EXISTING_SETTINGS | {"watch": [], "line": None, "presence": "exit"}


def test_read_only_editor_gives_yaml_for_the_settings_and_for_an_edited_copy(create_page, api):
    page = create_page(permissions=["clipboard-read", "clipboard-write"])
    editor = open_editor(page, api, EXISTING_SETTINGS, is_read_only=True)
    yaml_area = editor.dialog.get_by_label("YAML")
    assert yaml.safe_load(yaml_area.input_value()) == EXISTING_SETTINGS
    editor.click_points((0.3, 0.5))
    expect(editor.dialog.locator(".handle")).to_have_count(0)
    expect(editor.get_button("Save")).to_have_count(0)
    editor.get_button("Edit a copy").click()
    editor.click_points((0.3, 0.5))
    editor.get_button("Delete region").click()
    editor.get_button("Copy YAML").click()
    expect(page.locator("#toast")).to_have_text("Copied.")
    document = "cameras:\n  door:\n    source: door.mp4\n" + page.evaluate("navigator.clipboard.readText()")
    camera = Camera(**yaml.safe_load(document)["cameras"]["door"])
    assert camera == Camera(source="door.mp4", **EXISTING_SETTINGS | {"watch": []})


def test_line_drawn_on_the_cameras_page_marks_entries_without_a_restart(
    page, api, clip, rtsp_server, directory
):
    rtsp_server.publish_clip(encode_clip(directory / "clip.ts", decode_clip(clip)))
    api.request_json("camera-settings/door", "PUT", json={"source": rtsp_server.get_url(), "liveness": False})
    sign_in(page, api, "Cameras").get_by_role("button", name="Regions door").click()
    editor = Editor(page, "door")
    editor.get_button("Add line").click()
    editor.click_points((0.5, 0.05), (0.45, 0.95))  # The default inner side is the lower one: the right.
    editor.dialog.get_by_label("Who is here now").select_option("line")
    editor.get_button("Save").click()
    expect(editor.dialog).to_be_hidden()
    wait_until(lambda: any(row["status"] == "in" for row in api.request_json("reports/presence")["rows"]))
    navigate_to_page(page, "Reports")
    expect(page.get_by_text("Entered", exact=True).first).to_be_visible()
    api.request_json("camera-settings/door", "DELETE")
