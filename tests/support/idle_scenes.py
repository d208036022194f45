"""A furnished room that is empty for most of a clip, as a main stream and as a substream."""

import cv2
import numpy as np

from facestream.media.demo_data import FRAME_RATE, FRAME_SIZE_WH, compose_frame, get_sample_photo_path
from facestream.media.photo_reader import decode_photo
from tests.support.faces import ENROLLED_SUBJECTS

SUBSTREAM_SIZE_WH = (240, 180)
FACE_CENTER_XY = (400, 180)


def create_texture(seed=0, size_wh=FRAME_SIZE_WH):
    """Return a BGR image of random gray tiles."""
    tiles = np.random.default_rng(seed).integers(0, 160, (12, 20, 1), np.uint8).repeat(3, axis=2)
    return cv2.resize(tiles, size_wh, interpolation=cv2.INTER_NEAREST)


def generate_room_frames(duration_s, visit_s=(0, 0), scale=1.4, seed=0):
    """Return frames in which Ada stands still from `visit_s[0]` until `visit_s[1]`."""
    texture, photo = (
        create_texture(seed),
        decode_photo(get_sample_photo_path(ENROLLED_SUBJECTS["Ada"], 10))[0],
    )
    texture[90:270] = 0
    empty_frame, occupied_frame = (
        cv2.add(compose_frame(placements, scale), texture) for placements in ([], [(photo, *FACE_CENTER_XY)])
    )
    return [
        occupied_frame if visit_s[0] <= index / FRAME_RATE < visit_s[1] else empty_frame
        for index in range(duration_s * FRAME_RATE)
    ]


def shrink_frames(frames, columns=slice(None)):
    """Return `columns` of `frames` at `SUBSTREAM_SIZE_WH`, which has another aspect ratio."""
    return [
        cv2.resize(frame[:, columns], SUBSTREAM_SIZE_WH, interpolation=cv2.INTER_AREA) for frame in frames
    ]
