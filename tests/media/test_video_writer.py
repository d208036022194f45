import pytest

from facestream.media.demo_data import FRAME_SIZE_WH, compose_frame, write_clip
from facestream.media.video_reader import VideoReader, read_file_frames


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts", ".gif", ".mjpeg", ".h264"])
def test_written_video_can_be_read(directory, suffix):
    with VideoReader(write_clip(directory / f"clip{suffix}", [compose_frame([])] * 15)) as reader:
        assert [frame.image.size_wh for frame in read_file_frames(reader)] == [FRAME_SIZE_WH] * 15


def test_full_disk_is_reported_in_one_line(cli, clip):
    output_path = cli.directory / "full.mp4"
    output_path.symlink_to("/dev/full")
    result = cli("identify", clip, "--annotate", output_path, expected_exit_code=1)
    assert result.stderr == f"{clip}: cannot write {output_path}: No space left on device\n"
