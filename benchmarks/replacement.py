"""Splice clips of two GRID speakers, whose faces are at the same position, and check for one visit each.

python -m benchmarks.replacement DATA
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

import av

from benchmarks.harness import run_facestream
from facestream.application.identification import load_file_identifier
from facestream.events import encode
from facestream.media.video_reader import VideoReader
from facestream.media.video_writer import VideoWriter
from facestream.settings.models import Settings
from tests.support.command import MODELS_DIRECTORY
from tests.support.events import list_names

FRAME_RATE = 25
# The speakers with several clips are enrolled from a clip that is not a probe. All others are impostors.
ENROLLED_SPEAKERS = ("s1", "s2")
# Whether a cut is detected depends on the first speaker's motion just before it, so several are tested.
CUT_FRAME_INDICES = (40, 50, 60, 75)


def splice_clips(first_path, second_path, cut_frame_index, output_path):
    """Write the first clip up to `cut_frame_index`, followed by the whole second clip."""
    with (
        av.open(str(first_path)) as first_container,
        av.open(str(second_path)) as second_container,
        VideoWriter(output_path, FRAME_RATE) as writer,
    ):
        first_frames = itertools.islice(first_container.decode(video=0), cut_frame_index)
        for frame_index, frame in enumerate(itertools.chain(first_frames, second_container.decode(video=0))):
            writer.write_frame(frame.to_ndarray(format="bgr24"), frame_index / FRAME_RATE)


def identify_spliced_clip(identifier, clip_path, cut_frame_index):
    """Return the clip's events, and the names on the live tracks from `cut_frame_index` onward."""
    with VideoReader(clip_path) as reader:
        frame_results = list(identifier.identify_video(reader, "cut"))
    events = [json.loads(encode(event)) for result in frame_results for event in result.events]
    names_after_cut = {
        track.person.name
        for result in frame_results[cut_frame_index:]
        for track in result.tracks or ()
        if track.person
    }
    return events, names_after_cut


def main(data_directory: Path) -> None:
    clips_by_speaker = {
        directory.name: sorted(directory.iterdir())
        for directory in sorted((data_directory / "grid").iterdir())
    }
    speaker_pairs = [
        pair for pair in itertools.permutations(clips_by_speaker, 2) if set(pair) & set(ENROLLED_SPEAKERS)
    ]
    correct_count = stale_name_count = 0
    with tempfile.TemporaryDirectory() as temporary_path:
        settings = Settings(state=Path(temporary_path), models=MODELS_DIRECTORY)
        spliced_path = settings.state / "cut.mp4"
        for speaker in ENROLLED_SPEAKERS:
            run_facestream(settings.state, "enroll", "--name", speaker, clips_by_speaker[speaker][0])
        identifier = load_file_identifier(settings)
        for speaker_pair, cut_frame_index in itertools.product(speaker_pairs, CUT_FRAME_INDICES):
            first_path, second_path = (clips_by_speaker[speaker][-1] for speaker in speaker_pair)
            splice_clips(first_path, second_path, cut_frame_index, spliced_path)
            events, names_after_cut = identify_spliced_clip(identifier, spliced_path, cut_frame_index)
            stale_name_count += speaker_pair[0] in names_after_cut
            expected_names = [name if name in ENROLLED_SPEAKERS else "unknown" for name in speaker_pair]
            identified_names, final_names = list_names(events, "identified"), list_names(events, "left")
            if identified_names == final_names == expected_names:
                correct_count += 1
            else:
                print(
                    f"{speaker_pair}, cut at frame {cut_frame_index}:",
                    f"identified {identified_names}, left {final_names}",
                )
    cut_count = len(speaker_pairs) * len(CUT_FRAME_INDICES)
    print(f"{correct_count} of {cut_count} cuts produced two visits, each with the correct decision")
    print(f"in {stale_name_count} cuts, a live track had the first speaker's name after the cut")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
