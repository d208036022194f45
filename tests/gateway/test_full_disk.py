"""The dashboard must open for a roll call while the disk is full."""

import errno
from pathlib import Path

import pytest

from tests.gateway.clients import SessionClient
from tests.support.system import require_root

# Their writes exceed the space that is reserved for the write-ahead log, so it must be reused.
SIGN_IN_COUNT = 100


def test_sign_in_and_sign_out_work_on_a_full_disk(cli):
    require_root()
    cli.state_directory.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size=8m,mode=700 tmpfs {cli.state_directory} && exec "$@"'
    cli.command_prefix = ["unshare", "--mount", "sh", "-c", script, "sh"]
    cli.write_config(profile="classic")
    service = cli.start_service()
    state_directory = Path(f"/proc/{service.pid}/root{cli.state_directory}")
    token = (state_directory / "tokens/viewer").read_text()
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        (state_directory / "filler").write_bytes(bytes(8 << 20))
    with SessionClient(service) as client:
        for _ in range(SIGN_IN_COUNT):
            client.sign_in(token=token)
        client.request_json("reports/presence")
        client.request_json("session", "DELETE")
        assert client.get("session").status_code == 401
