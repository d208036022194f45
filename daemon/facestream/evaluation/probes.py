"""Reading the labeled face of a dataset's photo."""

from collections.abc import Callable, Sequence
from pathlib import Path

from facestream.core.concurrency import map_in_threads
from facestream.core.errors import InputError
from facestream.vision.detection.photo import read_photo
from facestream.vision.detection.primary_face import select_central_face
from facestream.vision.face_extraction import FaceExtraction
from facestream.vision.profile import Profile


def extract_probes[Probe](
    paths: Sequence[Path],
    profile: Profile,
    convert_face: Callable[[FaceExtraction], Probe | None],
    on_progress: Callable[[], object],
) -> dict[Path, Probe | None]:
    """Return `convert_face` of the central face of each photo, or None if a photo has no such face."""

    def extract_probe(path: Path) -> Probe | None:
        try:
            photo = read_photo(path, profile.detector)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        detection = select_central_face(photo)
        return convert_face(FaceExtraction(profile, photo.image, detection)) if detection else None

    probes_by_path = {}
    for path, probe in zip(paths, map_in_threads(extract_probe, paths), strict=True):
        probes_by_path[path] = probe
        on_progress()
    return probes_by_path
