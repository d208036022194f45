"""`facestream enroll --sync`"""

from collections import Counter
from pathlib import Path

from facestream.application.leaver_retention import compute_leaver_cutoff, erase_leavers
from facestream.application.sync import PreparedSync, load_person_list, open_sync_gallery
from facestream.cli.confirmation import confirm_action
from facestream.cli.output import create_progress_bar, format_count, print_error, print_line
from facestream.core.errors import InputError
from facestream.enrollment.request import EnrollmentOptions, RejectedInput
from facestream.enrollment.sync_plan import ChangeKind, SyncOptions, SyncPlan
from facestream.settings.models import Settings
from facestream.vision.profile import load_profile


def sync_list(
    settings: Settings,
    path: Path,
    options: EnrollmentOptions,
    sync_options: SyncOptions,
    *,
    is_dry_run: bool,
    skip_confirmation: bool,
) -> list[RejectedInput]:
    """Print the plan for the list at `path`, apply it unless `is_dry_run`, and return its rejections."""
    person_list = load_person_list(path, options)
    profile = load_profile(settings)
    file_count = sum(len(request.paths) for request in person_list.requests)
    with open_sync_gallery(settings.state, is_dry_run=is_dry_run) as gallery:
        with create_progress_bar(total=file_count, unit="file") as progress_bar:
            sync = PreparedSync(gallery, profile, person_list, options, sync_options, progress_bar.update)
        plan = sync.compute_plan()
        _print_plan(plan)
        if plan.refusal_reason:
            raise InputError(f"nothing was changed: {plan.refusal_reason}")
        cutoff_time = compute_leaver_cutoff(settings.leaver_retention_days)
        returned_ids = {change.person.id for change in plan.changes if change.kind == ChangeKind.RETURNED}
        expired_leavers = [
            person for person in gallery.list_leavers(cutoff_time) if person.id not in returned_ids
        ]
        for person in expired_leavers:
            print_line(f"To erase after leaver_retention_days: {person.name} ({person.id})")
        if is_dry_run:
            print_line("Dry run: nothing was changed.", to_stderr=True)
        else:
            if (plan.changes or expired_leavers) and not skip_confirmation:
                confirm_action("Apply this plan?")
            sync.apply_plan(plan.revision)
            if expired_leavers:
                erase_leavers(settings.state, cutoff_time)
            print_line(f"Applied {format_count(len(plan.changes), 'change')}.", to_stderr=True)
    return plan.rejections


def _print_plan(plan: SyncPlan) -> None:
    for source, message in (*plan.notices, *plan.rejections):
        print_error(source, message)
    for change in plan.changes:
        person = change.person
        label = person.name if change.has_generated_id else f"{person.name} ({person.id})"
        print_line(f"{change.kind:<8}  {label}: {change.description}")
    counts = Counter(change.kind for change in plan.changes)
    totals = [f"{counts[kind]:,} {kind}" for kind in ChangeKind]
    totals += [
        f"{plan.unchanged_count:,} unchanged",
        f"{plan.skipped_count:,} skipped",
        f"{len(plan.rejections):,} refused",
    ]
    print_line(f"{'New list' if plan.is_new_list else 'List'} {plan.list_name}: {', '.join(totals)}")
    if plan.unlisted_count:
        count_text = format_count(plan.unlisted_count, "person", "people")
        print_line(
            f"On no synced list, and still recognized: {count_text}; see `facestream people list --unlisted`"
        )
