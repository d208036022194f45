"""8-bit quantization of the dense convolutions of a graph with folded batch normalization: Intel 0095.

Residual connections prevent folding a per-channel scale into the preceding layer, as for SFace. The
quantization node divides each channel instead, and the weights multiply it again. Depthwise convolutions and
the squeeze-and-excitation blocks stay in floating point: quantizing them adds error and saves little time.
"""

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.inference.graph_nodes import Node, find_nodes, get_constant_input, get_input_node
from facestream.inference.openvino_backend import Graph, ops
from facestream.vision.embedding.quantization.primitives import (
    DEFAULT_QUANTIZATION_PARAMETERS,
    MAX_DENSE_WEIGHT,
    QuantizationParameters,
    compute_activation_limits,
    quantize_weights,
)


def find_activation_nodes(graph: Graph) -> list[Node]:
    """Return the nodes whose output ranges calibration measures, in topological order."""
    return [get_input_node(convolution, 0) for convolution in _find_convolutions(graph)]


def quantize_graph(
    graph: Graph,
    activation_ranges: FloatArray,
    parameters: QuantizationParameters = DEFAULT_QUANTIZATION_PARAMETERS,
) -> Graph:
    """Quantize `graph` in place, and return it.

    `activation_ranges` is (3, channels of all layers): each channel's low, high and mean value on faces.
    """
    start = 0
    for convolution in _find_convolutions(graph):
        weights = get_constant_input(convolution, 1).astype(np.float32)
        low, high, mean = activation_ranges[:, start : start + weights.shape[1], None, None]
        start += weights.shape[1]
        scales = np.maximum(high, -low) ** parameters.dense_equalization_exponent
        limits = compute_activation_limits(low / scales, high / scales)
        input_limits = (limit * scales[None] for limit in limits)
        input_node = ops.fake_quantize(convolution.input_value(0), *input_limits, *limits, 256)
        weights_node, rounding_error = quantize_weights(weights * scales, MAX_DENSE_WEIGHT)
        convolution.set_arguments([input_node, weights_node])
        # Bias correction: subtract the mean shift that rounding causes in each output.
        (bias_input,) = convolution.output(0).get_target_inputs()
        addition = bias_input.get_node()
        shifts = (rounding_error * mean / scales).sum(axis=(1, 2, 3))
        bias = get_constant_input(addition, 1).astype(np.float32) - shifts[:, None, None]
        addition.set_argument(1, ops.constant(bias).output(0))
    graph.validate_nodes_and_infer_types()
    return graph


def _find_convolutions(graph: Graph) -> list[Node]:
    """Return the dense convolutions on feature maps, except the first, which has too few input channels."""
    convolutions = find_nodes(graph, "Convolution")[1:]
    return [node for node in convolutions if node.get_output_partial_shape(0)[2].get_length() > 1]
