"""The interfaces of face aligners and embedders."""

from typing import Protocol

from facestream.core.arrays import FloatArray, ImageArray
from facestream.media.image import PlanarImage


class FaceAligner(Protocol):
    """Produces an embedder's input. It runs in the capture process, and loads no network."""

    crop_shape: tuple[int, ...]

    def align_face(self, image: PlanarImage, landmarks: FloatArray) -> ImageArray:
        """Return the face with the (5, 2) `landmarks`, warped to an 8-bit crop of `crop_shape`."""


class FaceEmbedder(Protocol):
    """Converts aligned crops to embeddings. An instance is not thread-safe."""

    dimension: int

    def embed_faces(self, crops: ImageArray) -> FloatArray:
        """Return a new (N, dimension) float32 array for (N, *crop_shape) `crops`."""
