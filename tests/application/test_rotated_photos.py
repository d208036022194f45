"""Enrolling and identifying rotated photos, and repairing the rotated portraits of an existing gallery."""

import cv2
import numpy as np
import pytest

from facestream.application.enrollment import enroll_people
from facestream.application.file_batch import identify_files
from facestream.application.identification import FileIdentifier
from facestream.application.template_rebuild import rebuild_missing_templates
from facestream.core.geometry import BoundingBox
from facestream.enrollment.request import EnrollmentRequest
from facestream.evaluation.gallery_audit import audit_gallery
from facestream.media.demo_data import compose_frame
from facestream.media.image import PlanarImage
from facestream.recognition.track_template import compute_similarity
from facestream.service.hub.gallery_sync import GallerySyncThread
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.records import NewPhoto, PersonRecord
from facestream.storage.templates import list_photos_without_template, load_gallery_snapshot, pack_template
from facestream.vision import quality
from facestream.vision.detection.photo import find_faces
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.portrait import Portrait
from facestream.vision.profile import load_profile
from tests.support.cameras import encode_clip
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import load_face_image
from tests.support.rotation import load_invertible_frame, rotate_box, rotate_pixels
from tests.support.system import TIMEOUT_S

FRAME = compose_frame([(load_face_image(3), 200, 180)])


def write_photo(path, pixels):
    cv2.imwrite(str(path), pixels)
    return path


def extract_unrotated_face(profile, pixels):
    """Return the face as release 0.2.0 enrolled it, without an orientation check."""
    image = PlanarImage((pixels,))
    (detection,) = find_faces(image, profile.detector)
    return FaceExtraction(profile, image, detection)


def invert_portrait(portrait):
    """Return the serialized `portrait` with its image rotated by 180 degrees and its landmarks unchanged."""
    pixels = rotate_pixels(cv2.imdecode(np.frombuffer(portrait.jpeg, np.uint8), cv2.IMREAD_COLOR), 2)
    return Portrait(cv2.imencode(".jpg", pixels)[1].tobytes(), portrait.landmarks).to_bytes()


def store_unverified_photo(gallery, profile, person_id, face, portrait=None):
    portrait = portrait or face.portrait.to_bytes()
    photo = NewPhoto(person_id.encode(), 0.9, portrait, pack_template(face.enrollment_template))
    gallery.enroll_person(PersonRecord(person_id, person_id), [photo], profile.model.id)
    with gallery.begin_transaction() as connection:
        connection.execute("INSERT OR IGNORE INTO unverified_portraits SELECT id FROM photos")


def load_templates(gallery, profile):
    entries = load_gallery_snapshot(gallery, profile.model.id).entries
    return {entry.person_id: entry.templates[0] for entry in entries}


@pytest.fixture
def gallery(tmp_path):
    with Gallery(tmp_path / "state") as gallery:
        yield gallery


@pytest.fixture(scope="module")
def upright_face(profile):
    return extract_unrotated_face(profile, load_invertible_frame())


@pytest.fixture(scope="module")
def inverted_face(profile, upright_face):
    face = extract_unrotated_face(profile, rotate_pixels(load_invertible_frame(), 2))
    assert compute_similarity(face.template, upright_face.template) < 0.5
    return face


def test_rotated_photos_are_enrolled_and_identified_with_source_boxes(profile, gallery, tmp_path):
    enrolled_path = write_photo(tmp_path / "enrolled.png", rotate_pixels(load_face_image(2, 1), 3))
    (result,) = enroll_people(gallery.path.parent, profile, [EnrollmentRequest("Ada", (enrolled_path,))])
    assert (result.added_photo_count, result.rejections) == (1, [])

    frame = compose_frame([(load_face_image(2, 3), 150, 120)])
    paths = [write_photo(tmp_path / f"{count}.png", rotate_pixels(frame, count)) for count in range(4)]
    copy_paths = {path: path.with_suffix(".bmp") for path in paths}
    results = identify_files(FileIdentifier.from_gallery(gallery, profile, 1e-3), paths, copy_paths)
    events = [event for result in results for event in result.events]
    assert [event.person.name for event in events] == ["Ada"] * 4
    for count, (event, path) in enumerate(zip(events, paths, strict=True)):
        assert BoundingBox(*event.box).compute_iou(rotate_box(events[0].box, frame, count)) > 0.85
        is_drawn = (cv2.imread(str(copy_paths[path])) != cv2.imread(str(path))).any(axis=2)
        x, y, width, height = event.box
        assert is_drawn[y + height, x : x + width].all()


