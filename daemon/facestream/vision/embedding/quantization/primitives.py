"""The operations that all quantization schemes share."""

from dataclasses import dataclass

import numpy as np

from facestream.core.arrays import FloatArray
from facestream.inference.graph_nodes import Node
from facestream.inference.openvino_backend import ops

# CPUs without VNNI add two products in 16 bits, which full 8-bit weights would overflow.
MAX_DENSE_WEIGHT = 63
MAX_DEPTHWISE_WEIGHT = 127


@dataclass(frozen=True)
class QuantizationParameters:
    dense_equalization_exponent: float = 0.4
    """The power of its range by which a channel is divided if the next layer is not depthwise.

    A depthwise layer absorbs any per-channel scale without error, so there the exponent is 1. Other layers
    lose weight precision, so the range is split between activations and weights.
    """


DEFAULT_QUANTIZATION_PARAMETERS = QuantizationParameters()


def quantize_weights(weights: FloatArray, max_weight: int) -> tuple[Node, FloatArray]:
    """Return a node of integers within ±`max_weight` times one step per output, and its rounding error."""
    max_magnitudes = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
    steps = np.maximum(max_magnitudes, 1e-12) / max_weight
    integers = np.rint(weights / steps)
    node = ops.multiply(ops.convert(ops.constant(integers.astype(np.int8)), "f32"), steps)
    return node, integers * steps - weights


def compute_activation_limits(low: FloatArray, high: FloatArray) -> tuple[np.float32, np.float32]:
    """Return the limits of 256 levels that cover all channels, shifted so that one level is exactly zero."""
    lowest = min(float(low.min()), 0)
    step = (high.max() - lowest) / 255
    shifted_low = round(lowest / step) * step
    return np.float32(shifted_low), np.float32(shifted_low + 255 * step)
