import shutil

import av
import cv2
import numpy as np
import pytest

from facestream.media.demo_data import FRAME_RATE, compose_frame, get_sample_photo_path, write_clip
from tests.support.events import list_names
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, get_carphone_path, load_face_image

ADA_SUBJECT, BEN_SUBJECT = ENROLLED_SUBJECTS["Ada"], ENROLLED_SUBJECTS["Ben"]


def write_group_photo(path, *subjects):
    placements = [
        (load_face_image(subject), 110 + 210 * index, 180) for index, subject in enumerate(subjects)
    ]
    cv2.imwrite(str(path), compose_frame(placements))
    return path


def create_stationary_frames(subject, duration_s, photo_number=10):
    """Return frames of `subject` at the center, with three pixels of horizontal jitter."""
    face_image = load_face_image(subject, photo_number)
    return [
        compose_frame([(face_image, 320 + 3 * np.sin(frame_index), 180)])
        for frame_index in range(int(duration_s * FRAME_RATE))
    ]


def count_green_pixels(image):
    return int(((image[..., 1].astype(int) - image[..., 2]) > 80).sum())


def read_databases(state_directory):
    return {path.name: path.read_bytes() for path in state_directory.glob("*.db") if path.name != "audit.db"}


def test_photo_yields_one_left_event_per_face(enrolled_cli, directory):
    photo_path = write_group_photo(directory / "group.JPG", BEN_SUBJECT, IMPOSTOR_SUBJECT, ADA_SUBJECT)
    events = enrolled_cli.identify_files(photo_path)
    assert list_names(events) == ["Ben", "unknown", "Ada"]
    for event, center_x in zip(events, (110, 320, 530), strict=True):
        assert (event["v"], event["source"], event["frame"], "seq" in event) == (1, str(photo_path), 0, False)
        assert event["box"][0] < center_x < event["box"][0] + event["box"][2]


def test_person_is_identified_at_most_once_per_photo(enrolled_cli, directory):
    photo_path = write_group_photo(directory / "duplicate.png", ADA_SUBJECT, ADA_SUBJECT)
    assert sorted(list_names(enrolled_cli.identify_files(photo_path))) == ["Ada", "unknown"]


def test_video_output_is_deterministic_and_the_databases_are_unchanged(enrolled_cli, clip):
    initial_databases = read_databases(enrolled_cli.state_directory)
    assert "gallery.db" in initial_databases
    first_events, second_events = (
        [event | {"latency_ms": 0} for event in enrolled_cli.identify_files(clip)] for _ in range(2)
    )
    assert first_events == second_events
    assert list_names(first_events) == list_names(first_events, "identified") == ["Ada", "unknown", "Ben"]
    assert read_databases(enrolled_cli.state_directory) == initial_databases


def test_missing_gallery_yields_unknown_and_creates_no_state_directory(cli):
    assert list_names(cli.identify_files(get_carphone_path())) == ["unknown"]
    assert not cli.state_directory.exists()


def test_identity_switch_splits_a_visit_and_a_short_absence_does_not(enrolled_cli, directory):
    switch_frames = [
        frame
        for subject in (ADA_SUBJECT, IMPOSTOR_SUBJECT, BEN_SUBJECT)
        for frame in create_stationary_frames(subject, 2)
    ]
    absence_frames = [
        *create_stationary_frames(ADA_SUBJECT, 2),
        *[compose_frame([])] * 2 * FRAME_RATE,
        *create_stationary_frames(ADA_SUBJECT, 2, photo_number=8),
    ]
    events = enrolled_cli.identify_files(
        write_clip(directory / "switch.mp4", switch_frames),
        write_clip(directory / "absence.mp4", absence_frames),
    )
    assert list_names(events) == ["Ada", "unknown", "Ben", "Ada"]
    assert next(event["frame"] for event in events if event["type"] == "left") < 2 * FRAME_RATE


