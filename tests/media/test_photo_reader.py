import io

import PIL.Image
import pytest

from facestream.core.errors import InputError
from facestream.media.image import encode_jpeg
from facestream.media.photo_reader import decode_photo
from tests.support.faces import load_face_image


def test_unknown_format_is_rejected():
    with pytest.raises(InputError, match="not a photo"):
        decode_photo(io.BytesIO(b"plain text"))


def test_truncated_jpeg_is_rejected():
    jpeg = encode_jpeg(load_face_image(2), 90)
    with pytest.raises(InputError, match="the photo is damaged"):
        decode_photo(io.BytesIO(jpeg[: len(jpeg) // 2]))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_photo_above_the_pixel_limit_is_rejected():
    file = io.BytesIO()
    PIL.Image.new("1", (12000, 12000)).save(file, "PNG")
    with pytest.raises(InputError, match="limit of 120 megapixels"):
        decode_photo(file)
