"""The result of the temporal cues, as capture reports it to the hub."""

from enum import Enum


class DepthStatus(Enum):
    """Whether a track could be a picture whose edges the classifier cannot see."""

    PLAUSIBLE = "plausible"
    """The face entered a scene that remained in view, or it has moved as a solid object."""
    STATIONARY = "stationary"
    """The face was part of the scene, or the scene was replaced, and the face has not moved since."""
    PLANAR = "planar"
    """Such a face has moved, but only as one plane with its surround."""
    FLAT = "flat"
    """It has been STATIONARY or PLANAR for longer than a person stays rigid."""
