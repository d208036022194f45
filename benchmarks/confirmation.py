"""Compare the one-network confirmation of a settled track with the test that uses both networks.

python -m benchmarks.confirmation DATA

Each pair of photos stands for a track's template and its next sample.
"""

import itertools
import sys
from collections import Counter
from pathlib import Path

from benchmarks.harness import list_held_out_people
from facestream.recognition.track_template import TrackTemplate
from facestream.settings.models import Settings
from facestream.vision.detection.photo import read_photo
from facestream.vision.face_extraction import StagedTemplate, extract_faces
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY

PHOTOS_PER_PERSON = 3


def compute_templates(profile, labeled_paths):
    """Yield (person, `TrackTemplate`, partial template) for each photo whose only face is usable."""
    for person, path in labeled_paths:
        faces = extract_faces(profile, read_photo(path, profile.detector))
        if len(faces) == 1 and (face := faces[0]).quality.is_usable:
            partial_template = StagedTemplate(profile, face.crop).compute_partial_template()
            yield person, TrackTemplate.from_face(face.template, face.quality.value), partial_template


def print_outcomes(title, profile, labeled_paths):
    distribution, counts = profile.model.impostor_distribution, {True: Counter(), False: Counter()}
    pairs = itertools.permutations(compute_templates(profile, labeled_paths), 2)
    for (person, track_template, _), (other_person, template, partial_template) in pairs:
        is_accepted = distribution.is_same_track(track_template, template)
        is_confirmed = distribution.confirms_track(track_template, partial_template)
        counts[person == other_person].update(
            pairs=1, accepted=is_accepted, confirmed=is_confirmed, confirmed_only=is_confirmed > is_accepted
        )
    for is_genuine, count in counts.items():
        print(
            f"{title}, {count['pairs']} {'genuine' if is_genuine else 'impostor'} pairs:",
            f"both networks accept {count['accepted']:d}; one confirms {count['confirmed']:d},",
            f"of which both would reject {count['confirmed_only']:d}",
        )


def main(data_directory):
    profile = load_profile(Settings(models=MODELS_DIRECTORY))
    stills = sorted((data_directory / "frmdb" / "cctv").iterdir())
    print_outcomes("FRMDB cctv", profile, [(path.stem.partition("_")[0], path) for path in stills])
    photos = [
        (person.name, path)
        for person in list_held_out_people(data_directory / "faces94")
        for path in sorted(person.iterdir())[:PHOTOS_PER_PERSON]
    ]
    print_outcomes("Faces94", profile, photos)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
