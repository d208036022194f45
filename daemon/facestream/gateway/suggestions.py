"""Keeping the suggested photos consistent with the gallery, the history and the settings."""

import asyncio
import logging
import sqlite3
import time
from contextlib import suppress
from datetime import date

from facestream.application.suggestions import (
    SuggestionCache,
    SuggestionSource,
    ValidSuggestion,
    validate_suggestions,
)
from facestream.core.errors import FacestreamError
from facestream.core.site_date import get_site_date
from facestream.gateway.sse import SseBroadcaster
from facestream.settings.durations import SECONDS_PER_DAY
from facestream.settings.models import Settings
from facestream.storage.records import GalleryLogEntry

logger = logging.getLogger(__name__)

# The delay after which an expired suggestion, or one of a person who expired at midnight, leaves memory.
CHECK_INTERVAL_S = 10.0


class SuggestionManager:
    """Only the event loop's thread may use this."""

    def __init__(self, settings: Settings, sse_broadcaster: SseBroadcaster) -> None:
        self.cache = SuggestionCache()
        self._settings, self._sse_broadcaster = settings, sse_broadcaster
        self._has_changes = asyncio.Event()

    @property
    def is_enabled(self) -> bool:
        return self._settings.suggest_photos

    def apply_settings(self, settings: Settings) -> None:
        self._settings = settings
        if not self.is_enabled:
            self.cache = SuggestionCache()
            self.notify_clients()

    def add_suggestion(self, source: SuggestionSource, jpeg: bytes) -> None:
        if self.is_enabled and self.cache.add_suggestion(source, jpeg, time.monotonic()):
            self._has_changes.set()
            self.notify_clients()

    def apply_gallery_changes(self, changes: list[GalleryLogEntry]) -> None:
        self.cache.apply_gallery_changes(changes)
        self._has_changes.set()

    def notify_clients(self) -> None:
        self._sse_broadcaster.broadcast_hint("suggestions", {})

    async def list_valid_suggestions(self, suggestion_id: str | None = None) -> list[ValidSuggestion]:
        """Check all suggestions, or one, against the databases, and remove those that are no longer valid."""
        self._evict_expired()
        cache = self.cache
        suggestions = [cache.get_suggestion(suggestion_id)] if suggestion_id else cache.list_suggestions()
        if not suggestions:
            return []
        valid_items = await asyncio.to_thread(validate_suggestions, self._settings.state, suggestions)
        invalid_ids = {item.id for item in suggestions} - {item.id for item in valid_items}
        if self.cache.remove_suggestions(lambda item: item.id in invalid_ids):
            self.notify_clients()
        remaining_ids = {item.id for item in self.cache.list_suggestions()}
        return [item for item in valid_items if item.id in remaining_ids]

    async def run(self) -> None:
        """Remove invalid suggestions from memory, even if no client requests them."""
        validated_date = get_site_date()
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_changes.wait(), CHECK_INTERVAL_S)
            self._evict_expired()
            if self._has_changes.is_set() or validated_date != get_site_date():
                self._has_changes.clear()
                try:
                    today = get_site_date()
                    await self.list_valid_suggestions()
                    validated_date = today
                except (sqlite3.Error, FacestreamError) as error:
                    logger.debug("cannot validate the suggested photos: %s", error)  # The hub reports it.
                    validated_date = date.min

    def _evict_expired(self) -> None:
        if self.cache.evict_expired(time.monotonic(), self._settings.retention_days * SECONDS_PER_DAY):
            self.notify_clients()
