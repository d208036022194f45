import pytest
from pydantic import ValidationError

from facestream.settings.cameras import Camera


def test_login_settings_apply_to_both_streams_but_a_url_login_only_to_its_own():
    camera = Camera(
        source="rtsp://192.0.2.1/1", substream="rtsp://192.0.2.1/2", username="a", password="p@ss"
    )
    assert camera.list_streams()[1].reveal_address() == "rtsp://a:p%40ss@192.0.2.1/2"
    camera = Camera(source="rtsp://a:s3cret@192.0.2.1/1", substream="rtsp://b:hidden@192.0.2.2/2")
    assert camera.list_streams()[1].reveal_address() == "rtsp://b:hidden@192.0.2.2/2"
    assert "hidden" not in repr(camera)
    assert Camera.model_validate_json(camera.model_dump_json()) == camera


def test_mistyped_substream_is_rejected_without_quoting_it():
    with pytest.raises(ValidationError, match="not a supported source type") as error:
        Camera(source="rtsp://192.0.2.1/1", substream="rtps://a:s3cret@192.0.2.1/2")
    assert "s3cret" not in str(error.value)
