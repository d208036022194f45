"""`identify`, `enroll` and `doctor` on video as recorders store it."""

import json
import re
from fractions import Fraction
from pathlib import Path

import av
import pytest

from facestream.core.geometry import BoundingBox
from facestream.media.demo_data import FRAME_RATE, FRAME_SIZE_WH, compose_frame, write_clip
from tests.support.faces import ENROLLED_SUBJECTS, load_face_image
from tests.support.recordings import INTERLACE_FILTERS, filter_frames, write_recording

FAST_OPTIONS = {"preset": "ultrafast", "crf": "18"}


@pytest.fixture(scope="module")
def write_variant(tmp_path_factory):
    """A function that re-encodes a clip of 24 frames, in which Ada moves 8 pixels per frame."""
    photo = load_face_image(ENROLLED_SUBJECTS["Ada"])
    frames = (compose_frame([(photo, 150 + 8 * index, 150)]) for index in range(24))
    source_path = write_clip(tmp_path_factory.mktemp("source") / "clip.mp4", frames)

    def write_file(path, *filters, **encoding):
        path.parent.mkdir(exist_ok=True)
        frames = filter_frames(source_path, *filters)
        return write_recording(path, frames, FRAME_RATE, **{"options": FAST_OPTIONS} | encoding)

    return write_file


def test_identify_gives_the_same_name_and_box_for_every_variant(enrolled_cli, write_variant, subtests):
    directory = enrolled_cli.directory / "exports"
    paths = [
        write_variant(directory / "plain.mp4"),
        write_variant(directory / "half-width.mp4", "scale=320:360", pixel_aspect_ratio=Fraction(2)),
        write_variant(directory / "half-height.mp4", "scale=640:180", pixel_aspect_ratio=Fraction(1, 2)),
        write_variant(directory / "interlaced.mp4", *INTERLACE_FILTERS, options={"flags": "+ildct+ilme"}),
        write_variant(directory / "mirrored.mp4", "hflip", display_rotation=(0, True, False)),
        write_variant(directory / "raw.264"),
        write_variant(directory / "raw.265", codec="libx265"),
        write_variant(directory / "dahua.dav"),
    ]
    events = map(json.loads, enrolled_cli("identify", "--json", directory).stdout.splitlines())
    events_by_key = {(Path(event["source"]), event["type"]): event for event in events}
    for path in paths:
        with subtests.test(path.name):
            assert events_by_key[path, "left"]["person"]["name"] == "Ada"
            appeared = events_by_key[path, "appeared"]
            source_frame_index = appeared["frame"] * (2 if path.stem == "interlaced" else 1)
            expected_box = BoundingBox(98 + 8 * source_frame_index, 99, 104, 130)
            assert BoundingBox(*appeared["box"]).compute_iou(expected_box) > 0.75


def test_anamorphic_clip_is_enrolled_and_annotated_with_square_pixels(cli, write_variant):
    path = write_variant(cli.directory / "narrow.mp4", "scale=214:360", pixel_aspect_ratio=Fraction(320, 107))
    cli("enroll", "--name", "Ada", path)
    assert "Ada" in cli("identify", write_variant(cli.directory / "plain.mp4")).stdout
    cli("identify", "--annotate", cli.directory / "annotated.mp4", path)
    with av.open(cli.directory / "annotated.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.width, frame.height) == FRAME_SIZE_WH


def test_doctor_suggests_the_settings_that_find_more_faces(cli, write_variant):
    sideways_path = str(write_variant(cli.directory / "sideways.mp4", "transpose=cclock"))
    narrow_path = str(write_variant(cli.directory / "narrow.mp4", "scale=214:360"))
    inverted_path = str(write_variant(cli.directory / "inverted.mp4", "scale=214:360", "hflip", "vflip"))
    cli.write_config(
        cameras={
            "sideways": sideways_path,
            "narrow": narrow_path,
            "inverted": inverted_path,
            "overturned": {"source": sideways_path, "rotate": 270},
            "corrected": {"source": inverted_path, "rotate": 180, "aspect_ratio": "16:9"},
        }
    )
    report = cli("doctor", "--seconds", 3).stdout
    assert dict(re.findall(r"(?m)^warn  camera (\w+): set (.*), which finds", report)) == {
        "sideways": "`rotate: 90`",
        "narrow": '`aspect_ratio: "16:9"`',
        "inverted": '`rotate: 180` and `aspect_ratio: "16:9"`',
        "overturned": "`rotate: 90`",
    }
    assert "camera corrected: h264, 640x360" in report


def test_live_anamorphic_camera_has_square_pixels(cli, rtsp_server, write_variant):
    options = FAST_OPTIONS | {"g": "8"}
    path = write_variant(cli.directory / "a.ts", "scale=320:360", pixel_aspect_ratio=2, options=options)
    rtsp_server.publish_clip(path)
    assert "h264, 640x360" in cli("doctor", "--seconds", 1, "--camera", rtsp_server.get_url()).stdout
