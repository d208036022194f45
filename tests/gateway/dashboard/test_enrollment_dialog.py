"""Enrollment from photos and from lists, on the People page."""

import itertools

import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.gateway.clients import encode_sample_photo
from tests.gateway.dashboard.actions import (
    INJECTION_NAME,
    activate_with_keyboard,
    click_button,
    drop_paths,
    expect_no_dialog,
    find_person,
    get_top_dialog,
    select_files,
    sign_in,
)

PHOTO_INDICES = itertools.count()


@pytest.fixture(scope="module")
def service_settings():
    return {}


@pytest.fixture
def people_page(page, api):
    """The People page. The people whom the test enrolls are forgotten afterwards."""

    def list_person_ids():
        return {person["id"] for person in api.request_json("people")["people"]}

    initial_ids = list_person_ids()
    yield sign_in(page, api, "People")
    for person_id in list_person_ids() - initial_ids:
        api.request_json(f"people/{person_id}", "DELETE")


def encode_unique_photo(subject):
    """Return a photo with a new digest, because a bulk enrollment refuses a forgotten person's files."""
    return encode_sample_photo(subject) + b"%d" % next(PHOTO_INDICES)


def write_photos(directory, subjects_by_path):
    for relative_path, subject in subjects_by_path.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (directory / relative_path).write_bytes(encode_unique_photo(subject))
    return directory


def list_new_names(api):
    return {person["name"] for person in api.request_json("people")["people"]} - {"Ada", "Ben", "Zoë Ng"}


def submit_enrollment(page, expected_totals):
    get_top_dialog(page).get_by_role("button", name="Enrol", exact=True).click()
    expect(get_top_dialog(page)).to_contain_text(expected_totals)


def test_each_dropped_file_enrolls_one_person(people_page, api, directory):
    write_photos(directory, {"Cy.jpg": 13, "Dee.jpg": 21})
    drop_paths(people_page, directory / "Cy.jpg", directory / "Dee.jpg")
    submit_enrollment(people_page, "2 photos added for 2 people; 0 refused")
    assert list_new_names(api) == {"Cy", "Dee"}


def test_dropped_directory_of_named_files_enrolls_each_person(people_page, api, directory):
    subjects_by_name = {"Edward Lu": 13, "Fay Orr": 21, "Gus Poe": 25, "Hal Ray": 32}
    write_photos(directory / "Staff", {f"{name}.jpg": subject for name, subject in subjects_by_name.items()})
    drop_paths(people_page, directory / "Staff")
    submit_enrollment(people_page, "4 photos added for 4 people; 0 refused")
    assert list_new_names(api) == subjects_by_name.keys()


def test_nested_directories_name_the_person_and_results_give_paths(people_page, api, directory):
    write_photos(directory / "Staff", {"Ida/photos/1.jpg": 13, "Jo/photos/1.jpg": 21})
    (directory / "Staff/Jo/photos/2.jpg").write_text("text")
    click_button(people_page, "Enrol")
    with people_page.expect_file_chooser() as chooser:
        activate_with_keyboard(people_page, people_page.get_by_role("button", name="Choose a folder"))
    chooser.value.set_files(directory / "Staff")
    submit_enrollment(people_page, "2 photos added for 2 people; 1 refused")
    expect(get_top_dialog(people_page)).to_contain_text("Staff/Jo/photos/2.jpg (Jo): Not a photo")
    expect(get_top_dialog(people_page)).to_contain_text("Ida: Added 1 photo.")
    assert list_new_names(api) == {"Ida", "Jo"}


def test_second_person_does_not_inherit_fields(people_page, api):
    click_button(people_page, "Enrol")
    select_files(people_page, {"1.jpg": encode_unique_photo(13)})
    people_page.get_by_text("Groups, consent and expiry").click()
    values = {"Name": "Kim", "Id": "e1", "Groups": "Lab", "Consent": "form 7", "Last day": "2099-01-31"}
    for label, value in values.items():
        people_page.get_by_label(label, exact=True).fill(value)
    submit_enrollment(people_page, "1 photo added for 1 person")
    expect(people_page.get_by_label("Name", exact=True)).to_have_value("")
    select_files(people_page, {"Lee.jpg": encode_unique_photo(21)})
    submit_enrollment(people_page, "2 photos added for 2 people")
    first, second = find_person(api, "Kim"), find_person(api, "Lee")
    assert [first[key] for key in ("id", "groups", "consent", "expires")] == [
        "e1",
        ["Lab"],
        "form 7",
        "2099-01-31",
    ]
    assert [second[key] for key in ("groups", "consent", "expires")] == [[], None, None]


def test_existing_id_with_blank_name_keeps_the_name(people_page, api):
    api.enroll_person("Cy", 13, id="e1")
    click_button(people_page, "Enrol")
    select_files(people_page, {"IMG_0042.jpg": encode_unique_photo(13)})
    people_page.get_by_label("Id", exact=True).fill("e1")
    submit_enrollment(people_page, "Cy: Added 1 photo.")
    assert list_new_names(api) == {"Cy"}


