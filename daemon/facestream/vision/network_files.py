"""The complete set of network files that a configuration needs."""

from pathlib import Path

from facestream.inference.download import clear_download_failure, ensure_network
from facestream.inference.manifest import MANIFEST, NetworkEntry
from facestream.settings.embedder import DEFAULT_EMBEDDER_NAME
from facestream.settings.models import Settings
from facestream.vision.embedding.selection import is_selection_automatic, select_embedder
from facestream.vision.embedding.specification import load_specification
from facestream.vision.profile import LIVENESS_NETWORK_NAMES


def list_required_networks(settings: Settings) -> list[NetworkEntry]:
    """Return the networks with which no function is reduced: no fallback embedder, and liveness included."""
    if settings.profile == "classic":
        return []
    specification = (
        load_specification(DEFAULT_EMBEDDER_NAME)
        if is_selection_automatic(settings)
        else select_embedder(settings).specification
    )
    return [*specification.networks, *(MANIFEST.networks[name] for name in LIVENESS_NETWORK_NAMES)]


def download_network_files(settings: Settings) -> list[Path]:
    """Download the missing files of `list_required_networks`, verify all of them, and return their paths."""
    clear_download_failure(settings.models)
    entries = list_required_networks(settings)
    for entry in entries:
        ensure_network(entry, settings.models)
    return [settings.models / file.filename for entry in entries for file in entry.files]
