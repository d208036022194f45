"""Editing, merging, importing and syncing people through the API of a running service."""

import json

import pytest

from tests.gateway.clients import encode_sample_photo, read_state_bytes
from tests.support.faces import IMPOSTOR_SUBJECT
from tests.support.system import wait_until


@pytest.fixture(scope="module")
def service_settings():
    return {}


def build_files(samples_by_path):
    return [("photos", (path, encode_sample_photo(*sample))) for path, sample in samples_by_path.items()]


def test_fields_are_edited_and_cleared_independently(api):
    path = "people/" + api.enroll_person("Éloïse Łuk", 8, consent="form", groups=["Lab"])["person"]["id"]
    person = api.request_json(path, "PATCH", json={"groups": ["LAB", "Night, late"], "expires": "2001-01-01"})
    assert (person["groups"], person["consent"], person["expired"]) == (["Lab", "Night, late"], "form", True)
    person = api.request_json(path, "PATCH", json={"expires": None, "consent": "withdrawn"})
    assert (person["expires"], person["consent_declined"], len(person["groups"])) == (None, True, 2)
    for parameters in ({"search": "eloise luk"}, {"group": "lab"}, {"name": "ÉLOÏSE łuk"}):
        assert [item["id"] for item in api.request_json("people", params=parameters)["people"]] == [
            person["id"]
        ]
    assert {"name": "Lab", "people": 1} in api.request_json("groups")
    assert api.patch(path, json={"name": "Other", "expires": "01/02/2099"}).status_code == 422
    assert api.request_json(path) == person
    assert len(api.request_json(path, "PATCH", json={"name": "ada"})["namesakes"]) == 1
    api.request_json(path, "DELETE")


def test_stale_edits_are_refused(api):
    api.enroll_person("Cy", 9, id="stale")
    revision = api.request_json("people/stale")["revision"]
    person = api.request_json("people/stale", "PATCH", json={"name": "Cyd", "revision": revision})
    assert api.request_json("people")["revision"] == person["revision"] > revision
    assert api.patch("people/stale", json={"name": "Cy", "revision": revision}).status_code == 409
    assert api.delete("people/stale", params={"revision": revision}).status_code == 409
    assert api.enroll_person(" ", 9, (4,), id="stale", revision=person["revision"])["person"]["name"] == "Cyd"

    fields = {"id": "stale", "revision": api.request_json("people/stale")["revision"]}
    api.request_json("people/stale", "DELETE")
    for name in ("", "Cyd"):
        response = api.post("people", data=fields | {"name": name}, files=build_files({"a.jpg": (9, 5)}))
        assert (response.status_code, "was forgotten" in response.text) == (409, True)
    assert api.get("people/stale").status_code == 404


def test_merge_is_previewed_and_its_result_can_be_chosen(api):
    api.enroll_person("Di", 10, (1, 2), id="di", groups=["Staff"])
    api.enroll_person("D.", 10, (3,), id="d", groups=["Guests"])
    api.request_json("people/d", "PATCH", json={"expires": "2001-01-01"})
    merge, people = {"person": "d", "into": "di"}, api.request_json("people")
    preview = api.request_json("merges", "POST", json=merge | {"preview": True})
    assert (preview["expires"], preview["groups"], preview["photos"]) == (
        "2001-01-01",
        ["Guests", "Staff"],
        3,
    )
    assert api.post("merges", json=merge | {"into_revision": 0}).status_code == 409
    assert api.request_json("people") == people
    result = {"expires": "2099-01-01", "groups": ["Staff"]}
    merged = api.request_json(
        "merges", "POST", json=merge | {"result": result, "into_revision": preview["revision"]}
    )
    assert result.items() <= merged.items()


def test_mismatched_photo_is_forced_and_then_removed_from_disk(api, module_cli):
    (ada,) = api.request_json("people", params={"name": "Ada"})["people"]
    (refusal,) = api.enroll_person("Ada", IMPOSTOR_SUBJECT, (9,))["refused"]
    assert refusal["can_force"]
    assert ("`force`" in refusal["reason"], "--" in refusal["reason"]) == (True, False)
    assert api.enroll_person("Ada", IMPOSTOR_SUBJECT, (9,), force=True)["added"] == 1
    portrait_id = max(api.request_json(f"people/{ada['id']}")["portraits"])
    jpeg_part = api.get(f"portraits/{portrait_id}").content[800:850]
    assert jpeg_part in read_state_bytes(module_cli)
    assert api.request_json(f"portraits/{portrait_id}", "DELETE")["portraits"] == ada["portraits"]
    assert jpeg_part not in read_state_bytes(module_cli)
    status_codes = [api.delete(f"portraits/{key}").status_code for key in (portrait_id, *ada["portraits"])]
    assert status_codes == [404, 200, 200, 422]


