"""The fuzzer stays in working order. Its random inputs are not part of the suite."""

import re
import subprocess
import sys

from tests.support.system import PROJECT_ROOT


def test_every_target_accepts_its_seed():
    # A subprocess, because the fuzzer's network guard cannot be removed.
    command = [sys.executable, "-m", "scripts.fuzz", "--inputs", "0"]
    result = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {"hub", "xlsx", "onvif", "backup"} <= set(re.findall(r"(?m)^(\S+): no failure", result.stdout))
