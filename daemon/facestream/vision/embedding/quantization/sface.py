"""8-bit quantization of SFace at load time, which more than halves its inference time.

The network is a sequence of convolutions, each with batch normalization and PReLU, then one dense layer. The
ranges of its channels differ by orders of magnitude, which one scale per layer cannot represent. PReLU
commutes with a positive factor, so each channel is scaled down in one layer's weights and up again in the
next layer's (cross-layer equalization).
"""

from typing import Any, NamedTuple

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.inference.graph_nodes import Node, find_nodes, get_constant_input, get_input_node
from facestream.inference.openvino_backend import Graph, create_graph, ops
from facestream.vision.embedding.quantization.primitives import (
    DEFAULT_QUANTIZATION_PARAMETERS,
    MAX_DENSE_WEIGHT,
    MAX_DEPTHWISE_WEIGHT,
    QuantizationParameters,
    compute_activation_limits,
    quantize_weights,
)

# The height and width of the dense layer's input.
_FEATURE_MAP_SHAPE = (7, 7)


class ConvolutionLayer(NamedTuple):
    weights: FloatArray
    """(outputs, inputs, height, width), with batch normalization folded in. A depthwise layer has 1 input."""
    bias: FloatArray
    prelu_slopes: FloatArray
    strides: list[int]
    padding: list[int]

    @property
    def is_depthwise(self) -> bool:
        return self.weights.shape[1] == 1


def find_activation_nodes(graph: Graph) -> list[Node]:
    """Return the nodes whose output ranges calibration measures, in topological order."""
    return find_nodes(graph, "PRelu")


def quantize_graph(
    graph: Graph,
    activation_ranges: FloatArray,
    parameters: QuantizationParameters = DEFAULT_QUANTIZATION_PARAMETERS,
) -> Graph:
    """Return the 8-bit equivalent of the SFace `graph`.

    `activation_ranges` is (3, channels of all layers): each channel's low, high and mean value on faces.
    Each channel is divided by a power of max(high, -low), which must be positive.
    """
    layers = [_read_layer(node) for node in find_activation_nodes(graph)]
    layer_ranges = np.split(activation_ranges, np.cumsum([len(layer.bias) for layer in layers])[:-1], axis=1)
    input_node = ops.parameter([1, 3, -1, -1], np.float32)
    node = ops.multiply(ops.subtract(input_node, np.float32(127.5)), np.float32(1 / 128))
    scales = np.ones(3, np.float32)
    means: Any = None
    for layer, next_layer, (low, high, mean) in zip(layers, [*layers[1:], None], layer_ranges, strict=True):
        output_scales = np.maximum(high, -low)
        if not (next_layer and next_layer.is_depthwise):
            output_scales = output_scales**parameters.dense_equalization_exponent
        node = _append_convolution(node, layer, scales, output_scales, means)
        limits = compute_activation_limits(low / output_scales, high / output_scales)
        node = ops.fake_quantize(node, *limits, *limits, 256)
        scales, means = output_scales, mean / output_scales
    weights, bias = _read_dense_layer(graph, len(scales))
    weights *= scales[:, None]
    # OpenVINO packs the weights of a convolution once, but without VNNI those of a `matmul` at every call.
    kernels = weights.reshape(*weights.shape[:2], *_FEATURE_MAP_SHAPE)
    weights_node, rounding_error = quantize_weights(kernels, MAX_DENSE_WEIGHT)
    bias -= rounding_error.sum(axis=(2, 3)) @ means
    node = ops.convolution(node, weights_node, [1, 1], [0, 0], [0, 0], [1, 1])
    return create_graph(ops.add(ops.reshape(node, [1, -1], False), bias), [input_node])


def _append_convolution(
    node: Node,
    layer: ConvolutionLayer,
    input_scales: FloatArray,
    output_scales: FloatArray,
    input_means: FloatArray | None,
) -> Node:
    """Return the output of `layer` on `node`, whose channels are divided by `input_scales`.

    The output's channels are divided by `output_scales`. If `input_means` is None, the weights stay in
    floating point: the first layer has too few input channels to benefit from quantization.
    """
    weights: Any = layer.weights / output_scales[:, None, None, None]
    bias = layer.bias / output_scales
    weights *= input_scales[:, None, None, None] if layer.is_depthwise else input_scales[:, None, None]
    if input_means is not None:
        max_weight = MAX_DEPTHWISE_WEIGHT if layer.is_depthwise else MAX_DENSE_WEIGHT
        weights, rounding_error = quantize_weights(
            weights[:, None] if layer.is_depthwise else weights, max_weight
        )
        # Bias correction: subtract the mean shift that rounding causes in each output.
        rounding_error = rounding_error.reshape(layer.weights.shape).sum(axis=(2, 3))
        bias -= rounding_error[:, 0] * input_means if layer.is_depthwise else rounding_error @ input_means
    create_convolution = ops.group_convolution if layer.is_depthwise else ops.convolution
    node = create_convolution(node, weights, layer.strides, layer.padding, layer.padding, [1, 1])
    return ops.prelu(ops.add(node, bias.reshape(1, -1, 1, 1)), layer.prelu_slopes.reshape(1, -1, 1, 1))


def _read_layer(activation: Node) -> ConvolutionLayer:
    """Return the convolution, batch normalization and PReLU that end in `activation`, as one layer."""
    normalization = get_input_node(activation, 0)
    convolution = get_input_node(normalization, 0)
    scale, shift = _fold_batch_normalization(normalization)
    attributes = convolution.get_attributes()
    weights = get_constant_input(convolution, 1) * scale[:, None, None, None]
    prelu_slopes = get_constant_input(activation, 1).ravel()
    return ConvolutionLayer(weights, shift, prelu_slopes, attributes["strides"], attributes["pads_begin"])


def _read_dense_layer(graph: Graph, channel_count: int) -> tuple[FloatArray, FloatArray]:
    """Return the (128, channel_count, positions) weights and the bias, with both normalizations folded in."""
    *_, input_normalization, output_normalization = find_nodes(graph, "BatchNormInference")
    input_scale, input_shift = _fold_batch_normalization(input_normalization)
    output_scale, output_shift = _fold_batch_normalization(output_normalization)
    weights = get_constant_input(find_nodes(graph, "MatMul")[0], 1)
    weights = weights.reshape(len(output_scale), channel_count, -1)
    bias_node = get_input_node(get_input_node(output_normalization, 0), 1)
    bias = weights.sum(axis=2) @ input_shift + get_constant_input(bias_node, 1)
    return weights * (output_scale[:, None] * input_scale)[..., None], bias * output_scale + output_shift


def _fold_batch_normalization(normalization: Node) -> tuple[FloatArray, FloatArray]:
    """Return the per-channel scale and shift that are equivalent to `normalization`."""
    gamma, beta, mean, variance = (get_constant_input(normalization, index) for index in range(1, 5))
    scale = gamma / np.sqrt(variance + normalization.get_attributes()["epsilon"])
    return scale, beta - mean * scale
