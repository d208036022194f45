"""Synthetic visits to an empty room, encoded as cameras with various settings would encode them."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import av
import cv2
import numpy as np

SUBSTREAM_SIZE_WH = (640, 360)
SUBSTREAM_FRAME_RATE = 10
# The limit of a variable bit rate at 1080p. It is proportional to the frame's width.
MAX_BIT_RATE_KBPS = 3000
# The encoder's rate control settles in the first GOP. The second is repeated between visits.
IDLE_GOP_COUNT = 2
# In LFW, the face is about 100 px wide, at the center of 250 px.
_PHOTO_FACE_WIDTH_PX = 100
_NOISE_MARGIN_PX = 128


class Visit(NamedTuple):
    """A head without a body, which is the smallest change that a person can cause."""

    duration_s: float
    face_width_ratio: float
    """Relative to the frame's width. The default `min_face` is 0.021."""
    start_x: float
    end_x: float
    gop_phase: float
    """Where the visit starts: 0 is just after a keyframe, and 1 ends it just before the next."""


VISITS = {
    "walker": Visit(1.5, 0.06, 0.2, 0.5, 0.3),
    "runner after a keyframe": Visit(0.5, 0.06, 0.0, 1.0, 0.0),
    "runner before a keyframe": Visit(0.5, 0.06, 1.0, 0.0, 1.0),
    "small face": Visit(0.5, 0.026, 0.6, 0.62, 0.6),
}


class Variant(NamedTuple):
    size_wh: tuple[int, int] = (1920, 1080)
    frame_rate: int = 20
    gop_duration_s: int = 2
    codec: str = "libx264"
    bit_rate_kbps: int = 0
    """A constant bit rate with padding, or 0 for a variable one."""
    b_frame_count: int = 0
    noise_sigma: float = 0
    disturb_image: Callable[[np.ndarray, float], np.ndarray] | None = None
    substream_lag_s: float = 0.0


