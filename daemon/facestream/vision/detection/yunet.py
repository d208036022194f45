"""The neural profile's detector: YuNet (Wu, Peng and Yu, 2023)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.geometry import BoundingBox
from facestream.inference.openvino_backend import OpenVinoSession, read_graph
from facestream.inference.session import InferenceSession
from facestream.media.image import PlanarImage
from facestream.vision.alignment import REFERENCE_LANDMARKS, estimate_similarity_transform, transform_points
from facestream.vision.detection.types import FaceDetection, OrientationStatus
from facestream.vision.detection.yunet_graph import STRIDES, merge_heads

# The center of the face in the crop of `REFERENCE_LANDMARKS`.
_REFERENCE_FACE_CENTER = (56, 62)


@dataclass(frozen=True)
class YuNetParameters:
    min_face_width_px: float = 10.6
    """The smallest reliably detected face, in pixels of the network's input."""
    min_proposal_confidence: float = 0.5
    """It is low, because every proposal is verified. Refinement of a verified face also uses it."""
    min_verification_confidence: float = 0.6
    """The confidence that `locate_face` requires of a face."""
    min_reliable_confidence: float = 0.87
    """False positives almost never reach it, and few sideways faces do."""
    min_upright_confidence: float = 0.915
    """The mean confidence of verification and refinement that no upside-down face reaches. Few exceed 0.9."""
    nms_iou_threshold: float = 0.3
    """Non-maximum suppression treats boxes with a higher IoU as one face."""
    window_side_px: int = 96
    """The side of the window for verification and refinement. It must be a multiple of 32."""
    window_face_size_px: float = 48
    """The size of the face in the verification window, which leaves a margin for position error."""
    refinement_scale: float = 0.7
    """The scale of the face in the refinement window, relative to the aligned crop.

    YuNet's landmarks are biased toward an upright face, so refinement uses an upright and larger face.
    """
    max_refinement_shift_px: float = 20
    """A detection with a landmark this far from its estimate, in that window, is a neighboring face."""
    min_vote_confidence_ratio: float = 0.7
    """Anchors above this fraction of the best one's confidence are averaged, which steadies the landmarks."""
    input_size_step_hw: tuple[int, int] = (96, 128)
    """Inputs are padded to multiples of these pixel counts, so that there are few distinct sizes.

    OpenVINO needs the time of several inferences for a new input size, and of one for each change of size.
    """


DEFAULT_YUNET_PARAMETERS = YuNetParameters()


class YuNetDetector:
    def __init__(
        self, path: Path, device: str, parameters: YuNetParameters = DEFAULT_YUNET_PARAMETERS
    ) -> None:
        self._path, self._device, self._parameters = path, device, parameters
        self.min_face_width_px = parameters.min_face_width_px
        self.min_reliable_confidence = parameters.min_reliable_confidence
        self._window_size_wh = (parameters.window_side_px, parameters.window_side_px)
        centered_landmarks = (REFERENCE_LANDMARKS - _REFERENCE_FACE_CENTER) * parameters.refinement_scale
        self._refinement_landmarks = centered_landmarks + parameters.window_side_px / 2

    @cached_property
    def _dynamic_size_decoder(self) -> _YuNetDecoder:
        return _YuNetDecoder(self._path, (-1, -1), self._device, self._parameters.nms_iou_threshold)

    @cached_property
    def _window_decoder(self) -> _YuNetDecoder:
        return _YuNetDecoder(
            self._path, self._window_size_wh, self._device, self._parameters.nms_iou_threshold
        )

    def propose_boxes(self, pixels: ImageArray) -> list[BoundingBox]:
        parameters = self._parameters
        if max(pixels.shape) <= parameters.window_side_px:
            decoder, size_step_hw = self._window_decoder, self._window_size_wh
        else:
            decoder, size_step_hw = self._dynamic_size_decoder, parameters.input_size_step_hw
        bottom_padding, right_padding = (
            -side % step for side, step in zip(pixels.shape, size_step_hw, strict=False)
        )
        padded = cv2.copyMakeBorder(pixels, 0, bottom_padding, 0, right_padding, cv2.BORDER_CONSTANT)
        return [face.box for face in decoder.detect_faces(padded, parameters.min_proposal_confidence)]

    def locate_face(self, image: PlanarImage, approximate_box: BoundingBox) -> FaceDetection | None:
        parameters = self._parameters
        matrix, window_to_image = approximate_box.compute_window_transform(
            parameters.window_face_size_px, parameters.window_side_px
        )
        window = image.warp_luma(matrix, self._window_size_wh)
        faces = [
            face.scale_and_translate(*window_to_image)
            for face in self._window_decoder.detect_faces(window, parameters.min_verification_confidence)
        ]
        return max(faces, key=lambda face: face.box.compute_iou(approximate_box), default=None)

    def refine_landmarks(self, image: PlanarImage, face: FaceDetection) -> FaceDetection:
        parameters = self._parameters
        matrix = estimate_similarity_transform(face.landmarks, self._refinement_landmarks)
        expected_landmarks = transform_points(face.landmarks, matrix)
        window = image.warp_affine(matrix, self._window_size_wh)
        _, landmarks, confidences = self._window_decoder.predict_anchors(
            window, parameters.min_proposal_confidence
        )
        confidences *= (
            np.abs(landmarks - expected_landmarks).max(axis=(1, 2)) < parameters.max_refinement_shift_px
        )
        if not (confidence := float(confidences.max(initial=0))):
            return face
        weights = confidences**2 * (confidences >= parameters.min_vote_confidence_ratio * confidence)
        mean_landmarks = (weights @ landmarks.reshape(-1, 10)).reshape(5, 2) / weights.sum()
        is_certain = (face.confidence + confidence) / 2 >= parameters.min_upright_confidence
        return FaceDetection(
            face.box,
            transform_points(mean_landmarks, cv2.invertAffineTransform(matrix)),
            face.confidence,
            orientation_status=OrientationStatus.CERTAIN if is_certain else OrientationStatus.ASSUMED,
        )


