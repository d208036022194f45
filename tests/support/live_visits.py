"""A camera that shows repeated live visits of one person, whose portraits qualify as suggested photos."""

from facestream.media.demo_data import FRAME_RATE, write_clip
from facestream.media.image import encode_jpeg
from tests.support.presentations import create_scene, load_live_frames
from tests.support.system import wait_until

VISIT_FRAME_COUNT = 20
# Longer than the time for which a visit can be resumed.
ABSENCE_DURATION_S = 4


def create_visit_camera(path):
    """Write the clip to `path`, and return the settings of a camera that loops it."""
    frames = load_live_frames(VISIT_FRAME_COUNT) + [create_scene()] * (ABSENCE_DURATION_S * FRAME_RATE)
    return {"source": str(write_clip(path, frames)), "loop": True, "liveness": True}


def enroll_visitor(api, name):
    """Enroll the clip's person from a frame that differs enough from those of the visit."""
    files = {"photos": ("visitor.jpg", encode_jpeg(load_live_frames()[-1], 95))}
    return api.request_json("people", "POST", data={"name": name}, files=files)["person"]


def wait_for_suggestions(api, count=1):
    def list_enough_suggestions():
        suggestions = api.request_json("suggestions")["suggestions"]
        return suggestions if len(suggestions) >= count else None

    return wait_until(list_enough_suggestions, f"{count} suggestions")
