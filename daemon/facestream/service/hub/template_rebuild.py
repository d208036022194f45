"""Rebuilding missing templates in a short-lived child process, so that the hub loads no inference runtime."""

import selectors
import threading

from facestream.core.errors import FacestreamError, describe_error
from facestream.service.subprocesses import describe_exit_code, start_module_process
from facestream.settings.models import Settings

WORKER_MODULE = "facestream.service.hub.template_rebuild_worker"
STOP_CHECK_INTERVAL_S = 0.1
# These settings contain no secret, so they can be a command-line argument.
_WORKER_SETTING_NAMES = {"state", "models", "profile", "embedder", "eigenspace", "device"}


class TemplateRebuildError(FacestreamError):
    """The child process could not be started, or it failed."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the template rebuild process failed: {cause}")


def rebuild_templates_in_subprocess(settings: Settings, stop_event: threading.Event) -> None:
    """Block until the child has stored all missing templates; or kill it once `stop_event` is set.

    The child commits in batches, so the next rebuild resumes an interrupted one.
    """
    try:
        process = start_module_process(WORKER_MODULE, settings.model_dump_json(include=_WORKER_SETTING_NAMES))
    except OSError as error:
        raise TemplateRebuildError(f"cannot start it: {describe_error(error)}") from None
    with process, selectors.DefaultSelector() as selector:
        assert process.stdout
        selector.register(process.stdout, selectors.EVENT_READ)
        output = b""
        while not stop_event.is_set():
            if selector.select(STOP_CHECK_INTERVAL_S):
                if not (chunk := process.stdout.read(65536)):
                    break
                output += chunk
        else:
            process.kill()
            return
        # Wait with stdin still open, because the child aborts when it closes.
        if exit_code := process.wait():
            error_message = output.decode(errors="replace").strip()
            raise TemplateRebuildError(error_message or describe_exit_code(exit_code))
