"""What `people forget` reports about the data that it cannot erase."""

from facestream.application.tokens import add_token
from facestream.settings.rules import Rule
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.storage.site import SiteStore


def test_each_label_that_still_has_the_name_is_reported(cli):
    with Gallery(cli.state_directory) as gallery:
        gallery.enroll_person(
            PersonRecord("zoe.ng@example.org", "Zoë Ng", groups=("Zoë Ng only",)), [], "model"
        )
        gallery.enroll_person(PersonRecord("2", "Ben", groups=("Zoë Ng's team",)), [], "model")
    with SiteStore(cli.state_directory) as site_store:
        for name in ("Ng, Zoe arrives", "Zoe Nguyen arrives"):
            site_store.save_rule(name, Rule())
    add_token(cli.state_directory, "zoe_ng", "viewer")
    assert cli("people", "forget", "--yes", "Zoë Ng").stderr.splitlines() == [
        "Zoë Ng: the name remains in the group Zoë Ng's team",
        "Zoë Ng: the name remains in the rule Ng, Zoe arrives",
        "Zoë Ng: the name remains in the token zoe_ng",
        "Zoë Ng: the name remains in the id zoe.ng@example.org, which the log of changes keeps",
    ]
    assert cli("people", "forget", "--yes", "Ben").stderr == ""
