"""The prompt before a change that cannot be undone."""

import click


def confirm_action(prompt: str) -> None:
    click.confirm(f"{prompt} (--yes skips this prompt)", abort=True, err=True)