def test_uploaded_directories_are_grouped_by_path_across_batches(api):
    samples_by_path = {
        "flat/Edward Lu.jpg": (12, 1),
        "flat/Fay Oh.jpg": (13, 1),
        "flat/Gil Ra.jpg": (15, 1),
        "Hal/photos/x.jpg": (16, 1),
        "staff/Ivy/photos/x.jpg": (17, 1),
        "staff/Jo/1.jpg": (18, 1),
    }
    files = [*build_files(samples_by_path), ("photos", ("staff/Jo/2.jpg", b"text"))]
    fields = {"paths": json.dumps([path for _, (path, _) in files])}
    responses = [
        api.request_json("imports", "POST", data=fields, files=batch) for batch in (files[:2], files[2:])
    ]
    results = {
        file["path"]: file["refused"] or file["person"]["name"]
        for item in responses
        for file in item["files"]
    }
    expected_names = ["Edward Lu", "Fay Oh", "Gil Ra", "Hal", "Ivy", "Jo", "not a photo, or damaged"]
    assert results == dict(zip(json.loads(fields["paths"]), expected_names, strict=True))
    assert responses[1]["totals"] == {"files": 5, "people": 4, "added": 4, "refused": 1}


def test_uploaded_list_reads_no_local_file(api, module_cli):
    (photo_path := module_cli.directory / "local.jpg").write_bytes(encode_sample_photo(19))
    content = f"id,name,photo\nl1,Local,{photo_path}\nl2,Parent,{'../' * 9}{photo_path}"
    plan = api.request_json("syncs", "POST", files=[("list", ("local.csv", content))])
    assert (plan["changes"], [item["reason"] for item in plan["refused"]]) == (
        [],
        ["the file was not uploaded"] * 2,
    )


def test_sync_is_planned_then_applied_and_the_service_drops_the_leaver(api, service):
    def post_list(rows, photos=(), **fields):
        content = "\n".join(["id,name,photo,department", *rows])
        return api.post("syncs", data=fields, files=[("list", (f"hr {len(rows)}.csv", content)), *photos])

    def wait_for_matched_count():
        people = api.request_json("people")["people"]
        count = sum(not (person["left"] or person["expired"]) for person in people)
        wait_until(
            lambda: f"_people {count}.0" in service.fetch_path("/metrics")[1], f"{count} people in the hub"
        )

    rows = [f"00{subject},Person {subject},photos\\{subject}.JPG,HR" for subject in (21, 22, 23)]
    photos = build_files({"export/photos/21.jpg": (21, 1), "photos/22.jpg": (22, 1), "23.jpg": (23, 1)})
    plan = post_list(rows, photos).json()
    assert [(change["kind"], change["id"]) for change in plan["changes"]] == [
        ("joined", row[:4]) for row in rows
    ]
    assert api.get("people/0021").status_code == 404
    assert post_list(rows, photos, apply=True, revision=plan["revision"] - 1).status_code == 409
    assert post_list(rows, photos, apply=True, revision=plan["revision"]).json() == plan | {"applied": True}
    wait_for_matched_count()

    blocked_reason = post_list(rows[:1]).json()["blocked"]
    assert ("2 of the 3 people" in blocked_reason, "--" in blocked_reason) == (True, False)
    assert post_list(rows[:1], apply=True).status_code == 422
    result = post_list(rows[:2], apply=True).json()
    assert ([change["kind"] for change in result["changes"]], result["refused"]) == (["left"], [])
    wait_for_matched_count()
    assert api.request_json("lists") == [{"name": "hr", "people": 2}]
    person = api.request_json("people/0023", "PATCH", json={"reinstate": True})
    assert (person["left"], person["lists"]) == (None, [])