class _AnchorPredictions(NamedTuple):
    boxes_xywh: FloatArray
    """(anchors, 4)"""
    landmarks: FloatArray
    """(anchors, 5, 2)"""
    confidences: FloatArray
    """(anchors,)"""


class _YuNetDecoder:
    """Runs YuNet and decodes its predictions."""

    def __init__(
        self,
        path: Path,
        size_wh: tuple[int, int],
        device: str,
        nms_iou_threshold: float,
    ) -> None:
        self._session: InferenceSession = OpenVinoSession(merge_heads(read_graph(path)), size_wh, device)
        self._nms_iou_threshold = nms_iou_threshold

    def predict_anchors(self, pixels: ImageArray, min_confidence: float) -> _AnchorPredictions:
        """Return the prediction of every anchor above `min_confidence` in BGR `pixels`."""
        predictions = self._session.run_batch(pixels[None])[0]
        anchor_indices = np.flatnonzero(predictions[:, 0] > min_confidence**2)
        predictions = predictions[anchor_indices]
        anchors = _generate_anchors(*pixels.shape[:2])[anchor_indices]
        origins, strides = anchors[:, :2], anchors[:, 2:]
        sizes_wh = np.exp(predictions[:, 3:5]) * strides
        return _AnchorPredictions(
            np.hstack([origins + predictions[:, 1:3] * strides - sizes_wh / 2, sizes_wh]),
            origins[:, None] + predictions[:, 5:].reshape(-1, 5, 2) * strides[:, None],
            np.sqrt(predictions[:, 0]),
        )

    def detect_faces(self, pixels: ImageArray, min_confidence: float) -> list[FaceDetection]:
        """Return the detections above `min_confidence` in BGR `pixels`, after non-maximum suppression."""
        predictions = self.predict_anchors(pixels, min_confidence)
        boxes, confidences = predictions.boxes_xywh.tolist(), predictions.confidences.tolist()
        return [
            FaceDetection(BoundingBox(*boxes[index]), predictions.landmarks[index], confidences[index])
            for index in cv2.dnn.NMSBoxes(boxes, confidences, min_confidence, self._nms_iou_threshold)
        ]


@lru_cache(maxsize=32)
def _generate_anchors(height: int, width: int) -> FloatArray:
    """Return (anchors, 3): the x, y and stride for each row of predictions."""
    grids = [np.mgrid[0:height:stride, 0:width:stride, stride : stride + 1] for stride in STRIDES]
    return np.concatenate([grid.reshape(3, -1).T[:, [1, 0, 2]] for grid in grids]).astype(float)
