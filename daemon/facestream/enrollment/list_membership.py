"""Updating one list's members, with the groups and expiry dates that the list gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from facestream.enrollment.request import EnrollmentResult, InputNotice
from facestream.storage.gallery import Gallery
from facestream.storage.list_members import MembersByList, Membership, delete_memberships, store_membership


@dataclass(frozen=True)
class MembershipUpdater:
    """A person has the groups of all their synced lists, so one list never removes another's."""

    gallery: Gallery
    members_by_list: MembersByList
    """The memberships before the sync."""
    list_name: str
    path_digest: bytes

    def update_member(self, person_id: str, results: Sequence[EnrollmentResult]) -> list[InputNotice]:
        """Apply what only a sync changes, given the `results` of the person's rows."""
        gallery = self.gallery
        entries = [result.request.list_entry for result in results if result.request.list_entry]
        person = gallery.find_person(person_id)
        membership = self.members_by_list.get(self.list_name, {}).get(person_id)
        other_memberships = self._get_other_memberships(person_id)
        has_changed_list = bool(person.left_time and not membership)
        if person.left_time:  # A leaver is no longer on any other list.
            delete_memberships(gallery.connection, person_id)
            person, other_memberships = replace(person, left_time=None), {}

        listed_expiry = person.expires if any(result.request.expiry_date for result in results) else None
        if not listed_expiry and membership and membership.expires == person.expires:
            # A blank cell clears only a date that the list gave, not one that the operator set.
            listed_expiry = None if all(entry.has_blank_expiry for entry in entries) else person.expires
            person = replace(person, expires=listed_expiry)
        gallery.update_person(person)

        groups = tuple(name for entry in entries for name in entry.groups or ())
        if has_changed_list or all(entry.groups is not None for entry in entries):
            gallery.set_listed_groups(person_id, (*groups, *_list_groups(other_memberships)))
        else:
            groups = membership.groups if membership else ()
        store_membership(
            gallery.connection, person_id, self.list_name, Membership(self.path_digest, listed_expiry, groups)
        )

        messages = [
            f"{person.name} looks like {result.similar_person.name}, so neither may get a name"
            for result in results
            if result.similar_person
        ]
        if person.is_expired and not listed_expiry:
            messages.append(
                f"{person.name} stays expired after {person.expires}, a date that is not from this list"
            )
        return [InputNotice(results[0].request.csv_location, message) for message in messages]

    def remove_member(self, person_id: str) -> list[InputNotice]:
        """Make `person_id` a leaver, unless another synced list still has them."""
        gallery = self.gallery
        person = gallery.find_person(person_id)
        membership = self.members_by_list.get(self.list_name, {}).get(person_id)
        if person.left_time:
            return []
        if not (other_memberships := self._get_other_memberships(person_id)):
            if not membership:
                store_membership(
                    gallery.connection, person_id, self.list_name, Membership(self.path_digest, None)
                )
            gallery.mark_leaver(person_id)
            return []
        delete_memberships(gallery.connection, person_id, self.list_name)
        if membership and membership.groups:
            gallery.set_listed_groups(person_id, _list_groups(other_memberships))
        message = (
            f"{person.name} ({person.id}) has left this list, but is still on {', '.join(other_memberships)}"
        )
        return [InputNotice(self.list_name, message)]

    def _get_other_memberships(self, person_id: str) -> dict[str, Membership]:
        return {
            name: members[person_id]
            for name, members in self.members_by_list.items()
            if name != self.list_name and person_id in members and members[person_id].is_synced
        }


def _list_groups(memberships_by_list: dict[str, Membership]) -> list[str]:
    return [name for membership in memberships_by_list.values() for name in membership.groups]
