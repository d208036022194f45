"""The CPU time of reading an RTSP stream through the relay of a dashboard camera, and directly.

python -m benchmarks.camera_relay
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from facestream.media.video_reader import VideoReader
from facestream.settings.cameras import Camera
from facestream.settings.stored_camera import StoredCamera
from tests.support.cameras import encode_clip
from tests.support.rtsp import RtspServer

DURATION_S = 10
ROUND_COUNT = 2


def measure_reading(camera: Camera) -> tuple[float, float]:
    """Return the fraction of a core, and the bit rate in Mbit/s, of reading packets without decoding them."""
    with VideoReader(camera) as reader:
        start_time, start_cpu_time, byte_count = time.monotonic(), time.process_time(), 0
        for packet in reader.read_packets():
            byte_count += packet.size
            if (elapsed_s := time.monotonic() - start_time) > DURATION_S:
                break
        return (time.process_time() - start_cpu_time) / elapsed_s, byte_count * 8e-6 / elapsed_s


def main() -> None:
    frames = list(np.random.default_rng(0).integers(0, 256, (50, 360, 640, 3), np.uint8))
    options = {"x264-params": "bitrate=4000:vbv-maxrate=4000:vbv-bufsize=4000"}
    with tempfile.TemporaryDirectory() as name, RtspServer(Path(name)) as server:
        server.publish_clip(encode_clip(Path(name, "clip.ts"), frames, options=options))
        for label, camera_type in (("direct", Camera), ("relayed", StoredCamera)) * ROUND_COUNT:
            cpu_load, bit_rate = measure_reading(camera_type(source=server.get_url()))
            print(f"{label:<8} {cpu_load:.2%} of a core at {bit_rate:.1f} Mbit/s")


if __name__ == "__main__":
    main()