def test_noise_and_a_drawing_are_not_identified(enrolled_cli, directory):
    random_generator = np.random.default_rng(0)
    for side_px in (4, 12, 40, 300):
        noise = random_generator.integers(0, 256, (side_px, side_px, 3), "u1")
        cv2.imwrite(str(directory / f"{side_px}.png"), cv2.resize(noise, (300, 300)))
    drawing = cv2.circle(np.full((300, 300, 3), 255, "u1"), (150, 150), 100, (120, 170, 220), -1)
    for x, y in ((110, 120), (190, 120), (150, 205)):
        cv2.ellipse(drawing, (x, y), (20, 9), 0, 0, 360, (40, 40, 40), -1)
    cv2.imwrite(str(directory / "drawing.png"), drawing)
    non_face_paths = sorted(directory.glob("*.png"))
    assert len(non_face_paths) == 5
    # The last input is a positive control: without it, empty output would pass.
    control_path = get_sample_photo_path(ADA_SUBJECT, 9)
    *non_face_events, control_event = enrolled_cli.identify_files(*non_face_paths, control_path)
    assert (control_event["source"], list_names([control_event])) == (str(control_path), ["Ada"])
    assert set(list_names(non_face_events)) <= {"unknown", "unusable"}


def test_explain_prints_quality_candidates_threshold_and_reason(enrolled_cli):
    photo_path = get_sample_photo_path(IMPOSTOR_SUBJECT, 1)
    (event,) = enrolled_cli.identify_files("--explain", photo_path)
    explanation = event["explanation"]
    assert {candidate["person"]["name"] for candidate in explanation["candidates"]} == set(ENROLLED_SUBJECTS)
    assert explanation["candidates"][0]["score"] == event["score"] < explanation["threshold"]
    stdout = enrolled_cli("identify", "--explain", photo_path).stdout
    for expected_text in ("no enrolled person is similar enough", "quality", "threshold", "Ada"):
        assert expected_text in stdout


def test_each_invalid_file_yields_one_error_line_and_valid_files_are_processed(enrolled_cli, directory, clip):
    expected_errors = {"missing.jpg": "no such file or directory", "missing.mp4": "no such file or directory"}
    for filename, content, expected_error in [
        ("empty.jpg", b"", "the file is empty"),
        ("empty.mp4", b"", "the file is empty"),
        ("invalid.png", b"junk" * 99, "not a photo, or damaged"),
        ("invalid.mp4", b"junk" * 99, "not a video, or damaged"),
        ("truncated file.mp4", clip.read_bytes()[:9000], "not a video, or damaged"),
    ]:
        (directory / filename).write_bytes(content)
        expected_errors[filename] = expected_error
    paths = [*(directory / filename for filename in expected_errors), get_sample_photo_path(ADA_SUBJECT, 9)]
    result = enrolled_cli("identify", *paths, expected_exit_code=1)
    assert result.stderr.splitlines() == [
        f"{directory / filename}: {error}" for filename, error in expected_errors.items()
    ]
    assert "known  Ada" in result.stdout


def test_photo_without_a_face_yields_no_events(cli, directory):
    assert cli.identify_files(write_group_photo(directory / "background.png")) == []


def test_annotate_writes_photos_and_videos(enrolled_cli, directory, clip):
    input_directory, output_directory = directory / "input", directory / "output"
    (input_directory / "nested").mkdir(parents=True)
    write_group_photo(input_directory / "a.png", ENROLLED_SUBJECTS["Zoë Ng"])
    write_group_photo(input_directory / "nested" / "a.png", IMPOSTOR_SUBJECT)
    shutil.copy(clip, input_directory)
    enrolled_cli("identify", input_directory, "--annotate", output_directory)
    assert count_green_pixels(cv2.imread(str(output_directory / "a.png"))) > 500
    assert count_green_pixels(cv2.imread(str(output_directory / "nested" / "a.png"))) == 0
    with av.open(str(output_directory / clip.name)) as output_video, av.open(str(clip)) as input_video:
        frames = [frame.to_ndarray(format="bgr24") for frame in output_video.decode(video=0)]
        assert len(frames) == input_video.streams.video[0].frames
    assert count_green_pixels(frames[0]) == 0 < count_green_pixels(frames[2 * FRAME_RATE])


@pytest.mark.parametrize("output_name", ["a.png", "."])
def test_annotate_refuses_to_overwrite_the_input(cli, directory, output_name):
    photo_path = write_group_photo(directory / "a.png", ADA_SUBJECT)
    result = cli("identify", photo_path, "--annotate", directory / output_name, expected_exit_code=2)
    assert "overwrite" in result.stderr
