"""The rule that each kind of repo needs, worked out from the rule that it has. Pure.

A rule is only ever tightened. On a granted repo the bot turns on three allowlists (push, merge,
approve) and fills them with everyone but agents. A list that the owners had turned on stays theirs:
only agents are taken out of it.
"""

from dataclasses import dataclass, replace

from bot.forge.types import Allowlist, Rule, can_write
from bot.reconcile.state import Guard, Kept
from bot.reconcile.vault import PROTECTED

STATUS = "policybot/review"
PROPOSALS = "proposals/"
ALLOWLISTS = ("push", "merge", "approve")
NOBODY = Allowlist()


class CannotProtectError(Exception):
    """No rule keeps agents out without taking something from a human."""


@dataclass(frozen=True)
class Placement:
    """A rule as it is to be sent."""

    rule: Rule
    exists: bool
    # False if the forge has it so already.
    differs: bool


def everyone_else(guard: Guard) -> Allowlist:
    """Who can write, agents apart. A team that holds an agent is listed by its other members."""
    teams = [team for team in guard.teams if can_write(team.level)]
    members = (login for team in teams if team.agents for login in team.humans)
    clean = frozenset(team.name for team in teams if not team.agents)
    return Allowlist(True, guard.writers.union(members), clean)


def for_granted_repo(
    branch: str, guard: Guard, kept: frozenset[str], agents: frozenset[str]
) -> tuple[Rule, frozenset[str]]:
    """The rule, and the allowlists in it that are the bot's to keep current."""
    # With no rule, whoever could write could also force-push.
    rule = guard.effective or Rule(branch, can_push=True, others={"enable_force_push": True})
    if rule.unprotected_files.strip():
        raise CannotProtectError(
            f"its rule {rule.name} lets every writer push {rule.unprotected_files} to {branch}; "
            "clear the unprotected file patterns"
        )
    for name in ALLOWLISTS:
        listed: Allowlist = getattr(rule, name)
        if name == "push" and not rule.can_push:
            continue
        if not listed.enabled:
            kept |= {name}
            rule = replace(rule, deploy_keys=rule.deploy_keys or name == "push")
        if name not in kept:
            rule = _with(rule, name, _without_agents(listed, guard, agents))
    return following(rule, guard, kept, turn_on=True), kept


def following(rule: Rule, guard: Guard, kept: frozenset[str], *, turn_on: bool = False) -> Rule:
    for name in kept:
        if getattr(rule, name).enabled or (turn_on and (name != "push" or rule.can_push)):
            rule = _with(rule, name, everyone_else(guard))
    return rule


def for_vault(branch: str, guard: Guard) -> Rule:
    rule = guard.effective or Rule(branch)
    patterns = [pattern.strip() for pattern in rule.protected_files.split(";") if pattern.strip()]
    missing = [pattern for pattern in PROTECTED if pattern not in patterns]
    return replace(
        rule,
        can_push=True,
        push=replace(rule.push, enabled=False),
        deploy_keys=False,
        protected_files=";".join(patterns + missing) if missing else rule.protected_files,
        unprotected_files="",
        others={**rule.others, "enable_force_push": False},
    )


def for_policy_repo(branch: str, guard: Guard, approvers: frozenset[str]) -> Rule:
    rule = guard.effective or Rule(branch)
    return replace(
        rule,
        can_push=False,
        push=replace(rule.push, enabled=False),
        deploy_keys=False,
        merge=Allowlist(True, approvers),
        requires_checks=True,
        checks=(rule.checks if rule.requires_checks else frozenset()) | {STATUS},
        unprotected_files="",
        binds_admins=True,
    )


def for_proposals(guard: Guard, bot: str) -> Placement:
    only_bot = Allowlist(True, frozenset([bot]))
    rule = Rule(f"{PROPOSALS}**", can_push=True, push=only_bot, merge=only_bot)
    found = next((other for other in guard.rules if other.name == rule.name), None)
    globs = [other for other in guard.rules if other is not found and "**" in other.name]
    outranked = any((g.priority or 0) < (found.priority or 0) for g in globs) if found else globs
    rule = replace(rule, priority=_top_priority(guard) if outranked else None)
    return Placement(
        rule, found is not None, bool(outranked) or found is None or differs(rule, found)
    )


def place(
    rule: Rule, branch: str, guard: Guard, kept: Kept, *, take_over: bool = False
) -> Placement:
    """Edit the rule in effect if it is this branch's alone; else outrank it with a copy."""
    current = guard.effective
    if current is None:
        return Placement(rule, exists=False, differs=True)
    changed = differs(rule, current)
    if not changed or current.name.lower() == branch.lower():
        # Only what changes is sent, so an owner's edit since the rule was read survives.
        others = {
            key: value for key, value in rule.others.items() if current.others.get(key) != value
        }
        return Placement(replace(rule, priority=None, others=others), True, changed)
    exists = any(other.name == branch for other in guard.rules)
    if exists and not (kept.made or take_over):
        raise CannotProtectError(
            f"its rule {branch} is overridden by the rule {current.name}; reorder or delete one"
        )
    return Placement(replace(rule, name=branch, priority=_top_priority(guard)), exists, True)


def differs(wanted: Rule, found: Rule, writers: Allowlist | None = None) -> bool:
    """Whether the forge's rule falls short. It may have dropped names that are not `writers`."""
    for name in ALLOWLISTS:
        asked, got = getattr(wanted, name), getattr(found, name)
        if writers:
            asked = Allowlist(
                asked.enabled,
                asked.users & (got.users | writers.users),
                asked.teams & (got.teams | writers.teams),
            )
        if asked.enabled != got.enabled or (asked.enabled and asked != got):
            return True
        wanted = _with(wanted, name, got)
    switches = {k: v for k, v in wanted.others.items() if isinstance(v, bool | int)}
    return wanted != found or any(found.others.get(k, v) != v for k, v in switches.items())


def _without_agents(listed: Allowlist, guard: Guard, agents: frozenset[str]) -> Allowlist:
    mixed = [team for team in guard.teams if team.agents and team.name in listed.teams]
    users = listed.users.union(*(team.humans for team in mixed)) - agents
    return Allowlist(True, users, listed.teams - {team.name for team in mixed})


def _with(rule: Rule, name: str, listed: Allowlist) -> Rule:
    return replace(rule, **{name: listed})  # type: ignore[arg-type]


def _top_priority(guard: Guard) -> int:
    # Zero asks the forge to put the rule last.
    return min((rule.priority or 0 for rule in guard.rules), default=0) - 1 or -1
