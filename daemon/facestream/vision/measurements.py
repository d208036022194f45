"""The measurements from which a face's quality is computed. The hub imports this, so it loads no OpenCV."""

from typing import Annotated

import msgspec

MAX_MEASUREMENT = 1e12
_Value = Annotated[float, msgspec.Meta(ge=-MAX_MEASUREMENT, le=MAX_MEASUREMENT)]


class FaceMeasurements(msgspec.Struct, frozen=True, array_like=True):
    """`QualityParameters` defines each unit. A field that is not measured has a value without a flaw."""

    width_px: _Value
    confidence: _Value
    yaw: _Value
    pitch: _Value
    """Positive if the nose is nearer to the mouth than in a frontal face, as it is when seen from above."""
    visible_fraction: _Value
    sharpness: _Value = 1.0
    contrast: _Value = 255.0
    saturated_fraction: _Value = 0.0


class MeasuredFace(msgspec.Struct, frozen=True, array_like=True):
    quality: Annotated[float, msgspec.Meta(ge=0, le=1)]
    measurements: FaceMeasurements
