"""The neural profile's aligner, and the embedders that manifest entries describe."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.errors import SetupError
from facestream.inference.manifest import Alignment, EmbedderEntry
from facestream.inference.openvino_backend import OpenVinoSession, get_declared_batch_size, read_graph
from facestream.inference.session import InferenceSession
from facestream.inference.session_cache import load_cached_session
from facestream.media.image import PlanarImage
from facestream.vision.alignment import CROP_SIDE_PX, REFERENCE_LANDMARKS, estimate_similarity_transform
from facestream.vision.embedding.combined import CombinedEmbedder
from facestream.vision.embedding.quantization.schemes import find_quantization_scheme
from facestream.vision.embedding.types import FaceEmbedder


class ArcFaceAligner:
    """Produces the one crop from which every neural embedder derives its input."""

    crop_shape: tuple[int, ...] = (CROP_SIDE_PX, CROP_SIDE_PX, 3)

    def align_face(self, image: PlanarImage, landmarks: FloatArray) -> ImageArray:
        return image.warp_affine(estimate_similarity_transform(landmarks), (CROP_SIDE_PX, CROP_SIDE_PX))


class InputConverter:
    """Converts an ArcFace crop to the geometry and channel order of an entry's network."""

    def __init__(self, entry: EmbedderEntry) -> None:
        side_px, landmarks = entry.alignment.side_px, entry.alignment.landmarks
        self.size_wh = (side_px, side_px)
        self._is_rgb = entry.preprocessing.channel_order == "RGB"
        self._matrix = None
        if entry.alignment != Alignment():
            fractions = np.array(landmarks) if landmarks else REFERENCE_LANDMARKS / CROP_SIDE_PX
            self._matrix = estimate_similarity_transform(REFERENCE_LANDMARKS, fractions * side_px)

    def convert_crop(self, crop: ImageArray) -> ImageArray:
        if self._matrix is not None:
            crop = cv2.warpAffine(crop, self._matrix, self.size_wh, borderMode=cv2.BORDER_REPLICATE)
        return cv2.cvtColor(crop, cv2.COLOR_BGR2RGB) if self._is_rgb else crop


class NetworkEmbedder:
    """Loads its network on first use: every thread has an instance, but capture threads never embed."""

    def __init__(self, entry: EmbedderEntry, path: Path, device: str) -> None:
        self._entry, self._path, self._device = entry, path, device
        self._converter, self._scheme = InputConverter(entry), find_quantization_scheme(entry, device)
        self.dimension = entry.dimension

    @cached_property
    def _session(self) -> InferenceSession:
        if not self._scheme:
            return self._compile_session()
        source_paths = [Path(__file__), *self._scheme.list_source_paths()]
        return load_cached_session(
            self._path.parent, self._entry.embedder_id, source_paths, self._compile_session
        )

    def _compile_session(self) -> OpenVinoSession:
        size_wh, preprocessing = self._converter.size_wh, self._entry.preprocessing
        try:
            graph = read_graph(self._path)
            if self._scheme:
                graph = self._scheme.quantize_graph(graph, np.load(self._scheme.ranges_path))
            # A fixed batch size is kept, because the graph's constants may depend on it.
            return OpenVinoSession(
                graph,
                size_wh,
                self._device,
                batch_size=get_declared_batch_size(graph) or 1,
                pixel_mean_and_std=(preprocessing.mean, preprocessing.std),
            )
        except RuntimeError as error:
            raise SetupError(
                f"cannot load {self._path} as a network with one (N, 3, {size_wh[1]}, {size_wh[0]}) input: "
                f"{str(error).strip().splitlines()[-1]}"
            ) from None

    def embed_faces(self, crops: ImageArray) -> FloatArray:
        session, embeddings = self._session, np.empty((len(crops), self.dimension), np.float32)
        batch = np.zeros((session.max_batch_size, *self._converter.size_wh, 3), np.uint8)
        for start in range(0, len(crops), len(batch)):
            batch_crops = crops[start : start + len(batch)]
            for index, crop in enumerate(batch_crops):
                batch[index] = self._converter.convert_crop(crop)
            outputs = session.run_batch(batch)
            if outputs.size != len(batch) * self.dimension:
                raise SetupError(
                    f"{self._path} returns {outputs.size // len(batch)} values per face, "
                    f"but `dimension` in its manifest is {self.dimension}"
                )
            embeddings[start : start + len(batch)] = outputs.reshape(len(batch), -1)[: len(batch_crops)]
        return embeddings


def create_embedder(entries: Sequence[EmbedderEntry], paths: Sequence[Path], device: str) -> FaceEmbedder:
    """Return the embedder of `entries`, whose graphs are at `paths`."""
    embedders = [NetworkEmbedder(entry, path, device) for entry, path in zip(entries, paths, strict=True)]
    return embedders[0] if len(embedders) == 1 else CombinedEmbedder(embedders)
