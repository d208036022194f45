"""The work of operators during the soak test, through the API and the CLI."""

from collections import Counter

from benchmarks.soak.site import DIRECTION_LINE, SECRET_KEY_NAME
from facestream.media.demo_data import get_sample_photo_path
from tests.gateway.accounts import PASSWORD, create_user
from tests.gateway.clients import SessionClient
from tests.support.backups import decrypt_backup
from tests.support.live_visits import enroll_visitor, wait_for_suggestions

REFUSED_REQUEST_COUNT = 20
_READ_PATHS = (
    *("people", "history", "history.csv", "alerts", "audit", "sightings", "health", "camera-settings"),
    *("reports/presence", "reports/visits", "reports/attendance.xlsx", "reports/timeline?person=Ada"),
    *("cameras/door/quality", "cameras/yard/quality"),
)


class Operator:
    def __init__(self, site):
        self._site, self._user_name = site, create_user(site.cli)
        self.audit_counts = Counter()
        """The expected number of audit records of each (action, outcome)."""

    def edit_camera_and_rule(self):
        """Add a camera and a rule for it, edit the camera, and remove both."""
        site, path = self._site, "camera-settings/lobby"
        settings = {"source": site.rtsp_server.get_url("main"), "liveness": False}
        revision = self._send_change("camera.saved", "PUT", path, json=settings).json()["revision"]
        self._send_change("rule.saved", "PUT", "rules/lobby", json={"cameras": "lobby", "people": "Ben"})
        site.wait_for_name("lobby")
        settings |= {"line": DIRECTION_LINE, "ignore": [[[0, 0], [0.1, 0], [0, 0.1]]]}
        self._send_change("camera.saved", "PUT", path, json=settings, params={"revision": revision})
        site.api.get("cameras/lobby/still").raise_for_status()
        site.wait_for_name("lobby")
        self._send_change("rule.deleted", "DELETE", "rules/lobby")
        self._send_change("camera.removed", "DELETE", path)

    def review_suggestion(self, *, should_approve):
        """Enroll the person on `yard`, decide on a suggested photo, then export and forget the person."""
        api = self._site.api
        person_id = enroll_visitor(api, "Driver")["id"]
        path = f"suggestions/{wait_for_suggestions(api)[0]['id']}"
        api.get(path).raise_for_status()
        api.request_json(*((f"{path}/approval", "POST") if should_approve else (path, "DELETE")))
        self._send_change("person.exported", "GET", f"person-exports/{person_id}")
        self._send_change("person.forgotten", "DELETE", f"people/{person_id}")

    def sign_in_and_exceed_role(self):
        with SessionClient(self._site.service) as client:
            assert client.post("session", json={"name": self._user_name, "password": "x"}).status_code == 401
            for _ in range(REFUSED_REQUEST_COUNT):
                assert client.get("people").status_code == 401
            client.sign_in(name=self._user_name, password=PASSWORD)
            for _ in range(REFUSED_REQUEST_COUNT):
                assert client.get("users").status_code == 403
            client.request_json("session", "DELETE")
        self.audit_counts.update({("session.opened", outcome): 1 for outcome in ("succeeded", "refused")})
        self.audit_counts.update(
            {(action, "refused"): REFUSED_REQUEST_COUNT for action in ("people.listed", "accounts.listed")}
        )

    def read_reports(self):
        api = self._site.api
        for path in _READ_PATHS:
            api.get(path).raise_for_status()
        seq = api.wait_for_event(type="alert", person="Ada")["seq"]
        self._send_change("alert.acknowledged", "POST", f"alerts/{seq}/acknowledgement")

    def run_commands(self):
        cli = self._site.cli
        cli("enroll", "--bring-back", "--name", "Visitor", get_sample_photo_path(11, 1))
        cli("people", "forget", "--yes", "Visitor")
        self.audit_counts["person.forgotten", "succeeded"] += 1
        cli("backup", cli.directory / "backup.age")
        with decrypt_backup(cli.directory / "backup.age", cli.directory / SECRET_KEY_NAME) as archive:
            assert archive.testzip() is None

    def _send_change(self, audit_action, method, path, **options):
        """Send a request that must succeed and be audited as `audit_action`. Return the response."""
        response = self._site.api.request(method, path, **options)
        assert response.is_success, response.text
        self.audit_counts[audit_action, "succeeded"] += 1
        return response
