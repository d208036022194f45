"""The `facestream` command.

Every invocation imports every command module, so those modules import their dependencies with `lazy import`.
"""

import click

from facestream.cli import (
    audit,
    backup,
    calibrate,
    cameras,
    demo,
    doctor,
    enroll,
    erasures,
    evaluate,
    evaluate_open_set,
    health,
    history,
    identify,
    keys,
    models,
    people,
    reports,
    rules,
    service,
    token,
    train,
    users,
    watch,
)
from facestream.cli.options import add_global_options
from facestream.cli.startup import run_entry_point


@click.group(
    "facestream",
    commands=[
        audit.audit_command,
        backup.backup_command,
        backup.restore_command,
        calibrate.calibrate_command,
        cameras.cameras_group,
        demo.demo_command,
        doctor.doctor_command,
        enroll.enroll_command,
        erasures.erasures_group,
        evaluate.evaluate_group,
        health.health_command,
        history.history_command,
        identify.identify_command,
        keys.keys_group,
        models.models_group,
        people.people_group,
        reports.attendance_command,
        reports.presence_command,
        reports.timeline_command,
        reports.visits_command,
        rules.rules_group,
        service.run_command,
        service.hub_command,
        service.capture_command,
        service.worker_command,
        service.gateway_command,
        token.token_command,
        token.tokens_group,
        train.train_command,
        users.users_group,
        watch.watch_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="facestream")
@add_global_options
def facestream() -> None:
    """Recognize enrolled people in camera streams, photos and videos."""


evaluate.evaluate_group.add_command(evaluate_open_set.gallery_command)
evaluate.evaluate_group.add_command(evaluate_open_set.open_set_command)


def main() -> None:
    run_entry_point(facestream)
