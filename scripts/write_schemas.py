"""Generate the JSON Schemas in config/ from the types: python scripts/write_schemas.py"""

import json
from pathlib import Path

import msgspec

from facestream.events import Event
from facestream.settings.models import Settings

CONFIG_DIRECTORY = Path(__file__).parents[1] / "config"
SCHEMA_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def build_settings_schema():
    """Return pydantic's schema of `Settings`, plus the shorthand notations that the validators accept."""
    schema = Settings.model_json_schema()
    root_properties, definitions = schema["properties"], schema["$defs"]
    cameras_schema = root_properties["cameras"]
    cameras_schema["type"] = ["object", "null"]
    for parent, key in (
        (cameras_schema, "additionalProperties"),
        (root_properties, "strangers_named"),
        (definitions["Camera"]["properties"], "aspect_ratio"),
    ):
        parent[key] = {"anyOf": [parent[key], {"type": "string"}]}
    # Every list of strings also accepts a single string.
    property_groups = [root_properties, *(value.get("properties", {}) for value in definitions.values())]
    list_locations = [(properties, key) for properties in property_groups for key in properties]
    for parent, key in [
        *list_locations,
        (definitions["Oidc"]["properties"]["roles"], "additionalProperties"),
    ]:
        if (item_schema := parent[key].get("items", {})).get("type") == "string":
            parent[key] = {"anyOf": [parent[key], item_schema]}
    return schema


def build_schemas():
    """Return the schemas by file name."""
    settings_schema = build_settings_schema() | {"title": "facestream configuration"}
    event_schema = {"title": "facestream event"} | msgspec.json.schema(Event)
    return {
        "facestream.schema.json": SCHEMA_DIALECT | settings_schema,
        "events.schema.json": SCHEMA_DIALECT | event_schema,
    }


def main():
    for file_name, schema in build_schemas().items():
        (CONFIG_DIRECTORY / file_name).write_text(json.dumps(schema, indent=1) + "\n")


if __name__ == "__main__":
    main()
