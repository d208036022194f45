"""CPU time per frame of `identify`, excluding startup, on the crowded clip and on re-encoded variants."""

from collections.abc import Callable
from typing import NamedTuple

import av
import cv2
import numpy as np

from benchmarks.harness import get_identified_names, identify_files
from benchmarks.speed.context import FRAME_RATE, measure_child_cpu_time, start_baseline, wait_for_baseline
from facestream.core.arrays import ImageArray

REPEAT_COUNT = 2
_ENCODER_OPTIONS = {"preset": "veryfast", "bf": "0", "g": "60"}
# It has 120 more rows than a frame, so that each frame can use a different vertical offset.
_SENSOR_NOISE = np.random.default_rng(0).normal(0, 6, (1200, 1920, 1)).repeat(3, axis=2).astype(np.int16)


class VideoVariant(NamedTuple):
    codec: str
    encoder_options: dict[str, str]
    transform_frame: Callable[[ImageArray, int], ImageArray] | None = None
    """Called with each BGR image and its frame index."""


def _downscale_to_480p(image, _frame_index):
    return cv2.resize(image, (854, 480), interpolation=cv2.INTER_AREA)


def _upscale_to_4k(image, _frame_index):
    return cv2.resize(image, (3840, 2160))


def _add_sensor_noise(image, frame_index):
    return cv2.add(image, _SENSOR_NOISE[frame_index * 37 % 120 :][:1080], dtype=cv2.CV_8U)


def _tile_door_region(image, _frame_index):
    """Return a 3×3 grid of the downscaled door region, which contains about twenty faces in total."""
    return np.tile(cv2.resize(image[:720, 320:1600], (640, 360), interpolation=cv2.INTER_AREA), (3, 3, 1))


VIDEO_VARIANTS = {
    "480p": VideoVariant("libx264", _ENCODER_OPTIONS, _downscale_to_480p),
    "4K": VideoVariant("libx264", _ENCODER_OPTIONS, _upscale_to_4k),
    "H.265": VideoVariant(
        "libx265", _ENCODER_OPTIONS | {"preset": "ultrafast", "x265-params": "log-level=none"}
    ),
    "MJPEG": VideoVariant("mjpeg", {"qmin": "5", "qmax": "5"}),
    "B-frames": VideoVariant("libx264", _ENCODER_OPTIONS | {"bf": "3"}),
    "sensor noise": VideoVariant(
        "libx264", _ENCODER_OPTIONS | {"maxrate": "8M", "bufsize": "8M"}, _add_sensor_noise
    ),
    "20 faces": VideoVariant("libx264", _ENCODER_OPTIONS, _tile_door_region),
}


def _transcode_clip(clip_path, output_path, variant):
    with av.open(str(clip_path)) as source, av.open(str(output_path), "w") as destination:
        stream = destination.add_stream(variant.codec, FRAME_RATE, options=dict(variant.encoder_options))
        stream.pix_fmt = "yuvj420p" if variant.codec == "mjpeg" else "yuv420p"
        for frame_index, frame in enumerate(source.decode(video=0)):
            image = frame.to_ndarray(format="bgr24")
            if variant.transform_frame:
                image = variant.transform_frame(image, frame_index)
            if frame_index == 0:
                stream.height, stream.width = image.shape[:2]
            destination.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        destination.mux(stream.encode())


def _compare_with_baselines(context, variant_name, clip_path):
    """Print each program's CPU time per frame and its accuracy on `clip_path`.

    A run on one copy of the clip is subtracted as the startup cost. The baselines run concurrently, so that
    the machine load is the same for all programs.
    """
    # Build both galleries before any baseline starts.
    state_directory, gallery_path = context.state_directory, context.baseline_gallery_path
    decoding_process = start_baseline(*[clip_path] * 2 * REPEAT_COUNT, "--decode")
    opencv_process = start_baseline(*[clip_path] * REPEAT_COUNT, "--gallery", gallery_path)
    events, single_cpu_time_s = measure_child_cpu_time(identify_files, state_directory, clip_path)
    _, total_cpu_time_s = measure_child_cpu_time(
        identify_files, state_directory, *[clip_path] * (REPEAT_COUNT + 1)
    )
    decoding_result, opencv_result = wait_for_baseline(decoding_process), wait_for_baseline(opencv_process)
    cpu_ms = (total_cpu_time_s - single_cpu_time_s) * 1000 / opencv_result["image_count"]
    opencv_cpu_ms = opencv_result["cpu_ms_per_image"]
    print(
        f"{variant_name}: CPU ms per frame: decoding {decoding_result['cpu_ms_per_image']:.2f},",
        f"OpenCV loop {opencv_cpu_ms:.2f} ({context.format_accuracy(opencv_result['identified_names'])}),",
        f"facestream {cpu_ms:.2f} ({context.format_accuracy(get_identified_names(events))}):",
        f"{opencv_cpu_ms / cpu_ms:.2f}x",
        flush=True,
    )


def _prepare_variant(context, variant_name):
    """Return the path of the variant, which is encoded unless it is in the cache."""
    path = context.cache_directory / f"crowded {variant_name}.mkv"
    if not path.exists():
        partial_path = path.with_suffix(".part.mkv")
        _transcode_clip(context.crowded_clip_path, partial_path, VIDEO_VARIANTS[variant_name])
        partial_path.rename(path)
    return path


def _measure_variants(context, *variant_names):
    for variant_name in variant_names:
        _compare_with_baselines(context, variant_name, _prepare_variant(context, variant_name))


def measure_resolutions(context):
    _compare_with_baselines(context, "original", context.crowded_clip_path)
    _measure_variants(context, "480p", "4K")


def measure_codecs(context):
    _measure_variants(context, "H.265", "MJPEG", "B-frames")


def measure_scenes(context):
    _measure_variants(context, "sensor noise", "20 faces")
