"""JSON Schemas of the two files, for editors: the models' own, with entries from the catalog.

A schema sees one file, so it cannot know an office's repos, groups, roles, profiles, MCP tools or
custom capabilities.
"""

import re
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from policy_schema.catalog import CATALOG
from policy_schema.model.fields import NAME_PATTERN
from policy_schema.model.models import Model, Office, PersonnelFile

Schema = dict[str, Any]

_MAPPINGS = (
    "shell_profiles",
    "custom_capabilities",
    "adopt",
    "repo_groups",
    "roles",
    "rules",
    "mcp_servers",
)


def personnel_schema() -> Schema:
    schema = _schema_of(PersonnelFile)
    keys = schema["properties"]
    _as_an_agent(keys)
    _refuse_null(keys, "extends")
    return schema


def office_schema() -> Schema:
    schema = _schema_of(Office)
    keys = schema["properties"]
    bundle = schema["$defs"]["CustomCapability"]["properties"]
    _allow_null(bundle, "description")
    bundle["includes"] |= {"items": {"anyOf": _entries()}, "uniqueItems": True}
    for key in ("approvers", "leads", "repos"):
        keys[key]["uniqueItems"] = True
    for key in _MAPPINGS:
        keys[key]["additionalProperties"] = False
    _allow_null(keys, "repos", "owners", *_MAPPINGS)
    for group in keys["repo_groups"]["patternProperties"].values():
        group |= {"type": ["array", "null"], "uniqueItems": True}

    server = schema["$defs"]["McpServer"]["properties"]
    _allow_null(server, "description", "tools")
    server["tools"]["uniqueItems"] = True

    role, owners, rule = (schema["$defs"][name] for name in ("Role", "Owners", "OfficeRule"))
    _as_an_agent(role["properties"])
    _allow_null(role["properties"], "description")
    _allow_null(owners["properties"], "repos", "groups")
    _refuse_null(owners["properties"], "max_window_hours")
    owners["anyOf"] = [{"required": ["repos"]}, {"required": ["groups"]}]
    any_target = {"enum": list(CATALOG), "description": "This capability, on any target."}
    rule["properties"]["never"]["items"] = {"anyOf": [any_target, *_entries(), _custom()]}
    _allow_null(rule["properties"], "why", "never", "except")
    _refuse_null(rule["properties"], "max_daily_usd")
    rule["anyOf"] = [{"required": ["never"]}, {"required": ["max_daily_usd"]}]
    return schema


def _as_an_agent(keys: Schema) -> None:
    """The keys that a role shares with a personnel file."""
    keys["capabilities"] |= {"items": {"anyOf": [*_entries(), _custom()]}, "uniqueItems": True}
    keys["budget"] = {"$ref": "#/$defs/Budget", "description": keys["budget"]["description"]}
    _allow_null(keys, "capabilities", "instructions")


def _custom() -> Schema:
    built_in = "|".join(re.escape(name) for name, each in CATALOG.items() if not each.yields_name)
    return {
        "description": "A custom capability from office.yaml.",
        "type": "string",
        "pattern": f"^(?!(?:{built_in})$){NAME_PATTERN}$",
    }


def _schema_of(model: type[Model]) -> Schema:
    return {"$schema": GenerateJsonSchema.schema_dialect, **model.model_json_schema()}


def _allow_null(keys: Schema, *names: str) -> None:
    for name in names:
        keys[name]["type"] = [keys[name]["type"], "null"]


def _refuse_null(keys: Schema, name: str) -> None:
    value, _null = keys[name].pop("anyOf")
    del keys[name]["default"]
    keys[name] |= value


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
