"""Merging YuNet's twelve output heads into one for each stride, which saves a fifth of its time.

Each head is a pointwise convolution and a depthwise one. Two of the four have a single channel, for which
OpenVINO has no vectorized kernel. The merged head has 16, and computes the same values.
"""

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.inference.graph_nodes import Node, get_constant_input, get_input_node
from facestream.inference.openvino_backend import Graph, create_graph, ops

STRIDES = (8, 16, 32)
_HEAD_NAMES = ("cls", "obj", "bbox", "kps")
_CHANNEL_COUNT = 16


def merge_heads(graph: Graph) -> Graph:
    """Return a graph whose output is (1, anchors, 15): squared confidence, 4 box and 10 landmark values."""
    values = ops.concat([_merge_stride_heads(graph, stride) for stride in STRIDES], 1)
    class_logits, object_logits, geometry = ops.variadic_split(values, 2, [1, 1, -1]).outputs()
    squared_confidences = ops.multiply(ops.sigmoid(class_logits), ops.sigmoid(object_logits))
    return create_graph(ops.concat([squared_confidences, geometry], 2), graph.get_parameters())


def _merge_stride_heads(graph: Graph, stride: int) -> Node:
    """Return the (1, anchors, 16) values of the heads of `stride`, before their activation."""
    depthwise_layers = [
        _find_bias_addition(graph.output(f"{name}_{stride}").get_node()) for name in _HEAD_NAMES
    ]
    pointwise_layers = [_find_bias_addition(get_input_node(layer, 0)) for layer in depthwise_layers]
    features = get_input_node(pointwise_layers[0], 0).input_value(0)
    weights, bias = _concatenate_layers(pointwise_layers)
    node = ops.add(ops.convolution(features, weights, [1, 1], [0, 0], [0, 0], [1, 1]), bias)
    weights, bias = _concatenate_layers(depthwise_layers)
    node = ops.add(ops.group_convolution(node, weights[:, None], [1, 1], [1, 1], [1, 1], [1, 1]), bias)
    return ops.reshape(ops.transpose(node, [0, 2, 3, 1]), [1, -1, _CHANNEL_COUNT], False)


def _find_bias_addition(node: Node) -> Node:
    """Return the addition that ends the last convolution layer at or before `node`."""
    return node if node.get_type_name() == "Add" else _find_bias_addition(get_input_node(node, 0))


def _concatenate_layers(additions: list[Node]) -> tuple[FloatArray, FloatArray]:
    """Return the (outputs, inputs, height, width) weights and the (1, outputs, 1, 1) bias of all layers."""
    weights = np.concatenate([get_constant_input(get_input_node(node, 0), 1) for node in additions])
    bias = np.concatenate([get_constant_input(node, 1).ravel() for node in additions])
    return weights, bias.reshape(1, -1, 1, 1)
