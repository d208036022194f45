"""A session from OpenID Connect lasts only as long as the settings that granted its role."""

import signal

from tests.gateway.clients import SessionClient
from tests.gateway.oidc_provider import StandInProvider
from tests.gateway.test_oidc_routes import sign_in
from tests.support.system import wait_until


def test_change_of_the_role_mapping_or_removal_of_the_provider_ends_its_sessions(cli):
    with StandInProvider() as provider:
        cli.write_config(oidc=provider.build_settings())
        service = cli.start_service()

        def reload_settings(label, **overrides):
            cli.write_config(**({"oidc": provider.build_settings(label=label, **overrides)} if label else {}))
            service.send_signal(signal.SIGHUP)
            wait_until(lambda: browser.request_json("oidc")["label"] == label)

        with SessionClient(service) as browser:
            sign_in(browser, provider)
            reload_settings("Renamed")
            assert browser.request_json("session")["role"] == "operator"
            with browser.collect_sse() as collector:
                reload_settings("Demoted", roles={"viewer": "guards"})
                assert browser.get("session").status_code == 401
                wait_until(lambda: not collector.is_alive())
            sign_in(browser, provider)
            assert browser.request_json("session")["role"] == "viewer"
            reload_settings(None)
            assert browser.get("session").status_code == 401
