"""Reading the nodes and constants of an OpenVINO graph, for rewriting it at load time."""

from typing import Any

from facestream.core.arrays import FloatArray
from facestream.inference.openvino_backend import Graph

type Node = Any
"""An `openvino.Node`."""


def find_nodes(graph: Graph, type_name: str) -> list[Node]:
    return [node for node in graph.get_ordered_ops() if node.get_type_name() == type_name]


def get_input_node(node: Node, input_index: int) -> Node:
    return node.input_value(input_index).get_node()


def get_constant_input(node: Node, input_index: int) -> FloatArray:
    """Return the constant that feeds input `input_index` of `node`, skipping any reshape nodes."""
    source = get_input_node(node, input_index)
    return source.get_data() if source.get_type_name() == "Constant" else get_constant_input(source, 0)
