"""The HTTP API of one service, whose camera loops a clip of Ada, an impostor and Ben."""

import base64
import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import jsonschema
import PIL.Image

from facestream.media.demo_data import compose_frame
from facestream.media.image import encode_jpeg
from tests.gateway.clients import ApiClient, encode_sample_photo, read_state_bytes
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, load_face_image
from tests.support.system import PROJECT_ROOT, wait_until


def find_person(api, name):
    (person,) = api.request_json("people", params={"search": name})["people"]
    return person


def get_last_seq(api):
    return api.wait_for_event()["seq"]


def fetch_jpeg(api, path):
    """Return the body of `path`, after asserting that it is a JPEG image."""
    content = api.get(path).raise_for_status().content
    assert PIL.Image.open(io.BytesIO(content)).format == "JPEG"
    return content


def encode_empty_frame():
    return encode_jpeg(compose_frame([]), 95)


def test_identify_returns_the_same_boxes_and_scores_as_the_cli(api, module_cli):
    x_by_subject = {ENROLLED_SUBJECTS["Ada"]: 120, IMPOSTOR_SUBJECT: 320, ENROLLED_SUBJECTS["Ben"]: 520}
    frame = compose_frame([(load_face_image(subject), x, 180) for subject, x in x_by_subject.items()])
    photo_path = module_cli.directory / "group.jpg"
    photo_path.write_bytes(encode_jpeg(frame, 95))
    api_events = api.request_json("identify", "POST", files={"photo": photo_path.read_bytes()})
    assert [event["person"] and event["person"]["name"] for event in api_events] == ["Ada", None, "Ben"]
    cli_events = [event for event in module_cli.identify_files(photo_path) if event["type"] == "left"]
    assert [(event["box"], event["score"]) for event in api_events] == [
        (event["box"], event["score"]) for event in cli_events
    ]
    assert api.request_json("identify", "POST", files={"photo": encode_empty_frame()}) == []


def test_enrollment_reports_a_reason_for_each_rejected_file(api, clip):
    contents_by_filename = {
        "a.jpg": encode_sample_photo(13, 1),
        "b.jpg": encode_sample_photo(13, 2),
        "ben.jpg": encode_sample_photo(ENROLLED_SUBJECTS["Ben"]),
        "background.jpg": encode_empty_frame(),
        "empty.jpg": b"",
        "../clip.mp4": clip.read_bytes(),
    }
    files = [("photos", file) for file in contents_by_filename.items()]
    fields = {"name": " Cy  Young ", "id": "hr/7?#", "consent": "signed", "expires": "2999-01-31"}
    result = api.request_json("people", "POST", data=fields, files=files)
    assert (result["person"]["name"], result["added"]) == ("Cy Young", 2)
    reasons = {rejection["source"]: rejection["reason"] for rejection in result["refused"]}
    assert "it looks like Ben" in reasons.pop("ben.jpg")
    assert reasons == {
        "background.jpg": "no face found",
        "empty.jpg": "the file is empty",
        "../clip.mp4": "not a photo, or damaged",
    }
    assert api.enroll_person("", 13, (2, 3), id="hr/7?#")["added"] == 1
    person = api.request_json(f"people/{quote('hr/7?#', safe='')}")
    assert (person["photos"], person["consent"], person["expires"]) == (3, "signed", "2999-01-31")
    assert fetch_jpeg(api, f"portraits/{person['portraits'][0]}")


def test_upload_enrolls_a_forgotten_person_but_no_duplicate_and_no_one_who_declined(api):
    declined_result = api.enroll_person("Flo", 27, (1,), consent="No")
    assert (declined_result["person"], len(declined_result["refused"])) == (None, 1)
    person_id = api.enroll_person("Flo", 27, (1,))["person"]["id"]
    assert "already enrolled as Flo" in api.enroll_person("Florence", 27, (1,))["refused"][0]["reason"]
    api.request_json(f"people/{person_id}", "DELETE")
    assert api.enroll_person("Flo", 27, (1,), id=person_id)["added"] == 1


def test_operator_cannot_enroll_a_forgotten_person(api, module_cli, service):
    person_id = api.enroll_person("Gil", 28, (1,))["person"]["id"]
    api.request_json(f"people/{person_id}", "DELETE")
    with ApiClient(module_cli, service, "operator") as operator:
        for photo_number, fields in ((1, {}), (2, {"id": person_id})):
            result = operator.enroll_person("Gil", 28, (photo_number,), **fields)
            assert result["person"] is None
            assert "was forgotten" in result["refused"][0]["reason"]


