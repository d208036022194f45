"""Resolving a value of the `embedder` setting to the networks and the model file that it stands for."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from facestream.core.errors import SetupError
from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.inference.manifest import MANIFEST, EmbedderEntry, NetworkEntry, combine_embedder_ids
from facestream.settings.embedder import SHIPPED_EMBEDDER_NAMES
from facestream.settings.yaml_loader import read_yaml


@dataclass(frozen=True)
class EmbedderSpecification:
    reference: str
    """The value of the `embedder` setting that selects it."""
    entries: tuple[EmbedderEntry, ...]
    detector: NetworkEntry
    template_dimension: int
    calibration_path: Path

    @property
    def embedder_id(self) -> str:
        return combine_embedder_ids([entry.embedder_id for entry in self.entries])

    @property
    def networks(self) -> tuple[NetworkEntry, ...]:
        return self.detector, *self.entries

    @property
    def is_shipped(self) -> bool:
        return self.reference in SHIPPED_EMBEDDER_NAMES


def load_specification(reference: str) -> EmbedderSpecification:
    """Return the specification of a shipped embedder's name, or of the manifest file at a path."""
    if combination := MANIFEST.combinations.get(reference):
        return EmbedderSpecification(
            reference,
            tuple(MANIFEST.embedders[name] for name in combination.embedders),
            MANIFEST.networks[combination.detector],
            combination.template_dimension,
            SHIPPED_MODELS_DIRECTORY / combination.calibration,
        )
    if entry := MANIFEST.embedders.get(reference):
        manifest_directory = SHIPPED_MODELS_DIRECTORY
    else:
        entry, manifest_directory = _read_manifest_file(Path(reference)), Path(reference).parent
    return EmbedderSpecification(
        reference,
        (entry,),
        MANIFEST.networks[entry.detector],
        entry.template_dimension,
        manifest_directory / entry.calibration,
    )


def _read_manifest_file(path: Path) -> EmbedderEntry:
    """Read a user's entry. If it has no source, its file names become absolute paths."""
    try:
        if path.suffix.lower() == ".json":
            entry = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=EmbedderEntry)
        else:
            entry = msgspec.convert(read_yaml(path), EmbedderEntry, strict=False)
    except OSError as error:
        raise SetupError(f"cannot read the embedder manifest {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise SetupError(f"invalid embedder manifest {path}: {error}") from None
    if entry.has_source:
        return entry
    files = [msgspec.structs.replace(file, filename=str(path.parent / file.filename)) for file in entry.files]
    return msgspec.structs.replace(entry, files=tuple(files))
