"""Debian's Glewlwyd, a real OpenID provider, on loopback with an SQLite database of its own."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import httpx2
from joserfc.jwk import RSAKey

from tests.support.system import TIMEOUT_S, find_free_port, is_port_listening, require_program, wait_until

CLIENT_ID, CLIENT_SECRET, USER_PASSWORD = "facestream", "the-client-secret", "the user's password"
_SHARE_DIRECTORY = Path("/usr/share/glewlwyd")
_SCHEMA_PATH = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")


class Glewlwyd(ExitStack):
    """Requires PKCE, and puts each user's groups in the claim `groups`."""

    def __init__(self, directory):
        super().__init__()
        self._directory, self._port = directory, find_free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.issuer = f"{self.url}/api/oidc"

    def start(self):
        command = [require_program("glewlwyd"), f"--config-file={self._write_config()}"]
        process = self.enter_context(subprocess.Popen(command))
        self.callback(process.kill)
        wait_until(lambda: is_port_listening(self._port), "Glewlwyd to listen")
        self._admin_client = self.enter_context(
            httpx2.Client(base_url=f"{self.url}/api/", timeout=TIMEOUT_S, trust_env=False)
        )
        self._post_json("auth/", username="admin", password="password")  # The account in the schema.
        self._add_oidc_plugin()

    def add_client(self, redirect_uri):
        self._post_json(
            "client/",
            client_id=CLIENT_ID,
            name=CLIENT_ID,
            confidential=True,
            password=CLIENT_SECRET,
            redirect_uri=[redirect_uri],
            authorization_type=["code"],
            token_endpoint_auth_method=["client_secret_basic"],
        )

    def add_user(self, name, groups):
        self._post_json("user/", username=name, password=USER_PASSWORD, scope=["openid"], groups=groups)

    def _post_json(self, path, **body):
        response = self._admin_client.post(path, json=body)
        assert response.is_success, response.text

    def _write_config(self):
        database_path, webapp_directory = self._directory / "glewlwyd.db", self._directory / "webapp"
        with closing(sqlite3.connect(database_path)) as database, database:
            database.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA_PATH.read_text()}")
            database.execute("UPDATE g_scope SET gs_password_required = 1")
            database.execute(
                "UPDATE g_user_module_instance "
                "SET gumi_parameters = json_set(gumi_parameters, '$.\"data-format\".groups', json(?))",
                [json.dumps({"multiple": True, "read": True, "write": True})],
            )
        # In the package, config.json is a link to a directory that contains the file.
        shutil.copytree(_SHARE_DIRECTORY / "webapp", webapp_directory, ignore=lambda *_: ["config.json"])
        shutil.copy(_SHARE_DIRECTORY / "webapp/config.json/config.json", webapp_directory)
        overrides = {
            "port": self._port,
            "bind_address": "127.0.0.1",
            "external_url": self.url,
            "static_files_path": f"{webapp_directory}/",
            "log_mode": "console",
        }
        template = (_SHARE_DIRECTORY / "templates/glewlwyd-debian.conf.properties").read_text()
        lines = [
            re.sub(rf"(?m)^(@include|{'|'.join(overrides)})\b.*", "", template),
            *(f"{name}={json.dumps(value)}" for name, value in overrides.items()),
            f'database={{type="sqlite3"; path="{database_path}";}}',
        ]
        config_path = self._directory / "glewlwyd.conf"
        config_path.write_text("\n".join(lines))
        return config_path

    def _add_oidc_plugin(self):
        key = RSAKey.generate_key(parameters={"alg": "RS256", "kid": "key-1"})
        user_properties = {"groups": "groups", "preferred_username": "username"}
        parameters = {
            "iss": self.issuer,
            "jwks-private": json.dumps({"keys": [key.as_dict(private=True)]}),
            "default-kid": key.kid,
            "jwks-show": True,
            "auth-type-code-enabled": True,
            "pkce-allowed": True,
            "pkce-required": True,
            "allowed-scope": ["openid"],
            "claims": [
                {"name": name, "user-property": user_property, "mandatory": True}
                for name, user_property in user_properties.items()
            ],
        }
        self._post_json("mod/plugin/", module="oidc", name="oidc", display_name="OIDC", parameters=parameters)
