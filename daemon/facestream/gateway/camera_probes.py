"""Contacting a camera in a child process, so that a stream that hangs or crashes FFmpeg affects no route."""

import asyncio
import signal
import threading

import msgspec

from facestream.core.errors import FacestreamError, InputError
from facestream.service.diagnostics.probe_messages import ProbeRequest, ProbeResult
from facestream.service.subprocesses import describe_exit_code, start_module_process

# A test loads the networks, which takes about 300 MB and one core.
MAX_CONCURRENT_PROBE_COUNT = 2
# A test takes about 15 s, and about 40 s if both streams time out. The dashboard waits for 120 s.
PROBE_TIMEOUT_S = 100

_probe_slots = threading.BoundedSemaphore(MAX_CONCURRENT_PROBE_COUNT)


class ProbeLimitError(FacestreamError):
    """`MAX_CONCURRENT_PROBE_COUNT` probes are running."""


async def run_probe(request: ProbeRequest, timeout_s: int = PROBE_TIMEOUT_S) -> ProbeResult:
    """Return the result of `request`, or raise `InputError` with its error."""
    if not _probe_slots.acquire(blocking=False):
        raise ProbeLimitError(
            f"{MAX_CONCURRENT_PROBE_COUNT} cameras are being contacted already; try again in a few seconds"
        )
    try:
        process = start_module_process("facestream.service.diagnostics.probe_process", str(timeout_s))
        try:
            output, _ = await asyncio.to_thread(process.communicate, msgspec.msgpack.encode(request))
        finally:
            process.kill()  # The gateway's shutdown cancels the wait.
    finally:
        _probe_slots.release()
    if process.returncode == -signal.SIGALRM:
        raise InputError(f"the camera gave no result within {timeout_s} s")
    if process.returncode:
        raise InputError(
            f"the process that reads the camera failed ({describe_exit_code(process.returncode)})"
        )
    result = msgspec.msgpack.decode(output, type=ProbeResult)
    if result.error is not None:
        raise InputError(result.error)
    return result
