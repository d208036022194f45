"""The OpenVINO implementation of `InferenceSession`, which runs on the calling thread only."""

import io
import os
import sys
from pathlib import Path
from typing import Any, Self

import numpy as np

from facestream.core.arrays import FloatArray, ImageArray
from facestream.core.errors import SetupError

# Importing OpenVINO imports its model converter, which sends telemetry to Intel. A None entry in
# `sys.modules` makes these imports raise ImportError, which OpenVINO handles.
sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))  # type: ignore[arg-type]

# This import must stay eager: `_initialize_bindings` relies on the import lock of this module.
import openvino  # noqa: E402

type Graph = Any
"""An `openvino.Model`."""
ops = openvino.opset13

# A `Core` is thread-safe. Sharing one loads each device plugin and model front end only once.
_CORE = openvino.Core()

# Camera threads and workers already use every CPU, so a thread pool per network would only add contention.
_CPU_OPTIONS = {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
# If this variable limits the instruction set, OpenVINO still selects bf16, and then emulates it or fails.
if "ONEDNN_MAX_CPU_ISA" in os.environ:
    _CPU_OPTIONS["INFERENCE_PRECISION_HINT"] = "f32"


def require_device(device: str) -> None:
    """Raise `SetupError` unless `device`, such as `GPU` or `GPU.1`, is available."""
    if device == "CPU":  # Listing the devices loads every driver.
        return
    available_devices = openvino.Core().available_devices  # A temporary `Core` unloads the unused drivers.
    if device not in {*available_devices, *(name.partition(".")[0] for name in available_devices)}:
        raise SetupError(
            f"device: OpenVINO finds no {device} on this machine, only {', '.join(available_devices)}"
        )


def describe_cpu_runtime() -> str:
    """Return the properties of this process that a network compiled for the CPU depends on."""
    properties = [
        _CORE.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    return repr((openvino.get_version(), properties, _CPU_OPTIONS, os.environ.get("ONEDNN_MAX_CPU_ISA")))


def read_graph(path: Path) -> Graph:
    return _CORE.read_model(path)


def create_graph(output: Any, parameters: Any) -> Graph:
    """Return the graph that computes the node `output` from the input nodes `parameters`."""
    return openvino.Model([output], parameters)


def get_declared_batch_size(graph: Graph) -> int | None:
    """Return the first dimension of the input of `graph`, or None if it is dynamic."""
    dimension = graph.inputs[0].get_partial_shape()[0]
    return dimension.get_length() if dimension.is_static else None


class OpenVinoSession:
    """`graph` compiled for `batch_size` images of `size_wh`. A dimension of -1 may vary between calls.

    The graph receives (pixel value - mean) / std.
    """

    def __init__(
        self,
        graph: Graph,
        size_wh: tuple[int, int],
        device: str = "CPU",
        *,
        batch_size: int = 1,
        pixel_mean_and_std: tuple[float, float] = (0, 1),
    ) -> None:
        self.max_batch_size = batch_size
        graph = graph.clone()
        graph.reshape({graph.inputs[0]: [self.max_batch_size, 3, size_wh[1], size_wh[0]]})
        preprocessor = openvino.preprocess.PrePostProcessor(graph)
        preprocessor.input(0).tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        preprocessor.input(0).model().set_layout(openvino.Layout("NCHW"))
        if pixel_mean_and_std != (0, 1):
            mean, std = map(float, pixel_mean_and_std)
            preprocessor.input(0).preprocess().convert_element_type(openvino.Type.f32).mean(mean).scale(std)
        if device.startswith("NPU") and graph.is_dynamic():  # The NPU plugin compiles only static shapes.
            device = "CPU"
        options = _CPU_OPTIONS if device == "CPU" else {}
        self._request = _CORE.compile_model(preprocessor.build(), device, options).create_infer_request()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Load the result of `to_bytes` of a CPU session with an equal `describe_cpu_runtime()`."""
        session, compiled_model = cls.__new__(cls), _CORE.import_model(io.BytesIO(data), "CPU", _CPU_OPTIONS)
        session.max_batch_size = compiled_model.input(0).get_partial_shape()[0].get_length()
        session._request = compiled_model.create_infer_request()
        return session

    def to_bytes(self) -> bytes:
        return self._request.get_compiled_model().export_model().getvalue()

    def run_batch(self, images: ImageArray) -> FloatArray:
        return self._request.infer(images, share_inputs=True, share_outputs=True)[0]


def _initialize_bindings() -> None:
    """Run one trivial inference, so that the bindings' one-time NumPy setup happens on a single thread.

    If two threads make the process's first `infer` call concurrently, one waits for a C++ static guard
    while it holds the GIL, and the other waits for the GIL while it holds that guard.
    """
    parameter = ops.parameter([1, 3, 1, 1], np.float32)
    session = OpenVinoSession(create_graph(parameter, [parameter]), (1, 1))
    session.run_batch(np.zeros((1, 1, 1, 3), np.uint8))


# The import lock keeps every other thread from using `OpenVinoSession` until this has returned.
_initialize_bindings()
