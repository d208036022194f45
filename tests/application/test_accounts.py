"""Password rules, throttling, OpenID Connect accounts and the built-in tokens, without a service."""

import random

import pytest
from zxcvbn.frequency_lists import FREQUENCY_LISTS

from facestream.application import accounts
from facestream.application.access import AccessDeniedError
from facestream.application.passwords import hash_new_password, verify_password
from facestream.application.sessions import open_session
from facestream.application.sign_in_throttle import (
    PasswordAttempt,
    SignInThrottle,
    ThrottleParameters,
    compute_address_key,
)
from facestream.application.tokens import TokenStore, hash_secret
from facestream.core.errors import ConflictError, InputError
from facestream.storage.accounts import AccountStore
from tests.gateway.accounts import OIDC_SETTINGS


def test_common_and_context_specific_passwords_are_refused():
    common_passwords = [password for password in FREQUENCY_LISTS["passwords"] if len(password) >= 12]
    assert common_passwords
    for password in (*common_passwords, "facestream2027", "Kowalczykowa1", "a" * 100, "x7!q", "x7!q " * 26):
        with pytest.raises(InputError):
            hash_new_password(password, "kowalczykowa")


def test_long_password_is_verified_to_its_last_character():
    password = "".join(random.Random(1).choices("abcdefghij κλμ漢", k=128))
    password_hash = hash_new_password(password, "ada")
    assert verify_password(password, password_hash)
    assert not verify_password(password[:-1] + "!", password_hash)
    assert not verify_password(password, None)


@pytest.mark.parametrize("seed", range(3))
def test_flood_neither_exceeds_the_limits_nor_locks_out_a_known_address(seed):
    generator, throttle = random.Random(seed), SignInThrottle(ThrottleParameters(max_entry_count=200))
    own_attempt, guess_count = PasswordAttempt("ada", "own", is_known_address=True), 0
    for now in range(3600):
        address = str(generator.random())
        guess_count += not throttle.reserve_attempt(PasswordAttempt("ada", address, False), now)
        for _ in range(2):
            throttle.reserve_attempt(PasswordAttempt(generator.random(), str(generator.random()), False), now)
        assert throttle.reserve_attempt(own_attempt, now) == 0
        throttle.refund_attempt(own_attempt)
        assert throttle.entry_count <= 200
    assert 60 <= guess_count <= 65


def test_throttled_attempt_is_allowed_after_the_returned_delay():
    throttle, attempt = SignInThrottle(), PasswordAttempt("ada", "a", is_known_address=False)
    assert [throttle.reserve_attempt(attempt, 100) for _ in range(7)] == [0, 0, 0, 0, 0, 60, 60]
    assert [throttle.reserve_attempt(attempt, now) for now in (159, 160, 160)] == [1, 0, 60]


def test_address_key_groups_an_ipv6_network():
    assert compute_address_key("2001:db8::1") == compute_address_key("2001:db8::ffff:2%eth0")
    assert compute_address_key("::ffff:192.0.2.1") == "192.0.2.1"
    assert compute_address_key("not an address") == compute_address_key("")


def test_oidc_subject_never_takes_over_an_account_of_the_same_name(tmp_path):
    local_user = accounts.add_user(tmp_path, "ada", "viewer", "hash")
    other_settings = OIDC_SETTINGS.model_copy(update={"issuer": "https://other.example"})
    subjects = [(OIDC_SETTINGS, "ada"), (OIDC_SETTINGS, local_user.id), (other_settings, "ada")]
    oidc_ids = {
        accounts.synchronize_oidc_account(tmp_path, *subject, "ada", "admin").id for subject in subjects
    }
    assert len(oidc_ids - {local_user.id}) == 3
    assert accounts.get_user(tmp_path, local_user.id) == local_user
    with pytest.raises(InputError, match="4 accounts are named ada"):
        accounts.update_user(tmp_path, "ada", is_disabled=True)


def test_oidc_account_has_no_password_and_stays_disabled(tmp_path):
    account = accounts.synchronize_oidc_account(tmp_path, OIDC_SETTINGS, "1", "ada", "viewer")
    with pytest.raises(ConflictError):
        accounts.reset_password(tmp_path, "ada", "hash")
    with pytest.raises(ConflictError):
        accounts.update_user(tmp_path, "ada", role="admin")
    accounts.update_user(tmp_path, "ada", is_disabled=True)
    renamed_account = accounts.synchronize_oidc_account(tmp_path, OIDC_SETTINGS, "1", "Ada L.", "admin")
    assert renamed_account.id == account.id
    with pytest.raises(AccessDeniedError):
        open_session(tmp_path, renamed_account)


@pytest.mark.parametrize(("role", "is_session_kept"), [("admin", True), ("viewer", False), (None, False)])
def test_changed_claim_ends_the_sessions_of_an_oidc_account(tmp_path, role, is_session_kept):
    _, secret = open_session(
        tmp_path, accounts.synchronize_oidc_account(tmp_path, OIDC_SETTINGS, "1", "ada", "admin")
    )
    accounts.synchronize_oidc_account(tmp_path, OIDC_SETTINGS, "1", "ada", role)
    with AccountStore(tmp_path) as store:
        assert bool(store.find_session(hash_secret(secret))) == is_session_kept


def test_reset_during_a_sign_in_refuses_the_old_password(tmp_path):
    user = accounts.add_user(tmp_path, "ada", "admin", "old hash")
    with AccountStore(tmp_path) as store:
        verified_account = store.find_by_id(user.id)
    accounts.reset_password(tmp_path, "ada", "new hash")
    with pytest.raises(AccessDeniedError):
        open_session(tmp_path, verified_account)


def test_token_files_of_a_released_installation_are_adopted(tmp_path):
    (tmp_path / "tokens").mkdir()
    for role in ("admin", "viewer"):
        (tmp_path / "tokens" / role).write_text(f"{role}-released\n")
    TokenStore(tmp_path).create_missing_tokens()
    with AccountStore(tmp_path) as store:
        assert not store.is_in_use()
        for role in ("admin", "viewer"):
            assert store.find_token(hash_secret(f"{role}-released")).role == role
            assert TokenStore(tmp_path).get_token(role) == f"{role}-released"
