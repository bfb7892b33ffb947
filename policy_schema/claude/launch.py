"""What the harness adds to compiled settings, and the floor for a whole host. Both only tighten."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from policy_schema.model.models import Host, Office

# The client has others (subagents, worktrees, cron) that run under no rule at all.
BUILT_IN_TOOLS = ("Read", "Edit", "Write", "Glob", "Grep", "Bash", "WebFetch")
CONFIG_FOLDER = ".claude"
# Where the clone of a repo goes when its grant ends, with any work that was in it.
SHELF_FOLDER = "shelved"


def tightened(
    settings: dict[str, Any],
    host: Host,
    agent: str,
    secrets: Iterable[str],
    scratch: str,
    neighbours: Iterable[str] = (),
) -> dict[str, Any]:
    """`secrets` are variables to hide from commands, and `neighbours` the other homes that exist.

    Agents may have left some of those. `scratch` is the run's temporary folder, which lies beside
    those of other runs.
    """
    settings, home = deepcopy(settings), f"{host.homes_dir}/{agent}"
    hidden = [f"{home}/{SHELF_FOLDER}", *(f"{host.homes_dir}/{n}" for n in sorted(neighbours))]
    permissions = settings["permissions"]
    permissions["blockWritesOutsideWorkingDirectories"] = True
    rules = [f"{tool}(/{path}/**)" for path in hidden for tool in ("Read", "Edit")]
    permissions["deny"] = list(dict.fromkeys([*permissions["deny"], *rules]))
    # Turning memory off stops it being loaded; only this stops it being written.
    permissions["deny"].append(f"Edit(/{home}/{CONFIG_FOLDER}/**)")
    settings["autoMemoryEnabled"] = False
    if sandbox := settings.get("sandbox"):
        # Hiding the parents covers agents that come later. What is re-opened was readable before.
        sandbox["filesystem"]["denyRead"] += [host.homes_dir, scratch.rpartition("/")[0]]
        sandbox["filesystem"]["allowRead"] += [f"{home}/vault", scratch]
        sandbox["credentials"] = {"envVars": [{"name": name, "mode": "deny"} for name in secrets]}
    return settings


def managed_floor(office: Office) -> dict[str, Any]:
    """For Claude Code's managed settings, which bind every session on the host."""
    state = office.host.state_dir
    return {
        "permissions": {
            "deny": [f"Read(/{state}/**)", f"Edit(/{state}/**)"],
            "disableBypassPermissionsMode": "disable",
            "disableAutoMode": "disable",
        },
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "network": {"strictAllowlist": True},
            "filesystem": {"denyRead": [state]},
        },
    }


def not_accepted(sent: Any, effective: Any, place: str = "") -> list[str]:
    """The settings that the client dropped or changed, which it does without a word."""
    if isinstance(sent, dict):
        found = effective if isinstance(effective, dict) else {}
        return [
            fault
            for k, v in sent.items()
            for fault in not_accepted(v, found.get(k), f"{place}.{k}")
        ]
    place = place.lstrip(".")
    if isinstance(sent, list):
        kept = set(map(str, effective)) if isinstance(effective, list) else set()
        return [f"{place}: {item}" for item in sent if str(item) not in kept]
    return [] if sent == effective else [place]
