"""Compiled rules and decision events, for tests of the rule engine."""

from facestream.application.rule_compiler import RuleCompiler
from facestream.events import Identified, timestamp
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.storage.site import SiteStore

OUTPUT_KINDS = {"relay": "relay", "phone": "notification"}


def compile_rules(absent_directory, **rules):
    """Compile `rules` against an in-memory gallery with the ids ada and ben."""
    with (
        Gallery(absent_directory, create=False) as gallery,
        SiteStore(absent_directory, create=False) as site,
    ):
        for name in ("Ada", "Ben"):
            gallery.enroll_person(PersonRecord(name.lower(), name), [], "model")
        compiler = RuleCompiler(gallery, site, Settings(rules=rules, output_kinds=OUTPUT_KINDS))
        return [rule.compiled for rule in compiler.compile_rules()]


def build_decision(unix_time, person=None, event_class=Identified, **fields):
    defaults = {
        "camera": "door",
        "track": "t",
        "status": "known" if person else "unknown",
        "liveness": "live",
    }
    return event_class(
        time=timestamp(unix_time), box=(0, 0, 1, 1), person=person, score=0.5, **defaults | fields
    )
