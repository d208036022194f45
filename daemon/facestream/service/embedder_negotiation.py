"""Making a capture or worker process on another host use the embedder that its hub has selected."""

import logging
from collections.abc import Callable

from facestream.service.lifecycle import ProcessLifecycle
from facestream.service.transport.connection import JoinRejectedError
from facestream.settings.embedder import DEFAULT_EMBEDDER_NAME, FALLBACK_EMBEDDER_NAME
lazy from facestream.vision.embedding.selection import is_selection_automatic, load_embedder_model
lazy from facestream.vision.embedding.specification import load_specification

logger = logging.getLogger(__name__)


def run_with_hub_embedder(run_role: Callable[[ProcessLifecycle], None], lifecycle: ProcessLifecycle) -> None:
    """Call `run_role`; and again with the hub's embedder, if the two automatic selections differ.

    They differ if only one of the hosts has the default embedder's files.
    """
    try:
        run_role(lifecycle)
        return
    except JoinRejectedError as error:
        if not is_selection_automatic(lifecycle.settings) or not (name := _find_hub_embedder(error.reason)):
            raise
    logger.warning("switching to the embedder %s, which the hub uses", name)
    lifecycle.override_settings(embedder=name)
    run_role(lifecycle)


def _find_hub_embedder(rejection_reason: str) -> str | None:
    """The reason for a model mismatch ends with the hub's model id."""
    for name in (DEFAULT_EMBEDDER_NAME, FALLBACK_EMBEDDER_NAME):
        if rejection_reason.endswith(f" {load_embedder_model(load_specification(name)).id}"):
            return name
    return None
