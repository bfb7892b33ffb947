"""The rule that each kind of repo needs, worked out from the rule that it has. Pure.

A rule is only ever tightened. Where an agent writes, the bot turns on three allowlists (push,
merge, approve) in every rule and fills them with everyone but agents. A list that the owners had
turned on stays theirs: only agents are taken out of it, and a team is listed by its members while
it holds one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bot.forge.gitea.planner.state import RepoProtection
from bot.forge.gitea.values import Allowlist, Rule
from bot.forge.records import RuleRecord, StandIns
from bot.forge.values import PROPOSALS, STATUS, can_write

ALLOWLISTS = ("push", "merge", "approve")
NOBODY = Allowlist()


@dataclass(frozen=True)
class RuleChange:
    """A rule as it is to be sent."""

    rule: Rule
    exists: bool
    # False if the forge has it so already.
    differs: bool


def everyone_else(protection: RepoProtection) -> Allowlist:
    """Who can write, agents apart. A team that holds an agent is listed by its other members."""
    teams = [team for team in protection.teams if can_write(team.level)]
    members = (login for team in teams if team.agents for login in team.humans)
    clean = frozenset(team.name for team in teams if not team.agents)
    return Allowlist(True, protection.writers.union(members), clean)


def is_glob(rule: Rule) -> bool:
    return any(mark in rule.name for mark in "*?[]{}\\")


def in_place_of_none(branch: str) -> Rule:
    """With no rule, whoever could write could also force-push."""
    return Rule(branch, can_push=True, others={"enable_force_push": True})


def open_files(rules: Iterable[Rule]) -> str | None:
    """Why no allowlist can keep agents out without taking something from a human."""
    for rule in rules:
        if rule.unprotected_files.strip():
            return (
                f"its rule {rule.name} lets every writer push {rule.unprotected_files}; "
                "clear the unprotected file patterns"
            )
    return None


def closed_to_agents(
    rule: Rule, protection: RepoProtection, record: RuleRecord, agents: frozenset[str]
) -> tuple[Rule, RuleRecord]:
    """The rule, and what in it is the bot's to keep current."""
    open_to_all = {name for name in _in_use(rule) if not getattr(rule, name).enabled}
    if "push" in open_to_all:
        rule = replace(rule, deploy_keys=True)
    for name in open_to_all:
        rule = _with(rule, name, Allowlist(True))
    return following(
        rule, protection, record._replace(allowlists=record.allowlists | open_to_all), agents
    )


def following(
    rule: Rule, protection: RepoProtection, record: RuleRecord, agents: frozenset[str] | None = None
) -> tuple[Rule, RuleRecord]:
    """Brings the bot's part up to date. Given `agents`, it clears the owners' lists of them too."""
    stand_ins = {}
    for name in _in_use(rule):
        listed: Allowlist = getattr(rule, name)
        if listed.enabled and name in record.allowlists:
            rule = _with(rule, name, everyone_else(protection))
        elif listed.enabled and (agents is not None or name in record.stand_ins):
            owners = _as_the_owners_set_it(listed, protection, record.stand_ins.get(name, {}))
            mixed = [team for team in protection.teams if team.agents and team.name in owners.teams]
            users = owners.users.union(*(team.humans for team in mixed)).difference(agents or ())
            teams = owners.teams - {team.name for team in mixed}
            rule = _with(rule, name, Allowlist(True, users, teams))
            if mixed:
                stand_ins[name] = {team.name: sorted(team.humans - owners.users) for team in mixed}
    return rule, record._replace(stand_ins=stand_ins)


def for_vault(branch: str, protection: RepoProtection) -> Rule:
    rule = protection.effective or Rule(branch)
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


def for_policy_repo(branch: str, protection: RepoProtection, approvers: frozenset[str]) -> Rule:
    rule = protection.effective or Rule(branch)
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


def for_proposals(protection: RepoProtection, bot: str) -> RuleChange:
    only_bot = Allowlist(True, frozenset([bot]))
    rule = Rule(f"{PROPOSALS}**", can_push=True, push=only_bot, merge=only_bot)
    found = next((other for other in protection.rules if other.name == rule.name), None)
    globs = [other for other in protection.rules if other is not found and "**" in other.name]
    outranked = any((g.priority or 0) < (found.priority or 0) for g in globs) if found else globs
    rule = replace(rule, priority=_top_priority(protection) if outranked else None)
    return RuleChange(
        rule, found is not None, bool(outranked) or found is None or differs(rule, found)
    )


def place(rule: Rule, branch: str, protection: RepoProtection) -> RuleChange:
    """Edit the rule in effect if it is this branch's alone; else outrank it with a copy."""
    current = protection.effective
    if current is None or not differs(rule, current) or current.name.lower() == branch.lower():
        return edit(rule, current)
    exists = any(other.name == branch for other in protection.rules)
    return RuleChange(replace(rule, name=branch, priority=_top_priority(protection)), exists, True)


def edit(rule: Rule, found: Rule | None) -> RuleChange:
    if found is None:
        return RuleChange(rule, exists=False, differs=True)
    # Only what changes is sent, so an owner's edit since the rule was read survives.
    others = {key: value for key, value in rule.others.items() if found.others.get(key) != value}
    return RuleChange(replace(rule, priority=None, others=others), True, differs(rule, found))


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


def _in_use(rule: Rule) -> list[str]:
    return [name for name in ALLOWLISTS if name != "push" or rule.can_push]


def _as_the_owners_set_it(
    listed: Allowlist, protection: RepoProtection, stand_ins: StandIns
) -> Allowlist:
    """Teams in place of their stand-ins. If the owners took one of those off, the list is final."""
    back = {
        team.name: stand_ins[team.name]
        for team in protection.teams
        if team.name in stand_ins
        and team.name not in listed.teams
        and team.humans.intersection(stand_ins[team.name]) <= listed.users
    }
    return Allowlist(True, listed.users.difference(*back.values()), listed.teams.union(back))


def _with(rule: Rule, name: str, listed: Allowlist) -> Rule:
    return replace(rule, **{name: listed})  # type: ignore[arg-type]


def _top_priority(protection: RepoProtection) -> int:
    # Zero asks the forge to put the rule last.
    return min((rule.priority or 0 for rule in protection.rules), default=0) - 1 or -1


# `**/CLAUDE.md` misses the root file, and `.office/**` a symlink put in the folder's place.
PROTECTED = (
    "CLAUDE.md",
    "**/CLAUDE.md",
    "CLAUDE.local.md",
    ".claude",
    ".claude/**",
    ".office",
    ".office/**",
)


def outlived(record: RuleRecord, name: str, rules: Sequence[Rule]) -> bool:
    """Whether a record's rule is gone. One that the owners made in its place is theirs alone."""
    named = [rule for rule in rules if rule.name == name]
    return record.created not in (None, *(rule.created for rule in named or rules))
