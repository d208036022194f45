"""Recording which list enrolled a person without a sync, so that a later sync can find the leavers."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from facestream.enrollment.list_identity import create_list_name, rank_overlaps
from facestream.enrollment.request import EnrollmentResult
from facestream.storage.gallery import Gallery
from facestream.storage.list_members import Membership, load_memberships, store_membership


def record_list_origins(gallery: Gallery, results: Iterable[EnrollmentResult]) -> None:
    """Add each new person in `results` who came from a list to the stored list that their file resembles."""
    results_by_path: defaultdict[Path, list[EnrollmentResult]] = defaultdict(list)
    for result in results:
        if entry := result.request.list_entry:
            results_by_path[entry.list_path].append(result)
    for path, list_results in results_by_path.items():
        people = [result.person for result in list_results if result.person and not result.previous_person]
        if not people:
            continue
        with gallery.begin_transaction() as connection:
            member_ids_by_list = {
                name: set(members) for name, members in load_memberships(connection).items()
            }
            file_ids = {result.person.id for result in list_results if result.person}
            overlaps = rank_overlaps(member_ids_by_list, file_ids, len(list_results))
            if overlaps and overlaps[0].is_same_list and not overlaps[0].may_be_sublist:
                list_name = overlaps[0].list_name
            else:
                list_name = create_list_name(path, member_ids_by_list.keys())
            for person in people:
                store_membership(connection, person.id, list_name, Membership(None, person.expires))
