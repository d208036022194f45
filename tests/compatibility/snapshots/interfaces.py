"""Snapshots of the declared interfaces: commands, settings and the Python API."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor

import msgspec

from facestream import events
from facestream.service.client import Gap, Subscriber
from facestream.settings_file import load_settings
from tests.compatibility.comparison import remove_prose


def describe_command(command, arguments):
    """Return the options and the subcommand names in a command's `--help`."""
    text = command(*arguments, "--help").stdout
    text, _, subcommands = text.partition("\nCommands:\n")
    options = {}
    for entry in re.split(r"(?m)^  (?=-)", text.partition("\nOptions:\n")[2])[1:]:
        declaration, *prose = re.split(r"\s{2,}|\n", entry)
        flags = re.findall(r"(?:^|[ ,/])(--?[a-z][\w-]*)", declaration)
        metavar = declaration.partition(flags[-1])[2].strip()
        option_attributes = {"takes_value": bool(metavar)}
        if "|" in metavar:
            option_attributes["choices"] = metavar.strip("[]").split("|")
        for key, pattern in (
            ("variable", r"env var: (\w+)"),
            ("default", r"default: ([\d.:]+|\S+\.npz)[;\]]"),
        ):
            if match := re.search(pattern, " ".join(prose)):
                option_attributes[key] = match[1]
        options |= dict.fromkeys(flags, option_attributes)
    return options, re.findall(r"(?m)^  (\S+)", subcommands)


def snapshot_cli(command):
    snapshot, pending = {}, [()]
    with ThreadPoolExecutor(2) as executor:
        while pending:
            results = list(executor.map(lambda arguments: describe_command(command, arguments), pending))
            current, pending = pending, []
            for arguments, (options, subcommands) in zip(current, results, strict=True):
                snapshot[" ".join(["facestream", *arguments])] = options
                pending += [(*arguments, name) for name in subcommands]
    return snapshot


def snapshot_settings(command):
    """Return the JSON Schema of the settings with references inlined: class names are not a contract."""
    schema = type(load_settings(None, {"state": command.state_directory})).model_json_schema()
    definitions = schema.pop("$defs")

    def inline_references(node):
        if isinstance(node, list):
            return [inline_references(item) for item in node]
        if not isinstance(node, dict):
            return node
        referenced = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: inline_references(value) for key, value in (referenced | node).items() if key != "$ref"}

    return remove_prose(inline_references(schema))


def describe_parameters(function):
    """Return each parameter's default, and its index unless it is keyword-only."""
    return {
        name: {"default": "<required>" if parameter.default is parameter.empty else repr(parameter.default)}
        | ({} if parameter.kind is parameter.KEYWORD_ONLY else {"index": index})
        for index, (name, parameter) in enumerate(inspect.signature(function).parameters.items())
    }


def snapshot_python_api(_command):
    classes = {
        name: value
        for name, value in vars(events).items()
        if inspect.isclass(value) and issubclass(value, msgspec.Struct) and not name.startswith("_")
    }
    functions = (
        events.topic,
        events.start_of,
        events.timestamp,
        load_settings,
        Subscriber,
        Subscriber.poll,
        Gap,
    )
    protocol_methods = ("__enter__", "__exit__", "__iter__")
    return {
        "events": [
            name
            for name in vars(events)
            if not name.startswith("_") and name not in ("UTC", "datetime", "Literal", "msgspec")
        ],
        "event_schemas": remove_prose(msgspec.json.schema_components([events.Event, events.Page])[1]),
        "parameters": {name: describe_parameters(value) for name, value in classes.items()}
        | {function.__qualname__: describe_parameters(function) for function in functions},
        "Subscriber": [name for name in protocol_methods if hasattr(Subscriber, name)],
    }
