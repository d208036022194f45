"""Decoding a photo of any supported format, orientation and color mode."""

import logging
import math
import struct
import warnings
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pillow_heif

from facestream.core.arrays import ImageArray
from facestream.core.errors import InputError

pillow_heif.register_heif_opener(thumbnails=False)
# Pillow warns about decompression bombs below our limit, and about invalid metadata that we do not use.
warnings.filterwarnings("ignore", module="PIL")
logging.getLogger("PIL").setLevel(logging.CRITICAL)

SUPPORTED_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "PPM", "GIF")
MAX_PHOTO_PIXEL_COUNT = 120_000_000


def set_max_pixel_count(max_pixel_count: int) -> None:
    """Make this process reject a photo whose header declares more than `max_pixel_count` pixels."""
    PIL.Image.MAX_IMAGE_PIXELS = max_pixel_count // 2  # Pillow raises an error at twice this setting.


set_max_pixel_count(MAX_PHOTO_PIXEL_COUNT)


def decode_photo(source: Path | BinaryIO, min_pixel_count: float = math.inf) -> tuple[ImageArray, float]:
    """Return the upright photo as 8-bit BGR, and the number of source pixels per pixel along each axis.

    A JPEG is decoded at 1/2, 1/4 or 1/8 scale if that leaves at least `min_pixel_count` pixels.
    """
    try:
        with PIL.Image.open(source, formats=SUPPORTED_FORMATS) as photo:
            width, height = photo.size
            if (draft_scale := math.sqrt(min_pixel_count / (width * height))) < 1:
                photo.draft(None, (math.ceil(width * draft_scale), math.ceil(height * draft_scale)))
            scale = round(width / photo.width)
            photo.load()
            # Pillow rotates the pixels, then rewrites the EXIF data, which fails if a tag has the wrong type.
            with suppress(TypeError, AttributeError, ValueError, struct.error):
                PIL.ImageOps.exif_transpose(photo, in_place=True)
            return _convert_to_bgr(photo), scale
    except PIL.Image.DecompressionBombError:
        max_pixel_count = 2 * (PIL.Image.MAX_IMAGE_PIXELS or 0)
        raise InputError(f"larger than the limit of {max_pixel_count // 10**6} megapixels") from None
    except PIL.UnidentifiedImageError:
        raise InputError("not a photo, or damaged") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError) as error:
        raise InputError(getattr(error, "strerror", None) or f"the photo is damaged ({error})") from None


def _convert_to_bgr(photo: PIL.Image.Image) -> ImageArray:
    if photo.mode.startswith(("I", "F")):  # Pillow would clip grayscale of more than 8 bits, not rescale it.
        values: ImageArray = np.asarray(photo, np.float32)
        return cv2.cvtColor(cv2.convertScaleAbs(values, alpha=255 / max(values.max(), 1)), cv2.COLOR_GRAY2BGR)
    if photo.has_transparency_data:
        photo = PIL.Image.alpha_composite(PIL.Image.new("RGBA", photo.size, "gray"), photo.convert("RGBA"))
    return cv2.cvtColor(np.asarray(photo if photo.mode == "RGB" else photo.convert("RGB")), cv2.COLOR_RGB2BGR)
