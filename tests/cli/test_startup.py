"""Which libraries each command loads, and the BLAS thread count in effect when NumPy loads."""

import json

import pytest

from tests.support.faces import ENROLLED_SUBJECTS, create_people_directory
from tests.support.system import wait_until

NUMERICAL_MODULES = {"numpy", "cv2", "av", "openvino"}

REPORT_MODULES_AT_EXIT = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules))))
"""

EXIT_AT_NUMPY_IMPORT = """
import os, sys

def handle_audit_event(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print("OPENBLAS_NUM_THREADS:", os.environ.get("OPENBLAS_NUM_THREADS"), flush=True)
        os._exit(0)

sys.addaudithook(handle_audit_event)
"""

REPORT_BLAS_THREADS_AT_EXIT = """
import atexit, sys, threadpoolctl

@atexit.register
def report_thread_counts():
    pools = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    print(sys.argv[-1], "BLAS threads:", {pool["num_threads"] for pool in pools}, file=sys.stderr)
"""


def install_startup_hook(cli, source):
    """Run `source` at the start of every interpreter under `cli`, and unset `OPENBLAS_NUM_THREADS`."""
    hook_directory = cli.directory / "hook"
    hook_directory.mkdir()
    (hook_directory / "sitecustomize.py").write_text(source)
    cli.environment["PYTHONPATH"] = str(hook_directory)
    cli.environment.pop("OPENBLAS_NUM_THREADS", None)


def list_loaded_modules(cli, *arguments):
    install_startup_hook(cli, REPORT_MODULES_AT_EXIT)
    return set(json.loads(cli(*arguments).stdout.splitlines()[-1]))


def test_help_loads_neither_numerical_libraries_nor_pydantic(cli):
    modules = list_loaded_modules(cli, "--help")
    assert "facestream.cli.enroll" in modules
    assert modules & {*NUMERICAL_MODULES, "pydantic"} == set()


def test_people_list_loads_no_numerical_libraries(enrolled_cli):
    modules = list_loaded_modules(enrolled_cli, "people", "list")
    assert "facestream.storage.gallery" in modules
    assert modules & NUMERICAL_MODULES == set()


@pytest.mark.parametrize(
    ("command_line", "expected_value"),
    [
        ("capture", "1"),
        ("demo", "1"),
        ("doctor", "1"),
        ("enroll people", "1"),
        ("evaluate gallery", "1"),
        ("evaluate openset people", "1"),
        ("hub", "1"),
        ("identify people", "1"),
        ("run", "1"),
        ("worker", "1"),
        # These two fit an eigenspace, so they keep the OpenBLAS default of one thread per CPU.
        ("evaluate scalability people --train 1,2", None),
        ("train people", None),
    ],
)
def test_blas_thread_limit_is_set_before_numpy_loads(cli, command_line, expected_value):
    create_people_directory(cli.directory / "people", ENROLLED_SUBJECTS)
    install_startup_hook(cli, EXIT_AT_NUMPY_IMPORT)
    cli.environment["TMPDIR"] = str(cli.directory)  # The hook exits before `demo` deletes its state.
    result = cli(*command_line.split(), cwd=cli.directory)
    assert result.stdout.splitlines()[-1] == f"OPENBLAS_NUM_THREADS: {expected_value}"


def test_explicit_blas_thread_count_is_preserved(cli):
    install_startup_hook(cli, EXIT_AT_NUMPY_IMPORT)
    cli.environment["OPENBLAS_NUM_THREADS"] = "3"
    assert cli("worker").stdout == "OPENBLAS_NUM_THREADS: 3\n"


def test_supervised_worker_has_one_blas_thread(cli):
    install_startup_hook(cli, REPORT_BLAS_THREADS_AT_EXIT)
    service = cli.start_service()
    assert service.send_interrupt() == 0
    wait_until(lambda: "worker BLAS threads:" in service.read_log(), service.read_log)
    assert "worker BLAS threads: {1}" in service.read_log()
