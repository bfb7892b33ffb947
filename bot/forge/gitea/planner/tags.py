"""Tag rules that keep agents from making a tag named like a protected branch. Pure.

Git takes a tag before a branch of the same name, so such a tag would put an agent's commit into a
human's `git pull origin main` or `git merge origin/main`. A tag rule also shuts out workflows and
deploy keys, so each covers the name of one branch and no other. Where one of the owners' rules
covers a name it is left to that rule, since a second would let more people through.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from bot.forge.gitea.planner.allowlists import everyone_else
from bot.forge.gitea.planner.state import RepoProtection
from bot.forge.gitea.values import TagRule

# The name of the group is all that tells the bot's rules from the owners'.
_START = "/^(?P<policybot>"
_PREFIXES = ("", "origin/", "upstream/")


def is_ours(rule: TagRule) -> bool:
    return rule.pattern.startswith(_START)


def needed(protection: RepoProtection) -> list[TagRule]:
    """A rule for each of `protection.branches`, with the id of the one that is there already."""
    ids = {rule.pattern: rule.id for rule in protection.tag_rules}
    theirs = [rule for rule in protection.tag_rules if not is_ours(rule)]
    rules = []
    for branch in sorted(protection.branches):
        if free := [p for p in _PREFIXES if not any(_covers(r, p + branch) for r in theirs)]:
            pattern = f"{_START}({'|'.join(free)}){_escaped(branch)})$/"
            rules.append(TagRule(pattern, everyone_else(protection), ids.get(pattern, 0)))
    return rules


def followed(protection: RepoProtection) -> list[TagRule]:
    """The bot's rules as they are, with the repo's present writers."""
    return [
        replace(r, allowed=everyone_else(protection)) for r in protection.tag_rules if is_ours(r)
    ]


def loophole(protection: RepoProtection, login: str) -> str | None:
    """Why one of the owners' rules lets this agent make such a tag all the same."""
    teams = {team.name for team in protection.teams if login in team.agents}
    names = [prefix + branch for branch in sorted(protection.branches) for prefix in _PREFIXES]
    for rule in protection.tag_rules:
        listed = not is_ours(rule) and (login in rule.allowed.users or teams & rule.allowed.teams)
        if listed and (name := next((n for n in names if _covers(rule, n)), None)):
            return (
                f"the tag rule {rule.pattern} lets it make a tag named {name}; "
                "narrow that rule, or take the agent off it"
            )
    return None


def admit_no_more(found: Sequence[TagRule], wanted: Iterable[TagRule]) -> bool:
    lists = {rule.pattern: rule.allowed for rule in found}
    return all(
        (listed := lists.get(rule.pattern)) is not None
        and listed.users <= rule.allowed.users
        and listed.teams <= rule.allowed.teams
        for rule in wanted
    )


def _covers(rule: TagRule, name: str) -> bool:
    pattern = rule.pattern
    if len(pattern) > 1 and pattern[0] == pattern[-1] == "/":
        try:
            return re.search(pattern[1:-1], name) is not None
        except re.error:
            return False
    return any(fnmatchcase(name, each) for each in _alternatives(pattern))


def _alternatives(glob: str) -> list[str]:
    found = re.fullmatch(r"(.*)\{([^{}]*)\}(.*)", glob)
    if found is None:
        return [glob]
    return [e for part in found[2].split(",") for e in _alternatives(found[1] + part + found[3])]


def _escaped(name: str) -> str:
    return re.sub(r"[.+()|{}\]$]", r"\\\g<0>", name)
