"""Selecting the quantization of an embedding network.

The 8-bit and floating-point embeddings agree closely enough to share a gallery and a calibration.
"""

import platform
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from facestream.core.arrays import FloatArray
from facestream.core.files import SHIPPED_MODELS_DIRECTORY
from facestream.inference.graph_nodes import Node
from facestream.inference.manifest import MANIFEST, EmbedderEntry
from facestream.inference.openvino_backend import Graph
from facestream.vision.embedding.quantization import dense_convolutions, sface


class QuantizationScheme(NamedTuple):
    ranges_path: Path
    find_activation_nodes: Callable[[Graph], list[Node]]
    quantize_graph: Callable[[Graph, FloatArray], Graph]

    def list_source_paths(self) -> list[Path]:
        """Return the files that, with the network, determine the quantized graph."""
        return [self.ranges_path, *sorted(Path(__file__).parent.glob("*.py"))]


SCHEMES_BY_EMBEDDER_NAME = {
    name: QuantizationScheme(
        SHIPPED_MODELS_DIRECTORY / f"{name}-ranges.npy", module.find_activation_nodes, module.quantize_graph
    )
    for name, module in (("sface", sface), ("intel-0095", dense_convolutions))
}


def find_quantization_scheme(entry: EmbedderEntry, device: str) -> QuantizationScheme | None:
    """Return the scheme for `entry`, or None if it runs in floating point on `device`."""
    # OpenVINO has integer kernels only for x86.
    if device == "CPU" and platform.machine() == "x86_64":
        for name, scheme in SCHEMES_BY_EMBEDDER_NAME.items():
            if MANIFEST.embedders[name].embedder_id == entry.embedder_id:
                return scheme
    return None