def test_upside_down_clip_enrolls_the_upright_face(profile, gallery, tmp_path, upright_face):
    clip_path = encode_clip(tmp_path / "clip.ts", [rotate_pixels(load_invertible_frame(), 2)] * 3)
    list(enroll_people(gallery.path.parent, profile, [EnrollmentRequest("Cy", (clip_path,), "cy")]))
    assert compute_similarity(load_templates(gallery, profile)["cy"], upright_face.template) > 0.7


@pytest.mark.parametrize("profile_name", ["neural", "classic"])
def test_stored_upside_down_portrait_is_repaired_once_and_upright_ones_are_unchanged(
    profile, gallery, caplog, profile_name
):
    face = extract_unrotated_face(profile, FRAME)
    store_unverified_photo(gallery, profile, "upright", face)
    store_unverified_photo(gallery, profile, "inverted", face, invert_portrait(face.portrait))
    previous_templates, previous_revision = load_templates(gallery, profile), gallery.revision

    checking_profile = load_profile(Settings(profile="classic")) if profile_name == "classic" else profile
    rebuild_missing_templates(gallery, checking_profile)
    rebuild_missing_templates(gallery, profile)

    assert [change.person_id for change in gallery.list_changes(previous_revision)] == ["inverted"]
    assert caplog.messages == ["photo 2 of person inverted was stored rotated, and is now upright"]
    templates = load_templates(gallery, profile)
    assert np.array_equal(templates["upright"], previous_templates["upright"])
    assert gallery.get_portrait(1) == face.portrait.to_bytes()
    assert compute_similarity(templates["inverted"], face.template) > 0.85


def test_rotated_portrait_without_an_enrollable_face_is_excluded_and_reported(
    profile, gallery, caplog, monkeypatch
):
    face = extract_unrotated_face(profile, FRAME)
    portrait = invert_portrait(face.portrait)
    store_unverified_photo(gallery, profile, "cy", face, portrait)
    monkeypatch.setattr(
        quality, "DEFAULT_QUALITY_PARAMETERS", quality.QualityParameters(min_enrollment_quality=2)
    )

    rebuild_missing_templates(gallery, profile)

    assert "photo 1 of person cy is excluded from matching" in caplog.text
    assert (load_templates(gallery, profile), gallery.get_portrait(1)) == ({}, portrait)
    assert list_photos_without_template(gallery, "another model") == []
    (weak_enrollment,) = audit_gallery(gallery, profile.model, 1e-3).weak_enrollments
    assert "1 of their photos are excluded from matching" in weak_enrollment.reason


@pytest.mark.parametrize("portrait", [b"corrupt", Portrait(b"corrupt", []).to_bytes()])
def test_corrupt_portrait_is_reported_and_keeps_its_template(
    profile, gallery, caplog, upright_face, portrait
):
    store_unverified_photo(gallery, profile, "corrupt", upright_face, portrait)
    rebuild_missing_templates(gallery, profile)
    assert "cannot check the orientation of photo 1" in caplog.text
    assert list(load_templates(gallery, profile)) == ["corrupt"]


def test_hub_loads_the_gallery_first_and_then_the_repair(profile, gallery, upright_face, inverted_face):
    store_unverified_photo(gallery, profile, "cy", inverted_face)
    settings = Settings(state=gallery.path.parent, models=MODELS_DIRECTORY)
    thread = GallerySyncThread(lambda: settings, profile.model.id)
    thread.start()
    try:
        changes = [thread.changes.get(timeout=3 * TIMEOUT_S) for _ in range(2)]
    finally:
        thread.stop()
    assert [change.changed_person_ids for change in changes] == [None, {"cy"}]
    (entry,) = changes[1].snapshot.entries
    assert compute_similarity(entry.templates[0], upright_face.template) > 0.7
