import subprocess
import sys


def test_modules_that_the_hub_uses_do_not_load_vision():
    script = (
        "import sys, facestream.pipeline.dispatcher, facestream.application.template_rebuild;"
        "print(*sys.modules)"
    )
    module_names = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "facestream.pipeline.visits" in module_names
    assert module_names.isdisjoint({"cv2", "openvino", "facestream.vision.profile"})
