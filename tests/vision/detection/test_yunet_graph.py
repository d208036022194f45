"""The merged heads against the network's own outputs."""

import cv2
import numpy as np
import pytest

from facestream.inference.manifest import MANIFEST
from facestream.inference.openvino_backend import OpenVinoSession, create_graph, read_graph
from facestream.vision.detection.yunet_graph import STRIDES, merge_heads
from tests.support.command import MODELS_DIRECTORY
from tests.support.idle_scenes import generate_room_frames

SIZE_WH = (320, 192)


@pytest.mark.parametrize("network_name", ["yunet-n", "yunet-2023mar"])
def test_merged_heads_compute_the_values_of_the_separate_heads(network_name):
    graph = read_graph(MODELS_DIRECTORY / MANIFEST.networks[network_name].files[0].filename)
    images = cv2.resize(generate_room_frames(1, (0, 1))[0], SIZE_WH)[None]

    def run_head(name):
        outputs = [graph.output(f"{name}_{stride}").get_node().input_value(0) for stride in STRIDES]
        sessions = [
            OpenVinoSession(create_graph(output, graph.get_parameters()), SIZE_WH) for output in outputs
        ]
        return np.concatenate([session.run_batch(images)[0] for session in sessions])

    expected = np.hstack([run_head("cls") * run_head("obj"), run_head("bbox"), run_head("kps")])
    actual = OpenVinoSession(merge_heads(graph), SIZE_WH).run_batch(images)[0]
    assert expected[:, 0].max() > 0.5
    # The tolerance allows for bf16.
    np.testing.assert_allclose(actual, expected, rtol=0.02, atol=0.05)
