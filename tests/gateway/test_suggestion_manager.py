"""The limits of the suggestion cache, and its removal of photos from memory without a client's request."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from msgspec.structs import replace

from facestream.application import gallery_log, people
from facestream.application.suggestions import SuggestionCache, SuggestionCacheParameters, SuggestionSource
from facestream.gateway.sse import SseBroadcaster
from facestream.gateway.suggestions import SuggestionManager
from facestream.settings.models import Settings
from facestream.storage.gallery import Gallery
from facestream.storage.history import EventStore
from tests.support.system import wait_until
from tests.support.visits import store_visit

DAY_S = 24 * 3600


def create_source(person_id="ada", camera="door", track_id="t1"):
    return SuggestionSource(track_id, camera, person_id, 0.7, 0.9)


def test_cache_is_bounded_per_camera_per_person_and_in_total():
    cache = SuggestionCache(SuggestionCacheParameters(max_count_per_person=2, max_count=3))
    keys = [
        ("ada", "door"),
        ("ada", "door"),
        ("ada", "yard"),
        ("ada", "hall"),
        ("ben", "door"),
        ("cy", "door"),
    ]
    results = [cache.add_suggestion(create_source(*key), b"jpeg", 0) for key in keys]
    assert results == [True, False, True, False, True, False]


@pytest.mark.parametrize(("retention_s", "expected_lifetime_s"), [(30 * DAY_S, DAY_S), (900, 900)])
def test_suggestions_and_decisions_expire(retention_s, expected_lifetime_s):
    cache = SuggestionCache()
    cache.add_suggestion(create_source("ada"), b"jpeg", 0)
    cache.add_suggestion(create_source("ben"), b"jpeg", 0)
    cache.record_decision(cache.list_suggestions()[0], 0)
    assert not cache.evict_expired(expected_lifetime_s - 1, retention_s)
    assert not cache.add_suggestion(create_source("ada"), b"jpeg", expected_lifetime_s - 1)
    assert cache.evict_expired(expected_lifetime_s, retention_s)
    assert cache.list_suggestions() == []
    assert cache.add_suggestion(create_source("ada"), b"jpeg", expected_lifetime_s)


def apply_change(state_directory, change, source):
    with Gallery(state_directory) as gallery, EventStore(state_directory) as event_store:
        ada, zoe = gallery.find_person("Ada"), gallery.find_person("Zoë Ng")
        match change:
            case "forget":
                people.forget_people(state_directory, [ada.id])
            case "merge_source":
                people.merge_people(state_directory, ada.id, zoe.id)
            case "merge_target":
                people.merge_people(state_directory, zoe.id, ada.id)
            case "expire":
                gallery.update_person(replace(ada, expires=date(2000, 1, 1)))
            case "decline":
                gallery.update_person(replace(ada, is_consent_declined=True))
            case "leave":
                gallery.mark_leaver(ada.id)
            case "correct_other_visit":
                gallery.set_min_score(ada.id, 0.6)
            case "correct_without_new_min_score":
                event_store.record_correction(source.track_id, ada.id, "2000-01-01T00:00:00.000Z")


@pytest.mark.parametrize(
    "change",
    [
        "forget",
        "merge_source",
        "merge_target",
        "expire",
        "decline",
        "leave",
        "correct_other_visit",
        "correct_without_new_min_score",
    ],
)
def test_change_removes_the_photo_from_memory(enrolled_cli, change):
    state_directory = enrolled_cli.state_directory
    ada_source, ben_source = (
        create_source(
            people.find_person(state_directory, name).id,
            track_id=store_visit(state_directory, name, "door", time.time(), time.time()),
        )
        for name in ("Ada", "Ben")
    )
    revision = gallery_log.get_gallery_revision(state_directory)

    async def list_remaining_sources():
        manager = SuggestionManager(Settings(state=state_directory), SseBroadcaster())
        manager.add_suggestion(ada_source, b"jpeg")
        manager.add_suggestion(ben_source, b"jpeg")
        assert len(await manager.list_valid_suggestions()) == 2
        apply_change(state_directory, change, ada_source)
        with Gallery(state_directory) as gallery:
            manager.apply_gallery_changes(gallery.list_changes(revision))
        task = asyncio.create_task(manager.run())
        await asyncio.to_thread(wait_until, lambda: len(manager.cache.list_suggestions()) < 2)
        task.cancel()
        return [item.source for item in manager.cache.list_suggestions()]

    with ThreadPoolExecutor() as executor:  # Playwright may be running an event loop on this thread.
        remaining_sources = executor.submit(asyncio.run, list_remaining_sources()).result()
    assert remaining_sources == ([] if change == "forget" else [ben_source])
