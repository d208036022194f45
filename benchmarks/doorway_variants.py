"""Degraded and recorder-style encodings of the doorway clip, and their mapping to its labels."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tests.support.recordings import INTERLACE_FILTERS, filter_frames, write_recording

ORIGINAL_FRAME_RATE = 30
# The standard deviation in each RGB channel, in 8-bit levels: a camera at high gain in dim light.
SENSOR_NOISE_SIGMA = 10


@dataclass(frozen=True)
class VariantClip:
    path: Path
    frame_step: int = 1
    """The number of original frames per frame."""
    scale: float = 1
    """Displayed pixels per original pixel."""
    top_px: float = 0
    """The number of original rows that are cropped at the top."""

    def map_to_original(self, event):
        """Return `event` with its `frame` and `box` in the coordinates of the original clip."""
        x, y, width, height = (round(value / self.scale) for value in event["box"])
        return event | {"frame": event["frame"] * self.frame_step, "box": [x, y + self.top_px, width, height]}


@dataclass(frozen=True)
class Recording:
    """An encoding as `ffmpeg -vf FILTERS` writes it: by default at CRF 23 for H.264, and 28 for H.265."""

    suffix: str = ".mp4"
    filters: tuple[str, ...] = ()
    encoding: dict = field(default_factory=dict)
    """The keyword arguments of `write_recording`."""
    mapping: dict = field(default_factory=dict)
    """The keyword arguments of `VariantClip`."""
    source_name: str = "doorway.mp4"


_1080N_FIELDS = {
    "filters": ("fps=15", "scale=960:1080"),
    "mapping": {"frame_step": 2, "scale": 2.4, "top_px": 40},
    "source_name": "busy-1080p.mp4",
}
_2CIF_FIELDS = {"filters": ("scale=704:288",), "mapping": {"scale": 704 / 800}}
# A higher quality than the default separates the effect of compression from that of the format.
_CRF_18, _CRF_23 = {"crf": "18"}, {"crf": "23"}
_RECORDINGS = {
    "1080n": Recording(encoding={"pixel_aspect_ratio": Fraction(2)}, **_1080N_FIELDS),
    "1080n-unflagged-dav": Recording(".dav", **_1080N_FIELDS),
    "half-height": Recording(filters=("scale=800:300",), encoding={"pixel_aspect_ratio": Fraction(1, 2)}),
    "half-height-crf18": Recording(
        filters=("scale=800:300",), encoding={"pixel_aspect_ratio": Fraction(1, 2), "options": _CRF_18}
    ),
    "2cif": Recording(encoding={"pixel_aspect_ratio": Fraction(6, 11)}, **_2CIF_FIELDS),
    "2cif-crf18": Recording(
        encoding={"pixel_aspect_ratio": Fraction(6, 11), "options": _CRF_18}, **_2CIF_FIELDS
    ),
    "interlaced": Recording(
        filters=INTERLACE_FILTERS, encoding={"options": {"flags": "+ildct+ilme"}}, mapping={"frame_step": 2}
    ),
    "interlaced-unflagged": Recording(filters=INTERLACE_FILTERS, mapping={"frame_step": 2}),
    "mirrored": Recording(filters=("hflip",), encoding={"display_rotation": (0, True, False)}),
    "h265": Recording(encoding={"codec": "libx265"}),
    "raw-264": Recording(".264"),
    "raw-265": Recording(".265", encoding={"codec": "libx265"}),
    "raw-265-crf23": Recording(".265", encoding={"codec": "libx265", "options": _CRF_23}),
    "dav": Recording(".dav"),
}
VARIANT_NAMES = ["grey", "quarter", "noisy", *_RECORDINGS]


def create_variant(name, clip_path, output_directory):
    """Return the `VariantClip` of the variant `name`, and encode it unless `output_directory` contains it."""
    recording = _RECORDINGS.get(name, Recording())
    clip = VariantClip(output_directory / f"{name}{recording.suffix}", **recording.mapping)
    if clip.path.exists():
        return clip
    output_directory.mkdir(parents=True, exist_ok=True)
    # An interrupted run must not leave a truncated file under the final name.
    partial_path = clip.path.with_stem(f"{name}-partial")
    if name in ("grey", "quarter"):
        transcode_clip(clip_path, partial_path, name)
    else:
        frames = filter_frames(clip_path.with_name(recording.source_name), *recording.filters)
        if name == "noisy":
            frames = add_sensor_noise(frames)
        write_recording(partial_path, frames, ORIGINAL_FRAME_RATE // clip.frame_step, **recording.encoding)
    partial_path.replace(clip.path)
    return clip


def add_sensor_noise(frames):
    """Yield `frames` with seeded Gaussian noise that is independent between pixels, channels and frames."""
    rng = np.random.default_rng(0)
    for frame in frames:
        pixels = frame.to_ndarray(format="rgb24")
        noisy_pixels = pixels + SENSOR_NOISE_SIGMA * rng.standard_normal(pixels.shape, np.float32)
        yield av.VideoFrame.from_ndarray(noisy_pixels.round().clip(0, 255).astype(np.uint8), format="rgb24")


def transcode_clip(clip_path, output_path, variant):
    """Re-encode the clip in grayscale (`variant` "grey") or at 1/4 of its bit rate ("quarter")."""
    with av.open(str(clip_path)) as source, av.open(str(output_path), "w") as destination:
        input_stream = source.streams.video[0]
        output_stream = destination.add_stream(
            "libx264", input_stream.average_rate, options={"preset": "veryfast", "bf": "0"}
        )
        output_stream.width, output_stream.height = input_stream.width, input_stream.height
        output_stream.bit_rate = source.bit_rate // (4 if variant == "quarter" else 1)
        for frame in source.decode(input_stream):
            image = frame.to_image().convert("L" if variant == "grey" else "RGB").convert("RGB")
            destination.mux(output_stream.encode(av.VideoFrame.from_image(image)))
        destination.mux(output_stream.encode())
    return output_path
