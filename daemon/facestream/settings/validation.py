"""Validating raw values as `Settings`, with error messages that name the key and the allowed values."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from facestream.core.errors import SetupError
from facestream.core.urls import redact_urls
from facestream.settings.models import Settings
from facestream.settings.yaml_loader import KeyPath, format_key_path


def validate_settings(values: Any, origin: str, base_directory: Path) -> Settings:
    """Return `values` as `Settings`, with relative paths resolved against `base_directory`.

    If `values` is invalid, raise a `SetupError` that ends with `origin`, such as "in site.yaml".
    """
    try:
        return Settings.model_validate(values, context={"base_directory": base_directory})
    except ValidationError as validation_error:
        # A misspelled key also causes a "missing" error, so an unknown key is reported first.
        error = min(validation_error.errors(), key=lambda error: error["type"] != "extra_forbidden")
        key_path = tuple(key for key in error["loc"] if key != "[key]")
        description = _describe_validation_error(error, key_path)
        raise SetupError(f"{redact_urls(format_key_path(key_path))}: {description}, {origin}") from None


def suggest_similar_value(value: str, allowed_values: Iterable[str]) -> str:
    """Return "; did you mean …?" with the closest of `allowed_values`, or "" if none is close."""
    values_by_key = {allowed_value.casefold(): allowed_value for allowed_value in allowed_values}
    similar_keys = difflib.get_close_matches(value.casefold(), values_by_key, 1)
    return f"; did you mean {values_by_key[similar_keys[0]]}?" if similar_keys else ""


def _describe_validation_error(error: Mapping[str, Any], key_path: KeyPath) -> str:
    error_type, value = error["type"], error["input"]
    if error_type == "extra_forbidden":
        allowed_keys = list(_find_subschema(key_path[:-1]).get("properties", ()))
        hint = suggest_similar_value(str(key_path[-1]), allowed_keys)
        return f"unknown key{hint} (allowed: {', '.join(allowed_keys)})"
    if error_type == "missing":
        return "is missing"
    schema = _find_subschema(key_path)
    # A value under the wrong key may be a URL with a password, so only short, simple scalars are quoted.
    is_quotable = isinstance(value, str | int | float) and re.fullmatch(r"[\w .,%:/*+-]{1,40}", str(value))
    value_prefix = f"{redact_urls(str(value))} " if is_quotable and not schema.get("writeOnly") else ""
    if error_type == "value_error":
        return f"{value_prefix}{error['ctx']['error']}"
    minimum, maximum = schema.get("minimum"), schema.get("maximum")
    range_suffix = "" if minimum is None or maximum is None else f" (allowed: {minimum:g} to {maximum:g})"
    if error_type in ("greater_than_equal", "less_than_equal"):
        return f"{value_prefix}is too {'low' if error_type.startswith('greater') else 'high'}{range_suffix}"
    if error_type in ("model_type", "dict_type"):
        return "must be a mapping (`key: value` lines)"
    if not error["msg"].startswith("Input should be"):
        return error["msg"]
    expected = re.sub(r"^Input should be |, unable to .*", "", error["msg"]).replace("tuple", "list")
    if error_type == "bool_parsing":
        expected = "true or false"
    return f"{value_prefix}is not {expected}{range_suffix}"


def _find_subschema(key_path: KeyPath) -> dict[str, Any]:
    """Return the JSON Schema of the setting at `key_path`, or an empty schema if there is none."""
    root_schema = Settings.model_json_schema()

    def resolve_reference(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [schema])[0]
        return root_schema["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    schema = root_schema
    for key in key_path:
        item_schema = schema.get("items") or next(iter(schema.get("prefixItems", ())), None)
        schema = resolve_reference(
            schema.get("properties", {}).get(key) or item_schema or schema.get("additionalProperties") or {}
        )
    return schema
