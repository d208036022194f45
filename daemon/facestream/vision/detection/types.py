"""The detection record and the detector interface."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.geometry import BoundingBox
from facestream.media.image import PlanarImage


class OrientationStatus(Enum):
    """Whether a detection's landmarks have the true orientation of the face."""

    ASSUMED = auto()
    CERTAIN = auto()
    """The detector's confidence is higher than it gives to a face in a wrong orientation."""
    AMBIGUOUS = auto()
    """Another orientation gives a better but unreliable detection, so the face is unusable."""


@dataclass(frozen=True)
class FaceDetection:
    box: BoundingBox
    landmarks: FloatArray
    """(5, 2) x and y of the eyes, nose tip and mouth corners. Each pair is left to right when upright."""
    confidence: float
    """0 to 1. A sharp frontal face scores about 0.9."""
    quarter_turn_count: int = 0
    """0 to 3: the counterclockwise rotations of the image by 90 degrees that make the face upright."""
    orientation_status: OrientationStatus = OrientationStatus.ASSUMED

    @property
    def width_px(self) -> float:
        """The width of `box` when the face is upright."""
        return self.box.height if self.quarter_turn_count % 2 else self.box.width

    def scale_and_translate(self, scale: float, offset_x: float, offset_y: float) -> FaceDetection:
        """Return the detection scaled by `scale` about the origin, then translated by the offsets."""
        return FaceDetection(
            self.box.scale_and_translate(scale, offset_x, offset_y),
            self.landmarks * scale + np.array([offset_x, offset_y]),
            self.confidence,
            self.quarter_turn_count,
            self.orientation_status,
        )


class FaceDetector(Protocol):
    """A two-stage detector: it proposes boxes, then verifies each. An instance is not thread-safe."""

    min_face_width_px: float
    """The smallest face width that `propose_boxes` detects reliably, in pixels of its input."""
    min_reliable_confidence: float
    """The confidence that false positives almost never reach, and few sideways faces do."""

    def propose_boxes(self, pixels: ImageArray) -> list[BoundingBox]:
        """Return approximate boxes of possible faces in BGR `pixels` of any size."""

    def locate_face(self, image: PlanarImage, approximate_box: BoundingBox) -> FaceDetection | None:
        """Return the face at about the position and size of `approximate_box`, or None if there is none."""

    def refine_landmarks(self, image: PlanarImage, face: FaceDetection) -> FaceDetection:
        """Return `face` with the most accurate landmarks that this detector provides, for alignment."""
