"""The type of the `embedder` setting: the name of a shipped embedder, or the path of a manifest file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from facestream.settings.types import resolve_config_path

DEFAULT_EMBEDDER_NAME = "sface+intel-0095"
FALLBACK_EMBEDDER_NAME = "sface"
"""Used if the default's files cannot be obtained. An installation of release 0.2.0 has its files."""
SHIPPED_EMBEDDER_NAMES = (DEFAULT_EMBEDDER_NAME, FALLBACK_EMBEDDER_NAME, "intel-0095")
MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


def _resolve_embedder_reference(reference: str, info: ValidationInfo) -> str:
    if reference.lower() in SHIPPED_EMBEDDER_NAMES:
        return reference.lower()
    if Path(reference).suffix.lower() not in MANIFEST_SUFFIXES:
        raise ValueError(
            f"is not an embedder (allowed: {', '.join(SHIPPED_EMBEDDER_NAMES)}, "
            "or the path of a .yaml or .json manifest file)"
        )
    return str(resolve_config_path(reference, info))


EmbedderReference = Annotated[str, AfterValidator(_resolve_embedder_reference)]
"""One of `SHIPPED_EMBEDDER_NAMES`, or an absolute path."""
