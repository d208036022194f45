"""A live presentation (the Carphone video), and presentation attacks made from its first frame."""

import itertools

import av
import cv2
import numpy as np

from tests.support.faces import get_carphone_path

FRAME_SIZE_WH = (352, 288)


def load_live_frames(frame_count=60):
    """Return every other frame, enlarged to `FRAME_SIZE_WH`: 15 frames per second."""
    with av.open(str(get_carphone_path())) as container:
        frames = itertools.islice(container.decode(video=0), 0, 2 * frame_count, 2)
        return [cv2.resize(frame.to_ndarray(format="bgr24"), FRAME_SIZE_WH) for frame in frames]


def create_scene(seed=0):
    """Return a textured background."""
    cells = np.random.default_rng(seed).integers(40, 140, (9, 11, 3), np.uint8)
    return cv2.resize(cells, FRAME_SIZE_WH, interpolation=cv2.INTER_CUBIC)


def hold_up_print(live_frame, offset_px=0):
    """Return a dark scene in which fingers hold a low-contrast print of the face in `live_frame`."""
    picture = cv2.convertScaleAbs(live_frame[55:215, 115:235], alpha=0.7, beta=50)
    sheet = cv2.copyMakeBorder(picture, *[8] * 4, cv2.BORDER_CONSTANT, value=(235,) * 3)
    frame = create_scene() // 3
    frame[40 : 40 + sheet.shape[0], 70 + offset_px : 70 + offset_px + sheet.shape[1]] = sheet
    for x, y in itertools.product((60, 216), (130, 155, 180)):
        cv2.ellipse(frame, (x + offset_px, y), (28, 11), 0, 0, 360, (110, 130, 180), cv2.FILLED)
    return frame


def shake_picture(pixels, frame_index):
    """Return the view of a hand-held picture that fills the frame."""
    center = np.divide(FRAME_SIZE_WH, 2)
    matrix = cv2.getRotationMatrix2D(center, np.sin(frame_index / 3), 1.1)
    matrix[:, 2] += 4 * np.sin(frame_index / 2), 3 * np.cos(frame_index / 5)
    return cv2.warpAffine(pixels, matrix, FRAME_SIZE_WH)