def _add_rain(image, timestamp):
    height, width = image.shape[:2]
    for x, y in (
        np.random.default_rng(round(timestamp * 1000)).integers(0, (width, height), (150, 2)).tolist()
    ):
        cv2.line(image, (x, y), (x + width // 200, y + height // 20), (200, 200, 200), 1)
    return image


def _add_flicker(image, timestamp):
    return cv2.convertScaleAbs(image, alpha=1 + 0.06 * math.sin(2 * math.pi * 3.5 * timestamp))


def _switch_lights(image, timestamp):
    """Dim the left of the room in every second GOP of 2 s, which includes the idle one."""
    if timestamp // 2 % 2:
        image[:, : image.shape[1] // 2] //= 2
    return image


def _draw_clock(image, timestamp):
    scale = image.shape[0] / 800
    origin = round(30 * scale), round(50 * scale)
    text = f"2026-01-01 12:00:{int(timestamp) % 60:02}"
    return cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 3)


VARIANTS = {
    "clean": Variant(),
    "4K": Variant(size_wh=(3840, 2160), frame_rate=10, gop_duration_s=1, noise_sigma=2),
    "H.265": Variant(codec="libx265", size_wh=(1280, 720), noise_sigma=2),
    "GOP 1 s": Variant(gop_duration_s=1, noise_sigma=3),
    "GOP 10 s": Variant(size_wh=(1280, 720), frame_rate=10, gop_duration_s=10, noise_sigma=3),
    "B-frames": Variant(size_wh=(1280, 720), b_frame_count=2, noise_sigma=3),
    "constant bit rate": Variant(bit_rate_kbps=3000, noise_sigma=2),
    "low constant bit rate": Variant(size_wh=(1280, 720), gop_duration_s=4, bit_rate_kbps=250),
    "sensor noise": Variant(size_wh=(1280, 720), bit_rate_kbps=4000, noise_sigma=10),
    "rain": Variant(size_wh=(1280, 720), disturb_image=_add_rain),
    "flicker": Variant(size_wh=(1280, 720), disturb_image=_add_flicker),
    "lights switching": Variant(size_wh=(1280, 720), disturb_image=_switch_lights),
    "clock overlay": Variant(size_wh=(1280, 720), disturb_image=_draw_clock),
    "substream 1.5 s late": Variant(size_wh=(1280, 720), noise_sigma=3, substream_lag_s=1.5),
}


def compute_visit_start(variant, visit):
    """Return the time from the keyframe of the visit's GOP to the visit's first frame."""
    interval_s = 1 / variant.frame_rate
    latest_start_s = max(variant.gop_duration_s - visit.duration_s, interval_s)
    return round((interval_s + visit.gop_phase * (latest_start_s - interval_s)) / interval_s) * interval_s


def count_visit_gops(variant, visit):
    return math.ceil((compute_visit_start(variant, visit) + visit.duration_s) / variant.gop_duration_s - 1e-6)


def write_streams(variant, background, photos, main_path, substream_path):
    """Write `IDLE_GOP_COUNT` empty GOPs, then the GOPs of each of `VISITS`, with one of `photos` each."""
    substream_variant = Variant(SUBSTREAM_SIZE_WH, SUBSTREAM_FRAME_RATE, variant.gop_duration_s)
    with av.open(str(main_path), "w", "mpegts") as main, av.open(str(substream_path), "w", "mpegts") as sub:
        main_stream, substream = _add_stream(main, variant), _add_stream(sub, substream_variant)
        for index, image in enumerate(_generate_images(variant, background, photos)):
            main.mux(main_stream.encode(_convert_to_frame(image)))
            if index % (variant.frame_rate // SUBSTREAM_FRAME_RATE) == 0:
                small_image = cv2.resize(image, SUBSTREAM_SIZE_WH, interpolation=cv2.INTER_AREA)
                sub.mux(substream.encode(_convert_to_frame(small_image)))
        main.mux(main_stream.encode())
        sub.mux(substream.encode())


def _convert_to_frame(image):
    return av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")


def _add_stream(container, variant):
    gop_size, rate = variant.gop_duration_s * variant.frame_rate, variant.bit_rate_kbps
    parameters = f"keyint={gop_size}:min-keyint={gop_size}:scenecut=0:bframes={variant.b_frame_count}"
    max_rate = rate or round(MAX_BIT_RATE_KBPS * variant.size_wh[0] / 1920)
    parameters += f":vbv-maxrate={max_rate}:vbv-bufsize={max_rate}"
    parameters += f":bitrate={rate}:nal-hrd=cbr" if rate else ":crf=24"
    if variant.codec == "libx265":
        options = {"preset": "ultrafast", "x265-params": f"{parameters}:open-gop=0:log-level=none"}
    else:
        options = {"preset": "superfast", "x264-params": parameters}
    stream = container.add_stream(
        variant.codec, variant.frame_rate, options=options | {"tune": "zerolatency"}
    )
    codec_context = stream.codec_context
    (codec_context.width, codec_context.height), codec_context.thread_count = variant.size_wh, 1
    codec_context.time_base = Fraction(1, variant.frame_rate)
    return stream


def _generate_images(variant, background, photos):
    background, (width, height) = cv2.resize(background, variant.size_wh), variant.size_wh
    random = np.random.default_rng(0)
    noise_shape = (height + _NOISE_MARGIN_PX, width + _NOISE_MARGIN_PX, 1)
    noise = random.normal(0, variant.noise_sigma, noise_shape).round().astype(np.int8).repeat(3, axis=2)
    segments = [(IDLE_GOP_COUNT, None, None)]
    segments += [
        (count_visit_gops(variant, visit), visit, photo)
        for visit, photo in zip(VISITS.values(), photos, strict=True)
    ]
    frame_count = 0
    for gop_count, visit, photo in segments:
        for index in range(gop_count * variant.gop_duration_s * variant.frame_rate):
            image = background.copy()
            if visit:
                elapsed_s = index / variant.frame_rate - compute_visit_start(variant, visit) + 1e-6
                if 0 <= elapsed_s < visit.duration_s:
                    _draw_head(image, photo, visit, elapsed_s / visit.duration_s)
            if variant.disturb_image:
                image = variant.disturb_image(image, frame_count / variant.frame_rate)
            if variant.noise_sigma:
                y, x = random.integers(0, _NOISE_MARGIN_PX, 2)
                image = cv2.add(image, noise[y : y + height, x : x + width], dtype=cv2.CV_8U)
            frame_count += 1
            yield image


def _draw_head(image, photo, visit, progress):
    height, width = image.shape[:2]
    scale = visit.face_width_ratio * width / _PHOTO_FACE_WIDTH_PX
    x = width * (visit.start_x + progress * (visit.end_x - visit.start_x))
    radius = round(photo.shape[0] * scale / 2)
    matrix = np.array([[scale, 0, x - radius], [0, scale, 0]])
    alpha = cv2.ellipse(np.zeros(photo.shape[:2], np.float32), ((125, 120), (140, 190), 0), 1, -1)
    band = image[height // 2 - radius : height // 2 + radius]
    head, alpha = (cv2.warpAffine(plane, matrix, band.shape[1::-1]) for plane in (photo, alpha))
    band[:] = cv2.blendLinear(head, band, alpha, 1 - alpha)
