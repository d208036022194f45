"""The service that the dashboard benchmarks measure."""

from contextlib import contextmanager

from benchmarks.harness import create_command_runner
from facestream.media.demo_data import generate_walk_through_frames, get_sample_photo_path, write_clip
from tests.gateway.clients import ApiClient
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, create_people_directory
from tests.support.system import wait_until

CAMERA_COUNT = 4


@contextmanager
def create_enrolled_runner():
    """Yield a `CommandRunner` with three people enrolled, and door.mp4 with two of them and an impostor."""
    with create_command_runner() as cli:
        cli("enroll", create_people_directory(cli.directory / "people", ENROLLED_SUBJECTS))
        subjects = (ENROLLED_SUBJECTS["Ada"], IMPOSTOR_SUBJECT, ENROLLED_SUBJECTS["Ben"])
        photo_paths = [get_sample_photo_path(subject, 10) for subject in subjects]
        write_clip(cli.directory / "door.mp4", generate_walk_through_frames(photo_paths))
        yield cli


@contextmanager
def run_service(cli, camera_count):
    """Yield the service process and an API client. With cameras, wait for the first sighting."""
    # The clip is a slide show of photos, which the liveness check would reject.
    camera = {"source": "door.mp4", "loop": True, "liveness": False}
    cli.write_config(cameras={f"c{index}": camera.copy() for index in range(camera_count)})
    service = cli.start_service()
    with ApiClient(cli, service) as api:
        if camera_count:
            wait_until(lambda: api.request_json("sightings"))
        yield service, api
    service.send_interrupt()
