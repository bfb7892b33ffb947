"""JSON Schemas of the two files, for editors: the models' own, with entries from the catalog.

A schema sees one file, so it cannot know an office's repos, profiles or custom capabilities.
"""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from policy_schema.catalog import CATALOG
from policy_schema.model.fields import NAME_PATTERN
from policy_schema.model.models import Model, Office, PersonnelFile

Schema = dict[str, Any]


def personnel_schema() -> Schema:
    schema = _schema_of(PersonnelFile)
    keys = schema["properties"]
    built_in = "|".join(map(re.escape, CATALOG))
    custom = {
        "description": "A custom capability from office.yaml.",
        "type": "string",
        "pattern": f"^(?!(?:{built_in})$){NAME_PATTERN}$",
    }
    keys["capabilities"] |= {"items": {"anyOf": [*_entries(), custom]}, "uniqueItems": True}
    keys["budget"] = {"$ref": "#/$defs/Budget", "description": keys["budget"]["description"]}
    _allow_null(keys, "capabilities", "instructions")
    return schema


def office_schema() -> Schema:
    schema = _schema_of(Office)
    keys = schema["properties"]
    bundle = schema["$defs"]["CustomCapability"]["properties"]
    _allow_null(bundle, "description")
    bundle["includes"] |= {"items": {"anyOf": _entries()}, "uniqueItems": True}
    for key in ("approvers", "leads", "repos"):
        keys[key]["uniqueItems"] = True
    for key in ("shell_profiles", "custom_capabilities", "adopt"):
        keys[key]["additionalProperties"] = False
    _allow_null(keys, "repos", "shell_profiles", "custom_capabilities", "adopt")
    return schema


def _schema_of(model: type[Model]) -> Schema:
    return {"$schema": GenerateJsonSchema.schema_dialect, **model.model_json_schema()}


def _allow_null(keys: Schema, *names: str) -> None:
    for name in names:
        keys[name]["type"] = [keys[name]["type"], "null"]


def _entries() -> list[Schema]:
    entries: list[Schema] = []
    for name, capability in CATALOG.items():
        if capability.window_only:
            continue
        if capability.parameters.bare:
            entries.append({"const": name, "description": capability.doc})
        if parameters := capability.parameters.schema():
            entries.append(
                {
                    "type": "object",
                    "properties": {name: {"description": capability.doc, **parameters}},
                    "required": [name],
                    "additionalProperties": False,
                }
            )
    return entries
