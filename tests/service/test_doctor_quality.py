"""The quality report of `facestream doctor`, on degraded video and on stored counts."""

import re
import time
from collections import Counter
from datetime import date

import PIL.Image

from facestream.events import timestamp
from facestream.storage.quality_counts import QualityStore
from tests.support.recordings import filter_frames, write_recording

FILTERS_BY_CAMERA = {
    "good": "null",
    "small": "scale=256:144",
    "blurred": "gblur=sigma=5",
    "dark": "lutrgb=r=val/5:g=val/5:b=val/5",
    "bright": "lutrgb=r=val*1.7:g=val*1.7:b=val*1.7",
}


def test_each_degradation_gets_its_own_advice(enrolled_cli, clip):
    cameras = {}
    for name, video_filter in FILTERS_BY_CAMERA.items():
        frames = filter_frames(clip, "fps=5", video_filter)
        path = write_recording(
            enrolled_cli.directory / f"{name}.mp4", frames, 5, options={"preset": "veryfast"}
        )
        cameras[name] = str(path)
    enrolled_cli.write_config(cameras=cameras)
    output = enrolled_cli("doctor", "--seconds", 8).stdout
    assert re.findall(r"^warn  camera (\w+): (face .*) in \d of \d visits?\.", output, re.M) == [
        ("blurred", "face blurred"),
        ("bright", "face overexposed"),
        ("dark", "face too dark"),
        ("small", "face too small"),
    ], output
    assert re.search("^ok    camera good: quality in this test: .* 2 of 3 visits named", output, re.M), output
    assert not re.search("^ok    camera dark: (faces|quality)", output, re.M), output


def test_stored_counts_are_reported_and_plotted(enrolled_cli, clip):
    counts = Counter({"outcome/named": 2, "outcome/too_dark": 9, "problem/too_dark": 9})
    with QualityStore(enrolled_cli.state_directory) as store:
        store.add_counts("door", date.today(), counts, timestamp(time.time()))
    enrolled_cli.write_config(cameras={"door": str(clip)})
    output_directory = enrolled_cli.directory / "snapshots"
    output = enrolled_cli("doctor", "--seconds", 3, "--snapshots", output_directory).stdout
    assert "warn  camera door: quality in the last 7 days: poor; 2 of 11 visits named (18%)" in output
    assert "warn  camera door: face too dark in 9 of 11 visits. Light the faces" in output
    for file_name in ("door.quality.png", "door.quality-7-days.png"):
        with PIL.Image.open(output_directory / file_name) as plot:
            assert plot.size == (1200, 600)
