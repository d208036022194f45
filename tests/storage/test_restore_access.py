"""What a restore gives a new machine, and what it must not revive or rewind on one that is in use."""

import itertools
import time
from dataclasses import replace

import pytest

from facestream.application.backup import BackupSecrets, create_backup, find_secret_key, restore_backup
from facestream.application.tokens import TokenStore, add_token, list_tokens, revoke_token
from facestream.events import timestamp
from facestream.gateway.certificate import ensure_generated_certificate
from facestream.service.transport.keys import CurveKeyStore
from facestream.settings.models import Settings
from facestream.storage import restore
from facestream.storage.accounts import Account, AccountStore
from facestream.storage.audit_log import AuditLog
from facestream.storage.audit_records import AuditEntry
from facestream.storage.audit_verification import verify_chain
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord

ACCOUNT = Account("user:0123abcd", "user", "ada", "ada", "admin", "hash", 1.0)


def start_machine(state_directory):
    """Create what the first start of the service creates."""
    Gallery(state_directory).close()
    TokenStore(state_directory).create_missing_tokens()
    CurveKeyStore(state_directory).get_public_key()
    ensure_generated_certificate(Settings(state=state_directory))
    record_action(state_directory, f"{state_directory.name}.started")


def record_action(state_directory, action):
    with AuditLog(state_directory) as audit_log:
        audit_log.append_entries(
            [AuditEntry(timestamp(time.time()), "", action, None, None, "::1", "succeeded")]
        )


def list_verified_actions(state_directory, anchors=()):
    with AuditLog(state_directory) as audit_log:
        verify_chain(audit_log, anchors)
        return [
            action for (action,) in audit_log.connection.execute("SELECT action FROM records ORDER BY seq")
        ]


def get_audit_head(state_directory):
    with AuditLog(state_directory) as audit_log:
        return audit_log.head


def read_credentials(state_directory):
    paths = [*state_directory.glob("t[lo]*/*"), *state_directory.glob("keys/**/*.key")]
    with AccountStore(state_directory) as store:
        return store.list_accounts(), {path.relative_to(state_directory): path.read_bytes() for path in paths}


def count_sessions(state_directory):
    with AccountStore(state_directory) as store:
        return store.connection.execute("SELECT count(*) FROM sessions").fetchone()[0]


@pytest.fixture
def old_directory(tmp_path):
    start_machine(state_directory := tmp_path / "old")
    with Gallery(state_directory) as gallery, AccountStore(state_directory) as store:
        gallery.enroll_person(PersonRecord("1", "Ada"), [], "model")
        store.save_account(ACCOUNT)
        store.connection.execute("INSERT INTO sessions VALUES ('hash', ?, 1, 1e11, NULL)", (ACCOUNT.id,))
    add_token(state_directory, "script", "viewer")
    CurveKeyStore(state_directory).allow_key("worker", "ab" * 32)
    (state_directory / "eigenspace.npz").write_bytes(b"model")
    create_backup(state_directory, tmp_path / "backup.age")
    return state_directory


@pytest.fixture
def restore_into(old_directory, tmp_path):
    def restore_into_directory(state_directory, archive_name="backup.age", **options):
        secrets = BackupSecrets([find_secret_key(old_directory)])
        return restore_backup(
            tmp_path / archive_name, state_directory, secrets, include_forgotten=False, **options
        )

    return restore_into_directory


@pytest.mark.parametrize("has_started", [False, True])
def test_new_machine_gets_everything_except_sessions(old_directory, restore_into, tmp_path, has_started):
    new_directory = tmp_path / "new"
    if has_started:
        start_machine(new_directory)
    result = restore_into(new_directory)
    assert result.restored_parts == ["accounts and tokens", "CURVE keys", "TLS certificate"]
    assert read_credentials(new_directory) == read_credentials(old_directory)
    assert (count_sessions(old_directory), count_sessions(new_directory)) == (1, 0)
    assert (new_directory / "eigenspace.npz").read_bytes() == b"model"
    expected_actions = ["old.started"] + ["new.started"] * has_started
    assert list_verified_actions(new_directory, [get_audit_head(old_directory)]) == expected_actions


@pytest.mark.parametrize("is_gallery_lost", [False, True])
@pytest.mark.parametrize("machine_name", ["old", "new"])
def test_restore_revives_nothing(old_directory, restore_into, tmp_path, machine_name, is_gallery_lost):
    restore_into(state_directory := tmp_path / machine_name)
    with AccountStore(state_directory) as store:
        store.save_account(replace(ACCOUNT, is_disabled=True))
    revoke_token(state_directory, "script")
    TokenStore(state_directory).get_token("admin", renew=True)
    CurveKeyStore(state_directory).revoke_key("worker")
    (state_directory / "tls/key.pem").unlink()
    (state_directory / "eigenspace.npz").write_bytes(b"newer model")
    record_action(state_directory, "account.disabled")
    if is_gallery_lost:
        (state_directory / "gallery.db").unlink()
    expected_credentials, expected_head = read_credentials(state_directory), get_audit_head(state_directory)
    assert restore_into(state_directory).restored_parts == []
    assert (read_credentials(state_directory), get_audit_head(state_directory)) == (
        expected_credentials,
        expected_head,
    )
    assert (state_directory / "eigenspace.npz").read_bytes() == b"newer model"


