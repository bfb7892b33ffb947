"""Compiles an agent's powers into Claude Code settings, MCP tools, token scopes and forge grants.

The catalog says what each capability adds; this module adds the floor that every run gets. Rules
are emitted literally: where an allow and a deny overlap both stay, and the deny wins in the client.
A rule spells an absolute path with two slashes (`Edit(//etc/**)`), the sandbox with one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from policy_schema.catalog import CATALOG, OFFICE_TOOLS, Access
from policy_schema.catalog.mcp import CLIENT_PREFIX, listed_tools
from policy_schema.catalog.powers import effective, forge_grants, mcp_tools, runs_commands, targets
from policy_schema.claude.hosts import own_hosts
from policy_schema.model.agent_names import home_dir, vault_dir
from policy_schema.model.models import Office
from policy_schema.model.policy import Personnel, Power

BASE_SCOPES = ("read:repository", "write:issue")
_ETC = {"linux": ("/etc",), "macos": ("/etc", "/private/etc")}
CA_TRUST = {
    "linux": (
        "/etc/ssl/certs",
        "/etc/ca-certificates",
        "/usr/share/ca-certificates",
        "/etc/pki/tls/certs",
        "/etc/pki/ca-trust",
    ),
    "macos": ("/etc/ssl", "/private/etc/ssl"),
}


@dataclass(frozen=True)
class Context:
    # The slugs whose homes are hidden. The agent's own may be among them.
    colleagues: Sequence[str] = ()
    windows: frozenset[Power] = frozenset()
    # Each "ip:port" at which the forge or the office is on the agents' own machine.
    local_addresses: Sequence[str] = ()


@dataclass(frozen=True)
class Compiled:
    agent: str
    settings: dict[str, Any]
    mcp_tools: list[str]
    token_scopes: list[str]
    forge_grants: dict[str, Access]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def compile(personnel: Personnel, office: Office, context: Context) -> Compiled:
    powers = effective(personnel, office, context.windows)
    vault = vault_dir(office, personnel.slug)
    colleagues = sorted(set(context.colleagues) - {personnel.slug})
    hidden = [office.host.state_dir, *(home_dir(office, slug) for slug in colleagues)]

    settings: dict[str, Any] = {
        "permissions": {
            "defaultMode": personnel.run.mode,
            "disableBypassPermissionsMode": "disable",
            "disableAutoMode": "disable",
            "blockReadsOutsideWorkingDirectories": True,
            **_rules(powers, vault, hidden, office),
        }
    }
    if office.host.sandbox:
        settings["sandbox"] = _sandbox(powers, vault, hidden, office, context)
    settings["enableAllProjectMcpServers"] = False
    ca_variables = ("SSL_CERT_FILE", "GIT_SSL_CAINFO") if office.host.os == "linux" else ()
    settings["env"] = dict.fromkeys(ca_variables, office.host.ca_bundle)

    added = sorted({scope for power in powers for scope in CATALOG[power.capability].scopes})
    scopes = [*BASE_SCOPES, *added] if personnel.active and not office.by_gateway else []
    return Compiled(personnel.slug, settings, mcp_tools(powers), scopes, forge_grants(powers))


def _unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))


def _rules(
    powers: frozenset[Power], vault: str, hidden: list[str], office: Office
) -> dict[str, list[str]]:
    allow: list[str] = []
    deny = [f"{tool}(/{folder}/**)" for folder in hidden for tool in ("Read", "Edit")]
    deny += ["Edit(//etc/**)", f"Edit(/{vault}/CLAUDE.md)", f"Edit(/{vault}/.office/**)"]
    deny += ["Bash(sudo *)", "Bash(su *)", "Bash(doas *)", "WebSearch"]
    for name, capability in CATALOG.items():
        held = targets(powers, name)
        allow += [rule.format(vault=vault, target=t) for rule in capability.allow for t in held]
        deny += [rule.format(vault=vault, target=t) for rule in capability.deny for t in held]
        if not held:
            deny += [rule.format(vault=vault) for rule in capability.deny_without]
    if not runs_commands(powers):
        deny.append("Bash")
    # Each tool is denied by name: a deny on the whole server would take the allowed ones too.
    unlocked = set(mcp_tools(powers))
    for tool in (*OFFICE_TOOLS, *listed_tools(office)):
        (allow if tool in unlocked else deny).append(CLIENT_PREFIX + tool)
    return {"allow": _unique(allow), "deny": _unique(deny)}


def _sandbox(
    powers: frozenset[Power], vault: str, hidden: list[str], office: Office, context: Context
) -> dict[str, Any]:
    hosts = sorted(power.target for power in powers if CATALOG[power.capability].opens_hosts)
    hosts += own_hosts(office, context.local_addresses)
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": False,
        "network": {"strictAllowlist": True, "allowedDomains": _unique(hosts)},
        "filesystem": {
            "denyRead": _unique([*hidden, *_ETC[office.host.os]]),
            "allowRead": list(CA_TRUST[office.host.os]),
            "denyWrite": [f"{vault}/CLAUDE.md", f"{vault}/.office"],
        },
    }
