"""Synthetic presentation attacks: small and oblique variants of clips, and clips of a still picture."""

import math
from functools import partial

import av
import cv2
import numpy as np

from facestream.media.video_writer import VideoWriter

# In frame widths: a horizontal field of view of 45 degrees.
FOCAL_LENGTH_RATIO = 1.2
MEDIUM_FRAME_RATE = 6
MEDIUM_FRAME_COUNT = 24


def shrink_frame(pixels, scale):
    """Reduce the whole frame. Pasting it onto a canvas would add the edge of a print to a live face."""
    height, width = pixels.shape[:2]
    size_wh = 2 * round(width * scale / 2), 2 * round(height * scale / 2)
    return cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA)


def tilt_frame(pixels, yaw_degrees=0, pitch_degrees=0):
    """Project the frame as a plane that is rotated about its center."""
    height, width = pixels.shape[:2]
    rotation = cv2.Rodrigues(np.array([math.radians(pitch_degrees), math.radians(yaw_degrees), 0.0]))[0]
    focal_length_px, center = FOCAL_LENGTH_RATIO * width, np.array([width, height]) / 2
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    points = (corners - center) @ rotation[:, :2].T
    projected_corners = center + points[:, :2] * focal_length_px / (focal_length_px + points[:, 2:])
    homography = cv2.getPerspectiveTransform(corners, projected_corners.astype(np.float32))
    return cv2.warpPerspective(pixels, homography, (width, height), borderMode=cv2.BORDER_REFLECT)


SHRINK_TRANSFORMS = {
    f"shrunk to 1/{divisor}": partial(shrink_frame, scale=1 / divisor) for divisor in (2, 3, 4)
}
TILT_TRANSFORMS = {
    "yaw 40°": partial(tilt_frame, yaw_degrees=40),
    "yaw 55°": partial(tilt_frame, yaw_degrees=-55),
    "pitch 40°": partial(tilt_frame, pitch_degrees=40),
}


def transform_clip(input_path, output_path, transform):
    """Write the frames of `input_path`, each mapped by `transform`, and return `output_path`."""
    with av.open(str(input_path)) as container:
        frames = (transform(frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0))
        return write_clip(output_path, frames, container.streams.video[0].average_rate)


def generate_medium_frames(pixels, *, is_hand_held, seed, frame_count=MEDIUM_FRAME_COUNT):
    """Yield frames of a medium that shows `pixels` and fills the view, with noise and varying exposure."""
    generator = np.random.default_rng(seed)
    height, width = pixels.shape[:2]
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    # The frame shows the central 90% of the medium, so that its motion exposes no border.
    view_corners, gain = corners + (corners.mean(axis=0) - corners) * 0.1, 1.0
    offsets = np.zeros((4, 2))
    for _ in range(frame_count):
        if is_hand_held:
            offsets = 0.8 * offsets + generator.normal(0, 4, 2) + generator.normal(0, 2, (4, 2))
        homography = cv2.getPerspectiveTransform((view_corners + offsets).astype(np.float32), corners)
        frame = cv2.warpPerspective(pixels, homography, (width, height), borderMode=cv2.BORDER_REPLICATE)
        gain += generator.normal(0, 0.005)
        noise = 3 * generator.standard_normal((height, width, 1), np.float32)
        yield np.clip(frame * np.float32(gain) + noise, 0, 255).astype(np.uint8)


def write_clip(output_path, frames, frame_rate=MEDIUM_FRAME_RATE):
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(output_path, frame_rate) as writer:
        for frame_index, frame in enumerate(frames):
            writer.write_frame(frame, float(frame_index / frame_rate))
    return output_path
