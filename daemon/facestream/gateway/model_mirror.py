"""An HTTP server for the network files, so that only one host of a site needs a source for them.

It needs neither TLS nor authentication: the files are public, and each client verifies their checksums.
"""

import logging
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from facestream.inference.manifest import MANIFEST
from facestream.settings.models import Settings

logger = logging.getLogger(__name__)


def serve_network_files(settings: Settings) -> None:
    """Serve the files of the shipped manifest, and no other, on `settings.http` until SIGTERM or SIGINT."""
    entries = *MANIFEST.networks.values(), *MANIFEST.embedders.values()
    paths = {file.filename: settings.models / file.filename for entry in entries for file in entry.files}

    def get_file(request: Request) -> Response:
        path = paths.get(request.path_params["filename"])
        return FileResponse(path) if path and path.is_file() else Response(status_code=404)

    host, _, port = settings.http.rpartition(":")
    logger.info("serving the network files in %s at http://%s", settings.models, settings.http)
    with suppress(KeyboardInterrupt):
        uvicorn.run(
            Starlette(routes=[Route("/{filename}", get_file)]),
            host=host.strip("[]"),
            port=int(port),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
