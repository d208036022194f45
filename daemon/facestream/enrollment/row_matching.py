"""Relating the rows of a list to enrolled people where enrollment itself does not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from facestream.core.errors import InputError
from facestream.enrollment.candidates import compute_file_digest
from facestream.enrollment.request import EnrollmentRequest
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.storage.text_normalization import compute_id_key, compute_name_key, split_name_words


def find_mentioned_ids(rows: Iterable[Sequence[str]], people: Iterable[PersonRecord]) -> set[str]:
    """Return the ids of the `people` whom the refused `rows` may denote.

    The cells of such a row can be shifted or split, so an id may be in any cell, and a name in several.
    """
    id_keys: set[str] = set()
    row_indices_by_word: defaultdict[str, set[int]] = defaultdict(set)
    for index, cells in enumerate(rows):
        id_keys.update(map(compute_id_key, cells))
        for word in split_name_words(" ".join(cells)):
            row_indices_by_word[word].add(index)
    return {
        person.id
        for person in (people if id_keys else ())
        if compute_id_key(person.id) in id_keys
        or set.intersection(*(row_indices_by_word[word] for word in split_name_words(person.name) or [""]))
    }


def identify_renamed_people(
    gallery: Gallery, requests: Sequence[EnrollmentRequest]
) -> list[EnrollmentRequest]:
    """Return `requests`, with the id of each person whom a list without ids has renamed.

    Such a row has a new name, and the photo of one person whose stored name is no longer in the list.
    """
    listed_name_keys = {compute_name_key(request.name) for request in requests}

    def identify_person(request: EnrollmentRequest) -> EnrollmentRequest:
        if request.person_id or gallery.list_people_by_name(request.name):
            return request
        owner_ids = set()
        for path in request.paths:
            with suppress(InputError):  # Enrollment reports the file.
                digest = compute_file_digest(path)
                owner_ids |= {
                    person_id
                    for person_id in gallery.list_file_owner_ids(digest)
                    if digest in gallery.get_photo_digests(person_id, primary_only=True)
                }
        if len(owner_ids) != 1:
            return request
        owner = gallery.find_person(owner_ids.pop())
        if compute_name_key(owner.name) in listed_name_keys:
            return request
        listed_name_keys.add(compute_name_key(owner.name))  # A second row with this photo is not a rename.
        return replace(request, person_id=owner.id)

    return list(map(identify_person, requests))
