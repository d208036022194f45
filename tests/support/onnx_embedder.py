"""A small generated network with the interface of an ArcFace model, and its manifest file."""

import hashlib
import json

import numpy as np
import onnx
import yaml
from onnx import TensorProto, helper, numpy_helper
from scipy.ndimage import gaussian_laplace

DIMENSION = 512
POOL_SIDE_PX = 4
GRID_SIDE = 112 // POOL_SIDE_PX
FEATURE_COUNT = 3 * GRID_SIDE**2


def _generate_projection():
    """Return random (features, DIMENSION) weights that respond to edges and not to uniform brightness."""
    weights = np.random.default_rng(0).normal(size=(3, GRID_SIDE, GRID_SIDE, DIMENSION))
    return gaussian_laplace(weights, 1.2, axes=(1, 2)).reshape(FEATURE_COUNT, DIMENSION).astype(np.float32)


PROJECTION = _generate_projection()


def write_network(path, batch_size=None):
    """Write a random projection of the pooled pixels. A `batch_size` of None is dynamic."""
    nodes = [
        helper.make_node(
            "AveragePool", ["input"], ["pooled"], kernel_shape=[POOL_SIDE_PX] * 2, strides=[POOL_SIDE_PX] * 2
        ),
        helper.make_node("Reshape", ["pooled", "shape"], ["features"]),
        helper.make_node("MatMul", ["features", "projection"], ["embedding"]),
    ]
    constants = {"shape": np.array([batch_size or -1, FEATURE_COUNT]), "projection": PROJECTION}
    graph = helper.make_graph(
        nodes,
        "embedder",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [batch_size or "N", 3, 112, 112])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [batch_size or "N", DIMENSION])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def write_manifest(path, network_path, **fields):
    """Write the manifest of `network_path`, which is in the same directory, as JSON or YAML."""
    sha256 = hashlib.sha256(network_path.read_bytes()).hexdigest()
    entry = {
        "files": [{"filename": network_path.name, "sha256": sha256}],
        "licence": "MIT",
        "calibration": "calibration.npz",
    }
    serialize = json.dumps if path.suffix == ".json" else yaml.safe_dump
    path.write_text(serialize(entry | fields))
    return path
