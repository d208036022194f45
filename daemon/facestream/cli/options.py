"""The options that every command accepts, and loading settings from them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from facestream.cli.audit_recording import begin_command_audit
from facestream.core.site_date import set_site_time_zone
lazy from facestream.application.cameras import list_stored_camera_names
lazy from facestream.settings.models import Settings
lazy from facestream.settings_file import find_default_settings_file, load_settings

PATH_TYPE = click.Path(path_type=Path, readable=False)
yes_option = click.option(
    "--yes", "-y", "skip_confirmation", is_flag=True, help="Skip the confirmation prompt."
)

# (flags, metavar, help text)
_GLOBAL_OPTIONS = [
    (("-c", "--config"), "FILE", "The YAML configuration file."),
    (("--state",), "DIR", "The directory that stores the gallery and the history."),
    (("--models",), "DIR", "The directory that stores the downloaded neural networks."),
    (("--profile",), "neural|classic", "The face detector and embedder."),
    (("--embedder",), "NAME|FILE", "The neural profile's embedder: a shipped one, or a manifest file."),
    (("--eigenspace",), "FILE", "A universal eigenspace from `train`, instead of the shipped one."),
]


class GlobalOptions(NamedTuple):
    """The values of the global options, from the command line and the environment."""

    config_path: Path | None
    overrides: dict[str, Any]

    def find_config_file(self) -> Path | None:
        """Return `config_path`, or else the default configuration file if there is one."""
        return self.config_path or find_default_settings_file()

    def load_settings(self, **command_overrides: Any) -> Settings:
        """Reread the configuration file, then apply `overrides` and the non-None `command_overrides`.

        A command finds the state directory only through this, so the first call begins its audit record.
        """
        specified = {key: value for key, value in command_overrides.items() if value is not None}
        settings = load_settings(self.find_config_file(), self.overrides | specified, _list_stored_names)
        set_site_time_zone(settings.zone_info)
        begin_command_audit(settings.state)
        return settings


def _list_stored_names(settings: Settings) -> set[str] | None:
    """Defers the lazy import, which is needed only if a rule names a camera that the file lacks."""
    return list_stored_camera_names(settings)


def add_global_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the global options, which are valid before and after a command's name.

    The last value on the command line takes precedence, and any such value overrides the environment.
    """
    for flags, metavar, help_text in reversed(_GLOBAL_OPTIONS):
        command = click.option(
            *flags,
            metavar=metavar,
            help=help_text,
            envvar=f"FACESTREAM_{flags[-1].lstrip('-').upper()}",
            show_envvar=True,
            expose_value=False,
            callback=_store_global_option,
        )(command)
    return command


def _store_global_option(context: click.Context, option: click.Parameter, value: str | None) -> None:
    source = context.get_parameter_source(str(option.name))
    values = context.meta.setdefault(__name__, {})
    if value is not None and (source is click.core.ParameterSource.COMMANDLINE or option.name not in values):
        values[option.name] = value


def get_global_options() -> GlobalOptions:
    overrides = dict(click.get_current_context().meta.get(__name__, {}))
    config_path = overrides.pop("config", None)
    return GlobalOptions(Path(config_path) if config_path else None, overrides)


def pass_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the global options to `command`, and pass it the loaded `Settings` as its first argument."""

    @functools.wraps(command)
    def invoke_command(*arguments: Any, **options: Any) -> Any:
        return command(get_global_options().load_settings(), *arguments, **options)

    return add_global_options(invoke_command)
