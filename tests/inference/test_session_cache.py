import numpy as np
import pytest

from facestream.inference.openvino_backend import OpenVinoSession, create_graph, ops
from facestream.inference.session_cache import CACHE_DIRECTORY_NAME, MAX_CACHE_FILE_COUNT, load_cached_session

IMAGES = np.full((1, 4, 4, 3), 7, np.uint8)


@pytest.fixture
def run_network(tmp_path):
    """A function that returns the output of a cached network, which multiplies by `factor` if compiled."""

    def create_session(factor):
        parameter = ops.parameter([1, 3, 4, 4], np.float32)
        return OpenVinoSession(create_graph(ops.multiply(parameter, np.float32(factor)), [parameter]), (4, 4))

    def run(factor, network_id="a", source_paths=()):
        session = load_cached_session(tmp_path, network_id, source_paths, lambda: create_session(factor))
        assert session.max_batch_size == 1
        return session.run_batch(IMAGES).max()

    return run


def test_network_is_compiled_again_only_if_its_id_or_a_source_changes(run_network, tmp_path):
    source_path = tmp_path / "ranges"
    source_path.write_text("1")
    assert [run_network(factor, "a", [source_path]) for factor in (2, 3)] == [14, 14]
    assert run_network(4, "b", [source_path]) == 28
    source_path.write_text("2")
    assert run_network(5, "a", [source_path]) == 35


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + b"!", lambda _: b""])
def test_damaged_file_is_replaced(run_network, tmp_path, damage):
    run_network(2)
    (path,) = (tmp_path / CACHE_DIRECTORY_NAME).iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [run_network(3), run_network(4)] == [21, 21]


def test_unwritable_cache_is_ignored(run_network, tmp_path):
    (tmp_path / CACHE_DIRECTORY_NAME).touch()
    assert [run_network(2), run_network(3)] == [14, 21]


def test_file_count_is_bounded(run_network, tmp_path):
    for index in range(MAX_CACHE_FILE_COUNT + 2):
        run_network(2, str(index))
    assert len(list((tmp_path / CACHE_DIRECTORY_NAME).iterdir())) == MAX_CACHE_FILE_COUNT
