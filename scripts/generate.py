"""Rewrites every generated file: python scripts/generate.py

To add one, put its path and a function that returns its text in GENERATED. A test fails while a
committed file differs from what its function returns.
"""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from policy_schema import CATALOG, Capability, Context, Office, Personnel, compile
from policy_schema.catalog import ANYONE, SHELL_PROFILES
from policy_schema.catalog.mcp import MCP_USE, offered_name
from policy_schema.catalog.pushing import ANY_SLUG
from policy_schema.catalog.wording import GATEWAY_CATALOG
from policy_schema.claude.compiler import BASE_SCOPES, CA_TRUST
from policy_schema.read.json_schema import office_schema, personnel_schema

ROOT = Path(__file__).parent.parent
# Run as a script, it cannot otherwise import its neighbours by the names that the tests use.
sys.path.insert(0, str(ROOT))

from scripts import api_contracts, api_page, commands_page  # noqa: E402

_CAPABILITIES = """\
# Capabilities

<!-- Generated from the catalog by scripts/generate.py. -->

An agent can do what the `capabilities` of its [personnel file](files.md) list, and nothing else.
`policybot compile AGENT` prints what they come to. Where an allow rule and a deny rule overlap,
both are emitted and the deny wins.

What a power on a repo gives depends on `forge_access` in `office.yaml`. On `direct`, the default, a
run holds a forge token. On `gateway` it holds none, and its git goes through policybot.

| Capability | Lets the agent | Risk of granting it |
|---|---|---|
{summary}

{sections}
## Shell profiles

| Profile | Commands |
|---|---|
{profiles}

`basic` leaves out `find`, `xargs`, `awk`, `sed`, `sort`, `tar`, `env`, `split` and `rg`, because
each can be told to start any other program. `node` and `python` run any code, and so can git
through an alias: only the sandbox bounds them. `shell_profiles` in `office.yaml` adds profiles or
replaces these, each on its own.

## The floor

The floor is the settings that every run gets, whatever the agent's capabilities. An agent that is
not active gets nothing more: no tools, scopes or grants.

- On `direct`, an active agent's forge token has the scopes {scopes}.
- On `gateway` there are no scopes, and the forge's host is not in `allowedDomains`. A host there
  opens all its ports, so an office that has the forge's host name is listed as `host:port`.
- Each office tool, and each tool under `mcp_servers`, is allowed or denied by name.
- `Bash` is denied outright unless the agent has one of {runners}.
- `defaultMode` is the agent's `run.mode`.
- With `host.sandbox: false` there is no `sandbox` block, and nothing confines a command that is
  allowed to start.
- On macOS `env` is empty, `denyRead` also has `/private/etc`, and `allowRead` is {macos}.

These are the settings of `ada`, who has no capabilities and one colleague, `bob`, on the default
host:

```json
{floor}
```
"""


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _rules(rules: Iterable[str], capability: Capability) -> str:
    noun = "command" if capability.runs_commands else "host"
    return _code(rule.format(vault="/<vault>", target=f"<{noun}>") for rule in rules)


def _risk(capability: Capability) -> str:
    usual, wildcard = capability.risk(capability.parameters.example[0]), capability.risk(ANYONE)
    return usual if usual == wildcard else f"{usual}; {wildcard} with `*`"


def _section(capability: Capability) -> str:
    shape = capability.parameters
    entries = [capability.name] if shape.bare else []
    entries.append(shape.entry(capability.name, shape.example))
    facts = {
        "Entry": " or ".join(f"`{entry}`" for entry in dict.fromkeys(entries)),
        "Office tools": _code(capability.tools),
        "Offered as": capability.name == MCP_USE
        and f"`{offered_name(shape.example[0])}`, by the [rules for names](files.md#mcp-servers)",
        "Allows": _rules(capability.allow, capability),
        "Denies": _rules(capability.deny, capability),
        "Denied without it": _rules(capability.deny_without, capability),
        "Token scope, on `direct`": _code(capability.scopes),
        "Forge grant": capability.grant and f"{capability.grant} on each repo",
        "Sandbox": capability.opens_hosts and "each host joins `allowedDomains`",
    }
    lines = "".join(f"- {label}: {text}\n" for label, text in facts.items() if text)
    doc, on_gateway = capability.doc, GATEWAY_CATALOG[capability.name].doc
    if doc != on_gateway:
        doc = f"**On `gateway`:** {on_gateway}\n\n**On `direct`:** {doc}"
    return f"## {capability.name}\n\n{doc}\n\n{lines}"


def _summary(capability: Capability) -> str:
    name = capability.name
    targets = SHELL_PROFILES["basic"] if name == "shell" else capability.parameters.example
    link = f"[`{name}`](#{name.replace('.', '')})"
    direct, on_gateway = (each[name].sentence(targets) for each in (CATALOG, GATEWAY_CATALOG))
    if direct != on_gateway:
        on_gateway = on_gateway.replace(f"{ANY_SLUG}/", "`<slug>/`")
        direct = f"On `gateway`: {on_gateway}. On `direct`: {direct}"
    return f"| {link} | {direct} | {_risk(capability)} |"


def capabilities_page() -> str:
    office = Office(
        org="example",
        forge_url="https://git.example.org",
        office_url="https://office.example.org",
        approvers=("alice",),
    )
    floor = compile(Personnel("ada", "Ada", "analyst"), office, Context(colleagues=["bob"]))
    return _CAPABILITIES.format(
        summary="\n".join(map(_summary, CATALOG.values())),
        sections="\n".join(map(_section, CATALOG.values())),
        profiles="\n".join(f"| `{name}` | {_code(c)} |" for name, c in SHELL_PROFILES.items()),
        scopes=_code(BASE_SCOPES),
        runners=_code(name for name, capability in CATALOG.items() if capability.runs_commands),
        macos=_code(CA_TRUST["macos"]),
        floor=json.dumps(floor.settings, indent=2),
    )


def as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


GENERATED: dict[str, Callable[[], str]] = {
    "contracts/office.schema.json": lambda: as_json(office_schema()),
    "contracts/personnel.schema.json": lambda: as_json(personnel_schema()),
    "contracts/mcp-tool-names.json": lambda: as_json(list(api_contracts.tool_map())),
    "contracts/mcp-capability-map.json": lambda: as_json(api_contracts.tool_map()),
    "contracts/http-capability-map.json": lambda: as_json(api_contracts.route_map()),
    "contracts/http-capability-routes.json": lambda: as_json(api_contracts.sample_requests()),
    "docs/api.md": lambda: api_page.page(ROOT / "docs/api.md"),
    "docs/capabilities.md": capabilities_page,
    "docs/commands.md": commands_page.page,
}

if __name__ == "__main__":
    for path, generate in GENERATED.items():
        (ROOT / path).write_text(generate(), encoding="utf-8", newline="\n")
