"""Suggested photos: portraits from confidently named visits, held in memory until an operator decides."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from facestream.application.errors import NotFoundError
from facestream.application.history import summarize_tracks
from facestream.application.person_details import load_person_details
from facestream.storage.gallery import Gallery
from facestream.storage.records import GalleryAction, GalleryLogEntry, PersonDetails


@dataclass(frozen=True)
class SuggestionCacheParameters:
    lifetime_s: float = 24 * 3600
    """Long enough for an operator who looks once a day. A shorter `retention_days` applies instead."""
    max_count_per_person: int = 3
    """Each is from another camera, because one camera's portraits of a day add little to each other."""
    max_count: int = 200
    """About 3 MB of images, and more than an operator reviews at once."""
    max_decision_count: int = 10_000
    """Approvals and dismissals that are remembered. They hold no image."""


DEFAULT_CACHE_PARAMETERS = SuggestionCacheParameters()


class SuggestionSource(msgspec.Struct, frozen=True):
    """The visit that a suggested portrait is from, as the hub reports it."""

    track_id: str
    camera: str
    person_id: str
    score: float
    quality: float


@dataclass(frozen=True)
class Suggestion:
    id: str
    source: SuggestionSource
    jpeg: bytes
    creation_time: float
    """On a monotonic clock."""


class SuggestionCache:
    """At most one suggestion per person and camera. It is not thread-safe."""

    def __init__(self, parameters: SuggestionCacheParameters = DEFAULT_CACHE_PARAMETERS) -> None:
        self._parameters = parameters
        self._suggestions: dict[str, Suggestion] = {}  # By id, oldest first.
        self._decision_times: dict[tuple[str, str], float] = {}  # By (person id, camera), oldest first.

    def add_suggestion(self, source: SuggestionSource, jpeg: bytes, now: float) -> bool:
        """Return False if a limit or a recent decision excludes it. It never replaces another."""
        parameters = self._parameters
        cameras = [
            item.source.camera
            for item in self._suggestions.values()
            if item.source.person_id == source.person_id
        ]
        if (
            source.camera in cameras
            or (source.person_id, source.camera) in self._decision_times
            or len(cameras) >= parameters.max_count_per_person
            or len(self._suggestions) >= parameters.max_count
        ):
            return False
        suggestion = Suggestion(secrets.token_hex(8), source, jpeg, now)
        self._suggestions[suggestion.id] = suggestion
        return True

    def list_suggestions(self) -> list[Suggestion]:
        """Return the suggestions, oldest first."""
        return list(self._suggestions.values())

    def get_suggestion(self, suggestion_id: str) -> Suggestion:
        if suggestion_id not in self._suggestions:
            raise NotFoundError(f"suggestion {suggestion_id} has expired, or was approved or dismissed")
        return self._suggestions[suggestion_id]

    def record_decision(self, suggestion: Suggestion, now: float) -> None:
        """Remove `suggestion`, and accept no other of its person from its camera for `lifetime_s`."""
        if self._suggestions.pop(suggestion.id, None):
            self._decision_times[suggestion.source.person_id, suggestion.source.camera] = now
        if len(self._decision_times) > self._parameters.max_decision_count:
            del self._decision_times[next(iter(self._decision_times))]

    def remove_suggestions(self, predicate: Callable[[Suggestion], bool]) -> bool:
        """Return True if `predicate` selected any."""
        previous_count = len(self._suggestions)
        self._suggestions = {key: item for key, item in self._suggestions.items() if not predicate(item)}
        return len(self._suggestions) < previous_count

    def evict_expired(self, now: float, retention_s: float) -> bool:
        """Return True if a suggestion has expired."""
        cutoff_time = now - min(self._parameters.lifetime_s, retention_s)
        self._decision_times = {key: time for key, time in self._decision_times.items() if time > cutoff_time}
        return self.remove_suggestions(lambda item: item.creation_time <= cutoff_time)

    def apply_gallery_changes(self, changes: Iterable[GalleryLogEntry]) -> None:
        """Remove the suggestions whose identification a change puts in doubt."""
        affected_ids: set[str | None] = set()
        for change in changes:
            if change.action == GalleryAction.FORGOTTEN:
                # Even a suggestion under another name may show the forgotten person.
                self._suggestions.clear()
            if change.action in (GalleryAction.FORGOTTEN, GalleryAction.MERGED, GalleryAction.TIGHTENED):
                affected_ids |= {change.person_id, change.merged_into_id}
        self.remove_suggestions(lambda item: item.source.person_id in affected_ids)
        self._decision_times = {
            key: time for key, time in self._decision_times.items() if key[0] not in affected_ids
        }


class ValidSuggestion(msgspec.Struct, frozen=True):
    id: str
    person: PersonDetails
    track_id: str = msgspec.field(name="track")
    camera: str
    time: str
    score: float
    quality: float


def validate_suggestions(state_directory: Path, suggestions: list[Suggestion]) -> list[ValidSuggestion]:
    """Return those whose person is recognizable, and whose stored visit still has that name, uncorrected."""
    track_ids = [suggestion.source.track_id for suggestion in suggestions]
    summaries = {summary.track_id: summary for summary in summarize_tracks(state_directory, track_ids)}
    valid_suggestions = []
    with Gallery(state_directory, create=False) as gallery, gallery.begin_transaction("DEFERRED"):
        for suggestion in suggestions:
            source = suggestion.source
            summary, record = summaries.get(source.track_id), gallery.get_person(source.person_id)
            if not (summary and summary.person and record and summary.person.id == record.id):
                continue
            if record.is_recognizable and source.score >= record.min_score:
                person = load_person_details(gallery, record.id)
                valid_suggestions.append(
                    ValidSuggestion(
                        suggestion.id,
                        person,
                        source.track_id,
                        source.camera,
                        summary.time,
                        source.score,
                        source.quality,
                    )
                )
    return valid_suggestions