def test_removed_accounts_are_not_restored(old_directory, restore_into):
    with AccountStore(old_directory) as store:
        store.connection.execute("DELETE FROM accounts")
    restore_into(old_directory)
    assert list_tokens(old_directory) == []


def test_own_accounts_of_a_new_machine_are_replaced_only_on_request(old_directory, restore_into, tmp_path):
    start_machine(new_directory := tmp_path / "new")
    add_token(new_directory, "own", "viewer")
    CurveKeyStore(new_directory).allow_key("own", "cd" * 32)
    assert restore_into(new_directory).kept_parts == ["accounts and tokens", "CURVE keys"]
    assert "own" in [token.name for token in list_tokens(new_directory)]
    restore_into(new_directory, replace_credentials=True)
    assert read_credentials(new_directory) == read_credentials(old_directory)


def test_newer_backup_adds_its_audit_records_once(old_directory, restore_into, tmp_path):
    restore_into(new_directory := tmp_path / "new")
    record_action(new_directory, "new.viewed")
    record_action(old_directory, "old.viewed")
    create_backup(old_directory, tmp_path / "newer.age")
    anchor = get_audit_head(new_directory)
    for _ in range(2):
        restore_into(new_directory, "newer.age")
    assert list_verified_actions(new_directory, [anchor]) == ["old.started", "new.viewed", "old.viewed"]


def test_corrupt_accounts_and_audit_log_are_replaced(old_directory, restore_into):
    expected_credentials = read_credentials(old_directory)
    for name in ("accounts.db", "audit.db"):
        (old_directory / name).write_bytes(b"corrupt" * 1000)
    assert restore_into(old_directory).restored_parts == ["accounts and tokens"]
    assert read_credentials(old_directory) == expected_credentials
    assert list_verified_actions(old_directory)[0] == "old.started"


def test_later_backup_revokes_credentials_on_a_standby_machine(old_directory, restore_into, tmp_path):
    restore_into(standby_directory := tmp_path / "standby")
    revoke_token(old_directory, "script")
    create_backup(old_directory, tmp_path / "second.age")
    restore_into(standby_directory, "second.age")
    assert read_credentials(standby_directory) == read_credentials(old_directory)
    CurveKeyStore(old_directory).revoke_key("worker")
    create_backup(old_directory, tmp_path / "third.age")
    for archive_name in ("third.age", "second.age", "backup.age"):
        restore_into(standby_directory, archive_name)
        assert read_credentials(standby_directory) == read_credentials(old_directory)


def test_later_backup_does_not_undo_a_revocation_on_a_standby_machine(old_directory, restore_into, tmp_path):
    restore_into(standby_directory := tmp_path / "standby")
    revoke_token(standby_directory, "script")
    expected_credentials = read_credentials(standby_directory)
    create_backup(old_directory, tmp_path / "second.age")
    assert restore_into(standby_directory, "second.age").restored_parts == []
    assert read_credentials(standby_directory) == expected_credentials


def test_machine_with_a_log_of_its_own_gets_the_records_of_the_backup(old_directory, restore_into, tmp_path):
    start_machine(new_directory := tmp_path / "new")
    with Gallery(new_directory) as gallery:
        gallery.enroll_person(PersonRecord("2", "Test"), [], "model")
    anchor = get_audit_head(new_directory)
    for _ in range(2):
        restore_into(new_directory)
    assert list_verified_actions(new_directory, [anchor]) == ["new.started", "old.started"]


@pytest.mark.parametrize("completed_count", range(4))
def test_interrupted_restore_is_completed_by_the_next(
    old_directory, restore_into, tmp_path, monkeypatch, completed_count
):
    start_machine(new_directory := tmp_path / "new")
    overwrite_database, indices = restore._overwrite_database, itertools.count()

    def overwrite_until_interrupted(path, source):
        if next(indices) == completed_count:
            raise InterruptedError
        overwrite_database(path, source)

    monkeypatch.setattr(restore, "_overwrite_database", overwrite_until_interrupted)
    with pytest.raises(InterruptedError):
        restore_into(new_directory)
    assert restore_into(new_directory).summary.person_count == 1
    assert read_credentials(new_directory) == read_credentials(old_directory)
    assert list_verified_actions(new_directory) == ["old.started", "new.started"]
