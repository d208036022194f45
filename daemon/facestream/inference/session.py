"""The runtime-independent interface of a compiled neural network."""

from typing import Protocol

from facestream.core.arrays import FloatArray, ImageArray


class InferenceSession(Protocol):
    """A network with one image input and one output. An instance is not thread-safe."""

    max_batch_size: int

    def run_batch(self, images: ImageArray) -> FloatArray:
        """Return the (N, ...) output for (N, height, width, 3) 8-bit `images`, with N = `max_batch_size`.

        The result is a view of the session's output buffer, which the next call overwrites.
        """
