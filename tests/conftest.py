import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from facestream.media.demo_data import generate_walk_through_frames, get_sample_photo_path, write_clip
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY, CommandRunner
from tests.support.faces import ENROLLED_SUBJECTS, IMPOSTOR_SUBJECT, create_people_directory
from tests.support.rtsp import RtspServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A background job inherits an ignored SIGINT, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The tests' videos are slide shows of photos, which are presentation attacks.
CommandRunner.checks_liveness = False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, report a skipped test as failed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture
def directory():
    """A temporary directory whose path, unlike `tmp_path`, is short enough for Unix domain sockets."""
    with tempfile.TemporaryDirectory(prefix="fs-") as name:
        yield Path(name)


@pytest.fixture
def cli(directory):
    """A `CommandRunner` with an empty state directory."""
    with CommandRunner(directory) as runner:
        yield runner
    for log_path in sorted(directory.rglob("*.err")):  # pytest shows this output only for a failed test.
        sys.stderr.write(f"--- {log_path.name}\n{log_path.read_text()}")


@pytest.fixture(scope="session")
def enrolled_state_directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("enrolled")
    with CommandRunner(root) as runner:
        runner("enroll", create_people_directory(root / "people", ENROLLED_SUBJECTS))
        return runner.state_directory


@pytest.fixture
def enrolled_cli(cli, enrolled_state_directory):
    """A `CommandRunner` whose gallery contains Ada, Ben and Zoë Ng."""
    shutil.copytree(enrolled_state_directory, cli.state_directory)
    return cli


@pytest.fixture(scope="session")
def profile():
    return load_profile(Settings(models=MODELS_DIRECTORY))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """An eight-second video in which Ada, an impostor and Ben cross the frame."""
    subjects = (ENROLLED_SUBJECTS["Ada"], IMPOSTOR_SUBJECT, ENROLLED_SUBJECTS["Ben"])
    photo_paths = [get_sample_photo_path(subject, 10) for subject in subjects]
    return write_clip(tmp_path_factory.mktemp("clip") / "door.mp4", generate_walk_through_frames(photo_paths))


@pytest.fixture
def rtsp_server(directory):
    with RtspServer(directory) as server:
        yield server