def test_namesake_is_enrolled_with_a_new_id(people_page, api):
    api.enroll_person("Cy", 13, id="e1")
    click_button(people_page, "Enrol")
    select_files(people_page, {"1.jpg": encode_unique_photo(21)})
    people_page.get_by_label("Name", exact=True).fill("Cy")
    expect(get_top_dialog(people_page)).to_contain_text("This name is enrolled (id e1)")
    submit_enrollment(people_page, "1 refused")
    expect(get_top_dialog(people_page)).not_to_contain_text("--")  # A command-line option.
    select_files(people_page, {"1.jpg": encode_unique_photo(21)})
    people_page.get_by_label("Name", exact=True).fill("Cy")
    people_page.get_by_label("Id", exact=True).fill("e2")
    submit_enrollment(people_page, "Cy: Added 1 photo.")
    expect(people_page.locator(".people li", has_text="Cy")).to_contain_text(["id e1", "id e2"])


def test_photo_refused_as_another_person_can_be_added_anyway(people_page, api):
    api.enroll_person("Cy", 13)
    people_page.get_by_role("button", name="Cy").click()
    click_button(people_page, "Add photos")
    select_files(people_page, {"profile.jpg": encode_unique_photo(21), "text.jpg": b"text"})
    submit_enrollment(people_page, "0 photos added for 0 people; 2 refused")
    activate_with_keyboard(people_page, people_page.get_by_role("button", name="anyway"))
    expect(get_top_dialog(people_page)).to_contain_text("1 photo added for 1 person; 1 refused")
    assert find_person(api, "Cy")["photos"] == 4


def test_network_error_keeps_photos_and_fields(people_page, api):
    click_button(people_page, "Enrol")
    select_files(people_page, {"1.jpg": encode_unique_photo(13)})
    people_page.get_by_label("Name", exact=True).fill("Cy")
    people_page.route("**/api/people", lambda route: route.abort(), times=1)
    submit_enrollment(people_page, "The service cannot be reached. The remaining files are still selected.")
    submit_enrollment(people_page, "Cy: Added 1 photo.")


def test_escape_does_not_abandon_bulk_enrollment_and_stop_keeps_the_rest(people_page, api):
    click_button(people_page, "Enrol")
    # The second batch holds only Ned.jpg.
    files = {"Max.jpg": encode_unique_photo(13)} | {f"Text {index}.jpg": b"text" for index in range(49)}
    select_files(people_page, files | {"Ned.jpg": encode_unique_photo(21)})
    held_routes = []
    people_page.route("**/api/imports", lambda route: held_routes.append(route), times=1)
    with people_page.expect_request("**/api/imports"):
        click_button(people_page, "Enrol")
    for _ in range(3):
        people_page.keyboard.press("Escape")
    click_button(people_page, "Close")
    expect(people_page.get_by_role("status")).to_contain_text("Enrolment is in progress")
    click_button(people_page, "Stop")
    held_routes[0].continue_()
    expect(get_top_dialog(people_page)).to_contain_text("1 photo added for 1 person; 49 refused")
    expect(get_top_dialog(people_page)).to_contain_text("1 file to upload")
    assert list_new_names(api) == {"Max"}
    submit_enrollment(people_page, "2 photos added for 2 people; 49 refused")
    people_page.keyboard.press("Escape")
    expect_no_dialog(people_page)


def test_list_sync_shows_the_plan_before_applying(people_page, api, directory):
    write_photos(directory / "photos", {"1.jpg": 13, "2.jpg": 21})
    header, first_row = ["Id", "Name", "Department", "Photo"], ["s1", INJECTION_NAME, "Lab", "photos/1.jpg"]
    rows = [header, first_row, ["s2", "Pia", "Sales", "photos/2.jpg"]]
    (directory / "staff.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    drop_paths(people_page, directory / "staff.csv", directory / "photos")
    click_button(people_page, "Show the plan")
    expect(get_top_dialog(people_page)).to_contain_text("2 joined, 0 updated, 0 returned, 0 left")
    expect(get_top_dialog(people_page)).to_contain_text(f"{INJECTION_NAME} (s1)")
    assert list_new_names(api) == set()

    api.enroll_person("Eve", 25)
    click_button(people_page, "Apply")
    expect(people_page.get_by_role("alert")).to_contain_text("changed")
    assert list_new_names(api) == {"Eve"}
    click_button(people_page, "Show the plan")
    click_button(people_page, "Apply")
    expect_no_dialog(people_page)
    expect(people_page.locator(".people li", has_text="Pia")).to_contain_text("Sales")

    with xlsxwriter.Workbook(directory / "staff.xlsx") as workbook:
        workbook.add_worksheet().write_row(0, 0, header)
    click_button(people_page, "Sync a list")
    select_files(people_page, {"staff.xlsx": (directory / "staff.xlsx").read_bytes()})
    click_button(people_page, "Show the plan")
    expect(get_top_dialog(people_page)).to_contain_text("2 left")
    click_button(people_page, "Apply")
    expect(people_page.get_by_label("apply it anyway")).to_be_focused()
    assert find_person(api, "Pia")["left"] is None
    people_page.keyboard.press("Space")
    click_button(people_page, "Apply")
    people_page.get_by_role("button", name="Pia").filter(has_text="Left").click()
    click_button(people_page, "Reinstate")
    expect(people_page.get_by_role("button", name="Pia")).not_to_contain_text("Left")
