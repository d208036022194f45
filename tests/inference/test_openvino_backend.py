"""Device selection, and the side effects of importing the backend, each tested in a new process."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from facestream.inference import openvino_backend
from tests.support.system import TIMEOUT_S

CONCURRENT_FIRST_INFERENCE_SCRIPT = """
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from facestream.inference.openvino_backend import OpenVinoSession, create_graph, ops

THREAD_COUNT = 4
barrier = threading.Barrier(THREAD_COUNT)

def run_inference(value):
    parameter = ops.parameter([1, 3, 8, 8], np.float32)
    session = OpenVinoSession(create_graph(ops.relu(parameter), [parameter]), (8, 8))
    images = np.full((1, 8, 8, 3), value, np.uint8)
    barrier.wait()
    return int(session.run_batch(images).max())

with ThreadPoolExecutor(THREAD_COUNT) as executor:
    print(*executor.map(run_inference, range(THREAD_COUNT)))
"""

LIST_MODULES_SCRIPT = """
import sys

import facestream.inference.openvino_backend

print(*(name for name, module in sys.modules.items() if module))
"""


def run_script(script):
    """Return the whitespace-separated tokens that `script` prints."""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


# Without the inference at import time, most of these processes deadlock.
@pytest.mark.parametrize("repetition", range(4))
def test_concurrent_first_inferences_complete(repetition):
    assert run_script(CONCURRENT_FIRST_INFERENCE_SCRIPT) == ["0", "1", "2", "3"]


def test_telemetry_modules_are_not_imported():
    module_names = run_script(LIST_MODULES_SCRIPT)
    assert "openvino" in module_names
    assert [name for name in module_names if "telemetry" in name] == []


@pytest.mark.parametrize(
    ("device", "size_wh", "expected_device"),
    [("NPU", (-1, -1), "CPU"), ("NPU.1", (8, -1), "CPU"), ("NPU", (8, 8), "NPU"), ("GPU", (-1, -1), "GPU")],
)
def test_npu_compiles_only_static_shapes(monkeypatch, device, size_wh, expected_device):
    core, requested_devices = openvino_backend._CORE, []

    def compile_model(graph, requested_device, options):
        requested_devices.append(requested_device)
        return core.compile_model(graph, "CPU", options)

    monkeypatch.setattr(openvino_backend, "_CORE", SimpleNamespace(compile_model=compile_model))
    parameter = openvino_backend.ops.parameter([1, 3, 8, 8], np.float32)
    graph = openvino_backend.create_graph(openvino_backend.ops.relu(parameter), [parameter])
    session = openvino_backend.OpenVinoSession(graph, size_wh, device)
    assert session.run_batch(np.full((1, 8, 8, 3), 7, np.uint8)).max() == 7
    assert requested_devices == [expected_device]
