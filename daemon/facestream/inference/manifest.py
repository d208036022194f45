"""The schema of manifest entries, and the shipped ones in `models/manifest.json`."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from facestream.core.files import SHIPPED_MODELS_DIRECTORY

# The limit of an ONNX file without external data.
MAX_WEIGHT_FILE_BYTES = 2 << 30

type _Point = tuple[Annotated[float, Meta(ge=0, le=1)], Annotated[float, Meta(ge=0, le=1)]]
type _Dimension = Annotated[int, Meta(ge=2, le=4096)]


class _Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class WeightFile(_Record, frozen=True):
    filename: str
    """The name at the source and in the models directory; or, if the network has no source, a path."""
    sha256: Annotated[str, Meta(pattern=r"\A[0-9a-fA-F]{64}\Z")]
    size_bytes: Annotated[int, Meta(ge=1, le=MAX_WEIGHT_FILE_BYTES)] = MAX_WEIGHT_FILE_BYTES
    """A download is aborted when it exceeds this size."""

    def has_matching_checksum(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256.lower()


class NetworkEntry(_Record, frozen=True, kw_only=True):
    files: Annotated[tuple[WeightFile, ...], Meta(min_length=1, max_length=16)]
    """The graph, then any files that it refers to."""
    licence: str
    url: Annotated[str, Meta(pattern=r"\Ahttps?://\S+\Z")] | None = None
    """The URL of the directory that contains `files`."""
    repository: Annotated[str, Meta(pattern=r"\A[\w.-]+/[\w.-]+\Z")] | None = None
    """The Hugging Face repository that contains `files`, as `owner/name`."""

    def __post_init__(self) -> None:
        if self.url and self.repository:
            raise ValueError("`url` and `repository` are mutually exclusive")
        if self.has_source and any("/" in file.filename for file in self.files):
            raise ValueError("a `filename` that is downloaded cannot contain a directory")

    @property
    def has_source(self) -> bool:
        return bool(self.url or self.repository)


class Alignment(_Record, frozen=True):
    """The geometry of a network's input."""

    side_px: Annotated[int, Meta(ge=32, le=512)] = 112
    landmarks: tuple[_Point, _Point, _Point, _Point, _Point] | None = None
    """The eyes, nose and mouth corners, as fractions of the side. None means the ArcFace positions."""


class Preprocessing(_Record, frozen=True):
    """The network receives (pixel value - `mean`) / `std`. The defaults map 0..255 to -1..1."""

    channel_order: Literal["RGB", "BGR"] = "RGB"
    mean: Annotated[float, Meta(ge=0, le=255)] = 127.5
    std: Annotated[float, Meta(gt=0, le=256)] = 127.5


class EmbedderEntry(NetworkEntry, frozen=True, kw_only=True):
    """An embedding network. A user's manifest file contains one such entry."""

    alignment: Alignment = Alignment()
    preprocessing: Preprocessing = Preprocessing()
    dimension: _Dimension = 512
    template_dimension: _Dimension = 289
    """The number of principal components to fit. The square of a prime fills the orthogonal partitions."""
    calibration: str
    """The path of the model file, relative to the manifest."""
    detector: Literal["yunet-n", "yunet-2023mar"] = "yunet-n"

    def __post_init__(self) -> None:
        super().__post_init__()
        # `facestream calibrate` overwrites this path, so it must not be the weights or the manifest.
        if not self.calibration.lower().endswith(".npz"):
            raise ValueError(f"`calibration` must be the path of an .npz file, not {self.calibration!r}")

    @property
    def embedder_id(self) -> str:
        """A hash of everything that determines the embedding of a crop."""
        alignment, preprocessing = self.alignment, self.preprocessing
        return _compute_short_hash(
            [file.sha256.lower() for file in self.files],
            (alignment.side_px, alignment.landmarks),
            (preprocessing.channel_order, preprocessing.mean, preprocessing.std),
        )


class CombinationEntry(_Record, frozen=True):
    """Several embedders whose normalized embeddings are concatenated."""

    embedders: tuple[str, ...]
    template_dimension: int
    calibration: str
    detector: str = "yunet-n"


class Manifest(_Record, frozen=True):
    networks: dict[str, NetworkEntry]
    """The detectors and the liveness classifiers."""
    embedders: dict[str, EmbedderEntry]
    combinations: dict[str, CombinationEntry]


def combine_embedder_ids(embedder_ids: list[str]) -> str:
    """Return the id of the combination of `embedder_ids`, which for one embedder is its own id."""
    return embedder_ids[0] if len(embedder_ids) == 1 else _compute_short_hash(*embedder_ids)


def _compute_short_hash(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:12]


MANIFEST = msgspec.json.decode((SHIPPED_MODELS_DIRECTORY / "manifest.json").read_bytes(), type=Manifest)
