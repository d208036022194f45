"""Making the gallery follow a list. The caller's transaction makes it atomic, or a dry run."""

from collections.abc import Sequence, Set

from facestream.core.errors import InputError
from facestream.enrollment.list_identity import (
    compute_path_digest,
    create_list_name,
    derive_list_name,
    rank_overlaps,
)
from facestream.enrollment.list_import import PersonList
from facestream.enrollment.list_membership import MembershipUpdater
from facestream.enrollment.request import EnrollmentResult, InputNotice, Remedies
from facestream.enrollment.sync_plan import (
    DEFAULT_SYNC_PARAMETERS,
    ChangeKind,
    PersonChange,
    SyncOptions,
    SyncPlan,
)
from facestream.enrollment.sync_rows import SyncRows, classify_results
from facestream.storage.gallery import Gallery
from facestream.storage.gallery_reader import PeopleFilter
from facestream.storage.group_renames import load_listed_members, record_group_renames
from facestream.storage.list_members import load_memberships
from facestream.storage.text_normalization import compute_name_key, normalize_text


class ListSync:
    """One run of a sync. Construct it, apply the list's requests, and then call `complete_sync`."""

    def __init__(
        self, gallery: Gallery, person_list: PersonList, options: SyncOptions, remedies: Remedies
    ) -> None:
        self._gallery, self._list, self._options, self._remedies = gallery, person_list, options, remedies
        self._revision = gallery.revision
        self._previous_people = {person.id: person for person in gallery.list_people()}
        self._members_by_list = load_memberships(gallery.connection)
        self._previous_group_members = load_listed_members(gallery.connection)
        self._path_digest = compute_path_digest(person_list.path)

    def complete_sync(self, results: Sequence[EnrollmentResult]) -> SyncPlan:
        """Update the memberships, the leavers and what blank cells clear, and return all changes."""
        rows = classify_results(self._list, results, self._previous_people)
        list_name = self._select_list_name(rows)
        plan = SyncPlan(list_name, list_name not in self._members_by_list, self._revision)
        plan.rejections, plan.notices, plan.skipped_count = rows.rejections, rows.notices, rows.skipped_count
        members = self._members_by_list.get(list_name, {})
        updater = MembershipUpdater(self._gallery, self._members_by_list, list_name, self._path_digest)
        for person_id, person_results in rows.results_by_id.items():
            plan.notices += updater.update_member(person_id, person_results)
        for person_id in sorted((members.keys() - rows.present_ids) | rows.inactive_ids):
            plan.notices += updater.remove_member(person_id)
        for person_id in sorted((members.keys() & rows.present_ids) - rows.results_by_id.keys()):
            person = self._previous_people[person_id]
            message = f"{person.name} ({person.id}) is not changed, because a refused row may be theirs"
            plan.notices.append(InputNotice(str(self._list.path), message))
        record_group_renames(self._gallery.connection, self._previous_group_members)
        self._summarize_changes(plan, rows)
        self._report_unlisted_people(plan, is_first_sync=not any(item.is_synced for item in members.values()))
        if not self._options.allow_mass_leaving:
            plan.refusal_reason = self._find_refusal_reason(
                plan, members.keys() | rows.present_ids | rows.inactive_ids
            )
        return plan

    def _select_list_name(self, rows: SyncRows) -> str:
        """Return the name of the stored list of which the file is a version, or a new name."""
        names_by_key = {compute_name_key(name): name for name in self._members_by_list}
        if self._options.list_name is not None:
            list_name = normalize_text(self._options.list_name, "list name")
            return names_by_key.get(compute_name_key(list_name), list_name)
        file_ids = rows.present_ids | rows.inactive_ids
        # A leaver counts only if they are in the file, so that years of turnover do not dilute the overlap.
        member_ids_by_list = {
            name: {key for key in members if key in file_ids or not self._previous_people[key].left_time}
            for name, members in self._members_by_list.items()
        }
        overlaps = rank_overlaps(member_ids_by_list, file_ids, len(rows.results_by_id) + rows.refused_count)
        if overlaps and overlaps[0].is_same_list and not overlaps[0].may_be_sublist:
            return overlaps[0].list_name
        for name, members in self._members_by_list.items():
            if any(member.path_digest == self._path_digest for member in members.values()):
                return name
        if overlap := next((overlap for overlap in overlaps if overlap.is_ambiguous), None):
            raise InputError(
                f"the file has {overlap.shared_count} of the {overlap.member_count} people on the list "
                f"{overlap.list_name}, so it may or may not be that list; specify {self._remedies.list_name}"
            )
        if self._list.requests:
            return create_list_name(self._list.path, self._members_by_list.keys())
        if namesake_list := names_by_key.get(compute_name_key(derive_list_name(self._list.path))):
            return namesake_list
        if len(names_by_key) != 1:
            raise InputError(
                f"the file has no valid rows; to sync it anyway, specify {self._remedies.list_name}"
            )
        return next(iter(self._members_by_list))

    def _summarize_changes(self, plan: SyncPlan, rows: SyncRows) -> None:
        for person in self._gallery.list_people():
            previous_person = self._previous_people.get(person.id)
            if person != previous_person:
                has_generated_id = not (previous_person or rows.results_by_id[person.id][0].request.person_id)
                plan.changes.append(PersonChange(previous_person, person, has_generated_id))
            elif person.id in rows.results_by_id:
                plan.unchanged_count += 1
        plan.changes.sort(key=lambda change: list(ChangeKind).index(change.kind))

    def _report_unlisted_people(self, plan: SyncPlan, *, is_first_sync: bool) -> None:
        """A first sync names them, because it cannot tell a leaver from a person who was enrolled by hand."""
        for person in self._gallery.list_people(PeopleFilter(is_unlisted=True)):
            plan.unlisted_count += person.is_recognizable
            if is_first_sync and person.is_recognizable:
                message = f"{person.name} ({person.id}) is on no synced list, and stays recognized"
                plan.notices.append(InputNotice(str(self._list.path), message))

    def _find_refusal_reason(self, plan: SyncPlan, member_ids: Set[str]) -> str | None:
        recognized_ids = {
            key
            for key, person in self._previous_people.items()
            if key in member_ids and person.is_recognizable
        }
        ending_changes = [
            change
            for change in plan.changes
            if change.person.id in recognized_ids and not change.person.is_recognizable
        ]
        absent_count = sum(change.kind == ChangeKind.LEFT for change in ending_changes)
        ungrouped_count = sum(change.removes_all_groups for change in plan.changes)
        affected_count, effect = len(ending_changes), "no longer be recognized"
        if not self._list.requests:
            cause = "the file has no valid rows"
        elif absent_count and self._list.damage_description:
            cause = self._list.damage_description
        elif DEFAULT_SYNC_PARAMETERS.is_implausible(len(ending_changes), absent_count, len(recognized_ids)):
            cause = "the file may be incomplete"
        elif DEFAULT_SYNC_PARAMETERS.is_implausible(ungrouped_count, 0, len(recognized_ids)):
            cause, affected_count, effect = (
                "the group cells may be missing",
                ungrouped_count,
                "lose all their groups",
            )
        else:
            return None
        return (
            f"{cause}, and {affected_count:,} of the {len(recognized_ids):,} people on the list "
            f"{plan.list_name} would {effect}; if that is intended, "
            f"{self._remedies.allow_mass_leaving}, or for another list, specify {self._remedies.list_name}"
        )
