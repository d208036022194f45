"""Processing uploaded photos in a low-priority child process, which starts on demand and exits when idle.

As a result, an idle gateway has no neural network in memory, a bulk upload uses only spare CPU time, and a
decoder that crashes on a corrupt file does not terminate the gateway.
"""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

import anyio
import anyio.to_process

from facestream.core.audit_context import Operation, activate_operation, get_current_operation
from facestream.core.errors import FacestreamError
from facestream.enrollment.request import EnrollmentRequest, EnrollmentResult
from facestream.enrollment.sync_plan import SyncPlan
from facestream.events import Left
from facestream.gateway.uploads import ImportResult, ImportUpload, SyncUpload, Upload
from facestream.settings.models import Settings

# These load OpenCV and OpenVINO. Only the child process may resolve them, after `_prepare_child_process`.
lazy from facestream.gateway.upload_tasks import enroll_uploads, identify_upload, import_uploads, sync_uploads

IDLE_TIMEOUT_S = 120.0
# Far longer than the largest request needs, even on a loaded machine.
TASK_TIMEOUT_S = 300.0
NICENESS = 19


class UploadExecutor:
    """Runs one task at a time in the child process."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._idle_shutdown_task: asyncio.Task[None] | None = None

    async def enroll_person(
        self, settings: Settings, request: EnrollmentRequest, uploads: Sequence[Upload]
    ) -> EnrollmentResult:
        return await self._run_task(_enroll_in_child, settings, request, uploads)

    async def import_files(self, settings: Settings, upload: ImportUpload) -> ImportResult:
        return await self._run_task(_import_in_child, settings, upload)

    async def sync_list(self, settings: Settings, upload: SyncUpload) -> SyncPlan:
        return await self._run_task(_sync_in_child, settings, upload)

    async def identify_photo(self, settings: Settings, upload: Upload) -> list[Left]:
        return await self._run_task(_identify_in_child, settings, upload)

    async def _run_task[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        async with self._lock:
            if self._idle_shutdown_task:
                self._idle_shutdown_task.cancel()
            try:
                with anyio.fail_after(TASK_TIMEOUT_S):
                    return await anyio.to_process.run_sync(
                        _call_as_operation, get_current_operation(), function, *arguments, cancellable=True
                    )
            except anyio.BrokenWorkerProcess, TimeoutError:
                raise FacestreamError(
                    f"the process that decodes uploads crashed or exceeded its {TASK_TIMEOUT_S:g} s timeout; "
                    "upload fewer photos per request"
                ) from None
            finally:
                self._idle_shutdown_task = asyncio.create_task(self._stop_child_when_idle())

    async def _stop_child_when_idle(self) -> None:
        await asyncio.sleep(IDLE_TIMEOUT_S)
        async with self._lock:
            with suppress(anyio.BrokenWorkerProcess):
                await anyio.to_process.run_sync(os._exit, 0)


def _call_as_operation[*Arguments, Result](
    operation: Operation | None, function: Callable[[*Arguments], Result], *arguments: *Arguments
) -> Result:
    """Call `function` in the child, with its gallery changes attributed to the request's `operation`."""
    with activate_operation(operation):
        return function(*arguments)


def _enroll_in_child(
    settings: Settings, request: EnrollmentRequest, uploads: Sequence[Upload]
) -> EnrollmentResult:
    _prepare_child_process()
    return enroll_uploads(settings, request, uploads)


def _import_in_child(settings: Settings, upload: ImportUpload) -> ImportResult:
    _prepare_child_process()
    return import_uploads(settings, upload)


def _sync_in_child(settings: Settings, upload: SyncUpload) -> SyncPlan:
    _prepare_child_process()
    return sync_uploads(settings, upload)


def _identify_in_child(settings: Settings, upload: Upload) -> list[Left]:
    _prepare_child_process()
    return identify_upload(settings, upload)


def _prepare_child_process() -> None:
    """Lower this process's priority and discard its stderr. Call this before any expensive import."""
    os.nice(NICENESS)
    # The parent never reads the stderr pipe, so decoder warnings would fill it and block the child.
    with open(os.devnull, "wb") as null_device:  # noqa: PTH123
        os.dup2(null_device.fileno(), 2)
