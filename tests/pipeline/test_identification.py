"""The use cases that run the pipeline on files, called without the CLI."""

import os
import shutil
from pathlib import Path

import pytest

from facestream.application.file_batch import identify_files, prepare_annotation_paths
from facestream.application.identification import load_file_identifier, load_recognizer
from facestream.application.media_files import list_media_files
from facestream.application.template_rebuild import run_template_rebuild
from facestream.core.errors import InputError, SetupError
from facestream.media.demo_data import get_sample_photo_path
from facestream.pipeline.messages import RecognitionJob
from facestream.recognition.track_template import TrackTemplate
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.templates import list_photos_without_template, load_gallery_snapshot
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import ENROLLED_SUBJECTS


@pytest.fixture
def settings(enrolled_cli):
    return Settings(state=enrolled_cli.state_directory, models=MODELS_DIRECTORY)


def test_results_are_in_input_order_and_an_error_affects_only_its_file(settings, directory):
    photo_path = directory / os.fsdecode(b"not-utf8-\xff.pgm")
    shutil.copy(get_sample_photo_path(ENROLLED_SUBJECTS["Ada"], 9), photo_path)
    files = [directory / "missing.jpg", directory / "missing.mp4", photo_path]
    results = list(identify_files(load_file_identifier(settings), files, {}))
    assert [(result.path, result.is_video) for result in results] == [
        (file, file.suffix == ".mp4") for file in files
    ]
    for result in results[:2]:
        with pytest.raises(InputError, match="no such file"):
            list(result.events)
    (event,) = results[2].events
    assert (event.person.name, Path(event.source).name) == ("Ada", "not-utf8-\ufffd.pgm")


@pytest.mark.parametrize("include_gallery", [False, True])
def test_recognizer_is_loaded_with_the_gallery_on_request(settings, profile, include_gallery):
    with Gallery(settings.state) as gallery:
        entry = load_gallery_snapshot(gallery, profile.model.id).entries[0]
    recognizer = load_recognizer(settings, profile, include_gallery=include_gallery)
    result = recognizer.process_job(RecognitionJob(0, None, TrackTemplate.from_face(entry.templates[0], 1.0)))
    assert result.decision.person_id == (entry.person_id if include_gallery else None)


def test_template_rebuild_is_limited_to_the_given_people(settings):
    classic_settings = Settings(state=settings.state, models=MODELS_DIRECTORY, profile="classic")
    model_id = load_profile(classic_settings).model.id
    with Gallery(settings.state) as gallery:
        person_id = gallery.find_person("Ada").id
        photo_ids = set(list_photos_without_template(gallery, model_id))
        expected_photo_ids = photo_ids - set(gallery.list_photo_ids(person_id))
        assert 0 < len(expected_photo_ids) < len(photo_ids)
        run_template_rebuild(classic_settings, [person_id])
        assert set(list_photos_without_template(gallery, model_id)) == expected_photo_ids
        run_template_rebuild(classic_settings)
        assert list_photos_without_template(gallery, model_id) == []


def test_directory_without_media_is_reported_and_other_paths_are_listed(tmp_path):
    empty_directory, photo_path = tmp_path / "empty", tmp_path / "photos" / "a.jpg"
    empty_directory.mkdir()
    photo_path.parent.mkdir()
    photo_path.write_bytes(b"jpeg")
    files, ((error_path, error),), _ = list_media_files([empty_directory, photo_path.parent])
    assert (files, error_path) == ([photo_path], empty_directory)
    assert "contains no photos or videos" in str(error)


@pytest.mark.parametrize(
    ("input_names", "output_name", "expected_names"),
    [
        (["in/a.jpg"], "out/copy.png", ["out/copy.png"]),
        (["in/a.jpg"], "out", ["out/a.jpg"]),
        (["in/a.jpg", "in/nested/a.jpg"], "out.d", ["out.d/a.jpg", "out.d/nested/a.jpg"]),
    ],
)
def test_annotation_paths_mirror_the_input_tree(tmp_path, input_names, output_name, expected_names):
    files = [tmp_path / name for name in input_names]
    annotation_paths = prepare_annotation_paths(files, tmp_path / output_name)
    assert [annotation_paths[file] for file in files] == [tmp_path / name for name in expected_names]
    assert annotation_paths[files[-1]].parent.is_dir()


def test_annotation_directory_below_a_file_is_a_setup_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="cannot create directory"):
        prepare_annotation_paths([tmp_path / "a.jpg"], tmp_path / "file" / "out")