def test_rename_and_merge_update_the_gallery(api, module_cli):
    first_result, second_result = api.enroll_person("Dee", 21), api.enroll_person("D. Two", 21, (4, 5))
    assert second_result["look_alike"]["name"] == "Dee"
    target_id, source_id = first_result["person"]["id"], second_result["person"]["id"]
    assert api.request_json(f"people/{target_id}", "PATCH", json={"name": "Dée"})["name"] == "Dée"
    assert api.patch(f"people/{target_id}", json={"name": "a\0"}).status_code == 422
    assert api.post("merges", json={"person": target_id, "into": target_id}).status_code == 422
    assert api.request_json("merges", "POST", json={"person": source_id, "into": target_id})["photos"] == 5
    assert api.get(f"people/{source_id}").status_code == 404
    assert find_person(api, "DÉE")["id"] == target_id
    person_ids = [person["id"] for person in module_cli.list_people()]
    assert target_id in person_ids
    page = api.request_json("people", params={"limit": 2, "offset": 1})
    assert (page["total"], [person["id"] for person in page["people"]]) == (len(person_ids), person_ids[1:3])


def test_sighting_is_enrolled_from_memory_and_forgetting_erases_all_its_data(api, module_cli):
    def list_unknown_sightings():
        return [sighting for sighting in api.request_json("sightings") if sighting["status"] == "unknown"]

    name = "=Quillfeather"
    track_id = wait_until(list_unknown_sightings)[0]["track"]
    assert fetch_jpeg(api, f"sightings/{track_id}")[-200:] not in read_state_bytes(module_cli)
    person_id = api.request_json("people", "POST", data={"name": name, "sighting": track_id})["person"]["id"]
    api.wait_for_event(person=person_id, type="left")
    csv_text = api.get("history.csv", params={"person": person_id}).content.decode("utf-8-sig")
    assert {row["name"] for row in csv.DictReader(io.StringIO(csv_text))} == {f"'{name}"}
    portrait_id = api.request_json(f"people/{person_id}")["portraits"][0]
    portrait_jpeg = fetch_jpeg(api, f"portraits/{portrait_id}")
    # Two fragments, because one may be split by a database page boundary.
    portrait_fragments = portrait_jpeg[1000:1040], portrait_jpeg[1040:1080]
    state_bytes = read_state_bytes(module_cli)
    assert name.encode() in state_bytes
    assert any(fragment in state_bytes for fragment in portrait_fragments)

    api.request_json(f"people/{person_id}", "DELETE")
    assert api.get(f"sightings/{track_id}").status_code == 404
    assert api.search_events(person=person_id) == []
    state_bytes = read_state_bytes(module_cli)
    assert b"uillfeather" not in state_bytes
    assert not any(fragment in state_bytes for fragment in portrait_fragments)


def test_forgetting_with_the_cli_erases_the_cached_sightings(api, module_cli):
    api.enroll_person("Eve", 25, (1,))
    track_id = wait_until(lambda: api.request_json("sightings"))[0]["track"]
    assert fetch_jpeg(api, f"sightings/{track_id}")
    module_cli("people", "forget", "Eve", "--yes")
    wait_until(lambda: api.get(f"sightings/{track_id}").status_code == 404)


def test_correction_marks_the_visit_and_raises_the_threshold_for_the_person(api, module_cli):
    ben_id = find_person(api, "Ben")["id"]
    left_event = api.wait_for_event(person=ben_id, type="left")
    track_id = left_event["track"]
    mismatched_correction = {"track": track_id, "person": find_person(api, "Ada")["id"]}
    assert api.post("corrections", json=mismatched_correction).status_code == 404
    person = api.request_json("corrections", "POST", json={"track": track_id, "person": ben_id})
    assert person["least_score"] > left_event["score"]
    assert person["photos"] == 3
    (corrected_event,) = api.search_events(track=track_id, type="left")
    assert corrected_event.pop("corrected")
    assert corrected_event == left_event
    assert json.loads(module_cli("people", "log", "--json").stdout)[-1]["action"] == "tightened"

    def list_rejection_thresholds():
        return [
            event.get("explanation", {}).get("threshold") for event in api.search_events(status="unknown")
        ]

    wait_until(lambda: person["least_score"] in list_rejection_thresholds())
    api.request_json(f"people/{ben_id}", "PATCH", json={"least_score": 0})
    api.wait_for_event(person=ben_id, after=get_last_seq(api))


