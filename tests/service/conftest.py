import pytest

from tests.support.cameras import decode_clip, encode_clip


@pytest.fixture
def looping_camera(clip):
    """The settings of a camera that plays `clip` in a loop."""
    return {"source": str(clip), "loop": True}


@pytest.fixture(scope="session")
def h264_clip(clip, tmp_path_factory):
    """`clip` as a camera encodes it, with one keyframe per second."""
    return encode_clip(tmp_path_factory.mktemp("h264") / "door.ts", decode_clip(clip))


@pytest.fixture(scope="session")
def h265_clip(clip, tmp_path_factory):
    return encode_clip(tmp_path_factory.mktemp("h265") / "door.ts", decode_clip(clip), "libx265")
