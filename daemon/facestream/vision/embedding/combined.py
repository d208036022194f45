"""An embedder that consists of several networks."""

import math
from collections.abc import Sequence

import numpy as np

from facestream.core.arrays import FloatArray, ImageArray, normalize_l2
from facestream.vision.embedding.types import FaceEmbedder


class CombinedEmbedder:
    """Concatenates the L2-normalized embeddings of `embedders`, of which the last must be the fastest."""

    def __init__(self, embedders: Sequence[FaceEmbedder]) -> None:
        self._embedders = embedders
        self.dimension = sum(embedder.dimension for embedder in embedders)
        self.embedding_norm = math.sqrt(len(embedders))

    def embed_faces(self, crops: ImageArray) -> FloatArray:
        return self.complete_embeddings(crops, self.embed_partially(crops))

    def embed_partially(self, crops: ImageArray) -> FloatArray:
        """Return the last columns of `embed_faces`, for which only the last network runs."""
        return normalize_l2(self._embedders[-1].embed_faces(crops))

    def complete_embeddings(self, crops: ImageArray, partial_embeddings: FloatArray) -> FloatArray:
        """Return the result of `embed_faces`, given that of `embed_partially`."""
        parts = [normalize_l2(embedder.embed_faces(crops)) for embedder in self._embedders[:-1]]
        return np.hstack([*parts, partial_embeddings])
