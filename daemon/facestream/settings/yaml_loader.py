"""Parsing YAML into dicts, lists and strings, with resource limits and with errors that quote no secret."""

import re
from pathlib import Path
from typing import Any

import yaml

from facestream.core.errors import SetupError
from facestream.core.urls import redact_urls

MAX_FILE_BYTES = 1 << 20
MAX_NESTING_DEPTH = 12
MAX_NODE_COUNT = 100_000
# Characters per key or value. This is PATH_MAX on Linux.
MAX_SCALAR_LENGTH = 4096
# YAML's notations for null. They are rejected, because as strings they could name a directory "null".
_NULL_LITERALS = ("", "~", "null", "Null", "NULL")

type KeyPath = tuple[str | int, ...]


def format_key_path(key_path: KeyPath) -> str:
    return ".".join(map(str, key_path)) or "the top level"


def read_yaml(path: Path) -> Any:
    """Parse the file at `path`, leaving all scalars as strings. Raise `SetupError` if it is invalid."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError("the file is larger than the limit of 1 MB")
        root_node = yaml.compose(content, _LimitedLoader)
        return {} if root_node is None else _NodeConverter().convert_node(root_node, ()) or {}
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        # `str(error)` quotes the line, and `error.problem` may quote a token. Either may contain a password.
        problem = re.sub(r"'[^']{3,}'", "'…'", str(error.problem))
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SetupError(f"not valid YAML: {problem}, in {path} line {line_number}") from None
    except yaml.YAMLError:
        raise SetupError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise SetupError(f"{redact_urls(str(error))}, in {path}") from None


class _LimitedLoader(yaml.BaseLoader):
    """Enforces the limits and infers no types, so `no` and `0123` stay strings until they are validated."""

    _depth = _node_count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        line_number = event.start_mark.line + 1
        if getattr(event, "tag", None) or (
            isinstance(event, yaml.ScalarEvent) and event.anchor and not event.value
        ):
            raise ValueError(f"line {line_number}: put quotes around a value that starts with ! or &")
        if len(getattr(event, "value", "")) > MAX_SCALAR_LENGTH:
            raise ValueError(
                f"line {line_number}: a key or value exceeds the limit of {MAX_SCALAR_LENGTH} characters"
            )
        self._depth += 1
        self._node_count += 1
        if self._depth > MAX_NESTING_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_NESTING_DEPTH} levels")
        if self._node_count > MAX_NODE_COUNT:
            raise ValueError(f"more than the limit of {MAX_NODE_COUNT} values")
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class _NodeConverter:
    """Converts nodes to dicts, lists and strings. It applies the limits again, because aliases expand."""

    _node_count = 0

    def convert_node(self, node: yaml.Node, key_path: KeyPath) -> Any:
        self._node_count += 1
        if self._node_count > MAX_NODE_COUNT or len(key_path) > MAX_NESTING_DEPTH:
            raise ValueError(
                f"aliases expand to more than the limit of {MAX_NODE_COUNT} values "
                f"or {MAX_NESTING_DEPTH} levels"
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.convert_node(item, (*key_path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, key_path)
        if re.search("[\0\ud800-\udfff]", node.value):
            raise ValueError(
                f"line {node.start_mark.line + 1}: a backslash in double quotes starts an escape sequence "
                "for an invalid character; use single quotes"
            )
        return node.value

    def _convert_mapping(self, node: yaml.MappingNode, key_path: KeyPath) -> dict[str, Any]:
        merged_values: dict[str, Any] = {}  # From the merge key, `<<`.
        values: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(self.convert_node(key_node, key_path))
            location = f"{format_key_path((*key_path, key))} (line {key_node.start_mark.line + 1})"
            if key in values:
                raise ValueError(f"{location}: duplicate key")
            values[key] = self.convert_node(value_node, (*key_path, key))
            if key == "<<" and isinstance(values[key], dict):
                merged_values |= values.pop(key)
            elif value_node.value in _NULL_LITERALS and not getattr(value_node, "style", None):
                if key != "cameras":
                    raise ValueError(f"{location}: has no value (put quotes around null, ~ or a leading #)")
                values[key] = {}
            elif values[key] == "" and key != "password":
                raise ValueError(f"{location}: is empty")
        return merged_values | values
