"""The reference in docs/api.md. What stands above the marker is written by hand, and kept."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bot.web.mcp import TOOLS
from scripts.api_contracts import openapi, route_map, sample_requests, tool_map

MARKER = "<!-- The rest is generated from the contracts by scripts/generate.py. -->\n"

_BOUNDS = {
    "minimum": "from {:,}",
    "exclusiveMinimum": "above {:,}",
    "maximum": "up to {:,}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
    "maxProperties": "up to {:,} keys",
}


def page(file: Path) -> str:
    by_hand, _ = file.read_text(encoding="utf-8").split(MARKER)
    samples = {(s["method"], s["path"]): s for s in sample_requests() if "tool" in s}
    lines = [
        "## Routes\n",
        "| Route | Surface | Capability | MCP tool, or purpose |",
        "|---|---|---|---|",
    ]
    for row in route_map():
        method, path = row["method"], row["path"]
        described = openapi()["paths"].get(path, {}).get(method.lower(), {})
        purpose = " ".join(described.get("description", "").split())
        if sample := samples.get((method, path)):
            purpose = f"[`{sample['tool']}`](#{sample['tool']})"
        needs = f"`{row['capability']}`" if row["capability"] else ""
        lines.append(f"| `{method} {path}` | {row['surface']} | {needs} | {purpose} |")
    lines.append("\n## Tools")
    for sample in sorted(samples.values(), key=lambda sample: sample["tool"]):
        lines += _tool(sample)
    return "\n".join([by_hand + MARKER, *lines, ""])


def _tool(sample: dict[str, Any]) -> Iterator[str]:
    name = sample["tool"]
    needs = " or ".join(f"`{capability}`" for capability in tool_map()[name])
    yield f"\n### {name}\n\n`{sample['method']} {sample['path']}`, with {needs}.\n"
    yield (TOOLS[name].description or "").replace("<", "&lt;")
    if rows := list(_arguments(TOOLS[name].input_schema)):
        yield "\n| Argument | Type | Default | Meaning |\n|---|---|---|---|"
        yield from rows


def _arguments(schema: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        default = "" if field.get("default") is None else f"`{json.dumps(field['default'])}`"
        default = "required" if name in schema.get("required", ()) else default
        described = (each.get("description") for each in (field, *field.get("anyOf", ())))
        meaning = next(filter(None, described), "").replace("|", "\\|")
        yield f"| `{prefix}{name}` | {_type(field)} | {default} | {meaning} |"
        yield from _arguments(field.get("items", {}), f"{prefix}{name}[].")


def _type(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(_type(each) for each in field["anyOf"] if each.get("type") != "null")
    if "enum" in field or "const" in field:
        return ", ".join(f"`{json.dumps(v)}`" for v in field.get("enum") or [field["const"]])
    kind = f"list of ({_type(field['items'])})" if "items" in field else field.get("type", "any")
    return ", ".join([kind, *(text.format(field[k]) for k, text in _BOUNDS.items() if k in field)])