def test_pagination_and_csv_export_return_each_event_once(api):
    page_size, end_seq = 4, api.wait_for_event(after=10)["seq"]
    before_seq, paged_events = end_seq, []
    while before_seq:
        page = api.request_json("history", params={"before": before_seq, "limit": page_size})
        before_seq, paged_events = page["next"], paged_events + page["events"]
    assert len(paged_events) > page_size
    assert paged_events == api.search_events(before=end_seq, limit=1000)
    rows = csv.reader(api.get("history.csv", params={"before": end_seq}).text.splitlines()[1:])
    assert [int(row[0]) for row in rows] == [event["seq"] for event in reversed(paged_events)]
    assert api.search_events(until="2001-01-01T00:00:00+02:00") == []


def test_event_stream_resumes_from_last_event_id_and_matches_the_schema(api):
    with api.collect_sse(stats=True) as initial_collector:
        wait_until(
            lambda: (
                len(initial_collector.list_stored_events()) >= 2 and initial_collector.list_payloads("stats")
            )
        )
    last_event_id = [message["id"] for message in initial_collector.messages if "id" in message][-1]
    last_received_seq = int(last_event_id.partition(":")[2])
    missed_seq = api.wait_for_event(after=last_received_seq + 1)["seq"]
    with (
        api.collect_sse({"Last-Event-ID": last_event_id}) as resumed_collector,
        api.collect_sse(after=5, stream="old") as stale_stream_collector,
    ):
        wait_until(
            lambda: any(event["seq"] > missed_seq + 1 for event in resumed_collector.list_stored_events())
        )
        wait_until(stale_stream_collector.list_stored_events)
    received_events = initial_collector.list_stored_events() + resumed_collector.list_stored_events()
    start_seq = initial_collector.list_payloads("start")[0]["seq"]
    assert received_events == api.search_events(after=start_seq, before=received_events[-1]["seq"] + 1)[::-1]
    assert stale_stream_collector.messages[0]["event"] == "start"
    assert not resumed_collector.list_payloads("stats")
    schema = json.loads((PROJECT_ROOT / "config/events.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for event in received_events + initial_collector.list_payloads("stats"):
        validator.validate(event)


def test_previews_are_generated_only_while_a_client_subscribes(api, service):
    wait_until(lambda: api.get("cameras").json().get("door", {}).get("online"))
    wait_until(lambda: service.get_metric("previewed_cameras") == 0)
    with api.collect_sse(preview="door") as collector:
        preview = wait_until(
            lambda: [preview for preview in collector.list_payloads("preview") if preview["boxes"]["tracks"]]
        )[0]
        assert service.get_metric("previewed_cameras") == 1
    preview_image = PIL.Image.open(io.BytesIO(base64.b64decode(preview["jpeg"])))
    assert preview_image.size == tuple(preview["boxes"]["size"])
    wait_until(lambda: service.get_metric("previewed_cameras") == service.get_metric("viewers") == 0)
    assert PIL.Image.open(io.BytesIO(fetch_jpeg(api, "cameras/door/snapshot"))).size == (640, 360)
    assert api.get("cameras/yard/snapshot").status_code == 404


def test_stalled_client_and_concurrent_uploads_cause_no_event_loss_for_other_clients(api, service):
    def has_received_through_seq(collector, seq):
        stored_events = collector.list_stored_events()
        return collector.list_payloads("preview") and stored_events and stored_events[-1]["seq"] >= seq

    start_seq = get_last_seq(api)
    with ExitStack() as stack, ThreadPoolExecutor(8) as executor:
        stack.enter_context(api.send_request_head("GET /api/events?preview=door", receive_buffer_bytes=1024))
        wait_until(lambda: service.get_metric("previewed_cameras"))
        # Once the stalled client's socket buffers are full, its preview lease is no longer renewed.
        wait_until(lambda: not service.get_metric("previewed_cameras"))
        collectors = [
            stack.enter_context(api.collect_sse(after=start_seq, preview="door")) for _ in range(19)
        ]
        results = list(executor.map(lambda subject: api.enroll_person(f"S{subject}", subject), range(31, 39)))
        assert service.get_metric("viewers") == 20
        end_seq = api.wait_for_event(after=get_last_seq(api))["seq"]
        wait_until(lambda: all(has_received_through_seq(collector, end_seq) for collector in collectors))
        for collector in collectors:
            collector.stop()
    assert all(result["added"] for result in results)
    expected_seqs = list(range(start_seq + 1, end_seq + 1))
    for collector in collectors:
        assert [event["seq"] for event in collector.list_stored_events()][
            : len(expected_seqs)
        ] == expected_seqs
