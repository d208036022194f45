"""Classifying the results of a list's rows: whom the list has, whom it marks inactive, and what it skips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from facestream.enrollment.list_import import PersonList
from facestream.enrollment.request import EnrollmentResult, InputNotice, RejectedInput
from facestream.enrollment.row_matching import find_mentioned_ids
from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import compute_name_key, is_similar_name


@dataclass
class SyncRows:
    rejections: list[RejectedInput]
    notices: list[InputNotice]
    results_by_id: dict[str, list[EnrollmentResult]] = field(default_factory=dict)
    """The applied rows of active people. A merged person can have several."""
    inactive_ids: set[str] = field(default_factory=set)
    """The enrolled people whose rows all have an inactive status."""
    present_ids: set[str] = field(default_factory=set)
    """The keys of `results_by_id`, and the people whom a refused row may denote."""
    refused_count: int = 0
    skipped_count: int = 0
    """The rows of people who are not enrolled and must not be. They are not errors."""


def classify_results(
    person_list: PersonList, results: Sequence[EnrollmentResult], previous_people: Mapping[str, PersonRecord]
) -> SyncRows:
    """`previous_people` is the gallery, by id, before the requests of `person_list` gave `results`."""
    rows = SyncRows(list(person_list.rejections), list(person_list.notices))
    for result in results:
        if result.person and not result.request.is_inactive:
            rows.results_by_id.setdefault(result.person.id, []).append(result)
    unmatched_name_keys = {
        compute_name_key(person.name)
        for person in previous_people.values()
        if person.id not in rows.results_by_id
    }
    refused_rows = list(person_list.rejected_rows)
    for result in results:
        request = result.request
        if request.is_inactive and result.person:
            rows.inactive_ids.add(result.person.id)
        elif _is_skipped(result, unmatched_name_keys):
            rows.skipped_count += 1
            if not request.is_ending:
                rows.notices += map(InputNotice._make, result.rejections)
        else:
            rows.rejections += result.rejections
            rows.notices += result.notices
            # Whomever a refused past date or refusal denotes, it is no reason to keep recognizing them.
            if not (result.person or request.is_ending):
                refused_rows.append([_get_claimed_id(result), request.name])
    rows.refused_count = len(refused_rows)
    rows.present_ids = find_mentioned_ids(refused_rows, previous_people.values()) | rows.results_by_id.keys()
    rows.inactive_ids -= rows.results_by_id.keys()
    rows.present_ids -= rows.inactive_ids
    return rows


def _is_skipped(result: EnrollmentResult, unmatched_name_keys: set[str]) -> bool:
    """Return True if a row that was not applied needs no correction.

    A past date or a refusal needs one if it may be meant for an enrolled person who has no other row.
    """
    request = result.request
    if result.person:
        return False
    if request.is_inactive or result.is_forgotten:
        return True
    return (
        request.is_ending
        and not result.previous_person
        and compute_name_key(request.name) not in unmatched_name_keys
    )


def _get_claimed_id(result: EnrollmentResult) -> str:
    """Return the id of the person whom a refused row denotes, or "" if it gives their id to someone else."""
    if not (person := result.previous_person):
        return result.request.person_id or ""
    return person.id if is_similar_name(person.name, result.request.name) else ""
