"""The wire format: MessagePack, validated against the message types. Decoding executes no received code."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from facestream.pipeline.messages import (
    FrameReport,
    GalleryUpdate,
    Message,
    RecognitionJob,
    RecognitionResult,
    SamplingUpdate,
    Seconds,
)
from facestream.settings.types import CAMERA_NAME_PATTERN

PROTOCOL = 4
"""Increment this whenever a message's class name, field names or field types change.

A new field with a default needs no increment, because decoders ignore unknown fields.
"""
# A `FrameReport` with the maximum number of tracks is 4.9 MB.
MAX_MESSAGE_BYTES = 8 << 20
HEARTBEAT_INTERVAL_S = 0.5

PeerRole = Literal["capture", "worker"]
Count = Annotated[int, msgspec.Meta(ge=0)]
BoundedText = Annotated[str, msgspec.Meta(max_length=500)]
CameraName = Annotated[str, msgspec.Meta(pattern=rf"\A{CAMERA_NAME_PATTERN}\Z")]


class CameraState(msgspec.Struct, frozen=True):
    """One camera's status, and its counts since the previous heartbeat."""

    is_online: bool | None
    """None until the first connection attempt has succeeded or failed."""
    reason: BoundedText = ""
    last_frame_time: Seconds | None = None
    frame_count: Count = 0
    shed_frame_count: Count = 0
    unsent_report_count: Count = 0
    corrupt_packet_count: Count = 0


class Heartbeat(Message, frozen=True):
    """Peer to hub. The hub treats a peer's first heartbeat as a join request."""

    role: PeerRole
    model_id: BoundedText
    send_time: Seconds
    """On the sender's monotonic clock, like every time in a message."""
    cameras: dict[CameraName, CameraState] = msgspec.field(default_factory=dict)
    protocol: int = PROTOCOL
    instance_id: BoundedText = ""
    """Identifies a capture process across its restarts. If it is set, `cameras` is the complete list."""
    is_leaving: bool = False
    """True in a stopping worker's last message, so that the hub reassigns its jobs without a timeout."""


class JobFailure(Message, frozen=True):
    """Worker to hub: the job was invalid."""

    job_id: int


class PreviewSubscription(Message, frozen=True):
    """Hub to capture, in reply to each heartbeat: the cameras whose previews have a subscriber."""

    camera_names: tuple[str, ...]
    snapshot_camera_names: tuple[str, ...] = ()
    """The cameras whose samples must include a snapshot."""


class JoinAccepted(Message, frozen=True):
    """Hub to peer, in reply to its first heartbeat."""


class Rejected(Message, frozen=True):
    """Hub to peer. Its tag and `reason`, like `Heartbeat.protocol`, are the same in all protocol versions."""

    reason: str


class _VersionHeader(msgspec.Struct):
    protocol: int


PeerMessage = Heartbeat | FrameReport | RecognitionResult | JobFailure
HubMessage = JoinAccepted | Rejected | PreviewSubscription | SamplingUpdate | RecognitionJob | GalleryUpdate

_DTYPES_BY_CODE = {"u1": np.uint8, "f4": np.float32}


def _encode_array(array: Any) -> Any:
    dtype_code = "u1" if array.dtype == np.uint8 else "f4"
    return dtype_code, array.shape, np.ascontiguousarray(array, _DTYPES_BY_CODE[dtype_code]).tobytes()


def _decode_array(_: Any, encoded_array: Any) -> Any:
    dtype_code, shape, data = encoded_array
    if dtype_code not in _DTYPES_BY_CODE:
        raise ValueError(f"array has dtype {dtype_code!r}, expected 'u1' or 'f4'")
    return np.frombuffer(data, _DTYPES_BY_CODE[dtype_code]).reshape(shape)


encode_message = msgspec.msgpack.Encoder(enc_hook=_encode_array).encode
decode_peer_message = msgspec.msgpack.Decoder(PeerMessage, dec_hook=_decode_array).decode
decode_hub_message = msgspec.msgpack.Decoder(HubMessage, dec_hook=_decode_array).decode
DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError, OverflowError)
"""The exceptions that the decoders raise for a malformed message."""


def read_protocol_version(data: bytes) -> int | None:
    """Return the `protocol` field of an encoded message of any type, or None if it has none."""
    try:
        return msgspec.msgpack.decode(data, type=_VersionHeader).protocol
    except DECODE_ERRORS:
        return None
