"""Reads all that bears on who can change one repo's protected branches."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.planner import allowlists
from bot.forge.gitea.planner.state import RepoProtection, TeamAccess
from bot.forge.gitea.values import Rule
from bot.forge.values import Level, Repo, User, can_write
from bot.parallel import Later, when_asked


def effective_rule(
    forge: ForgeReader, repo: Repo, rules: Iterable[Rule]
) -> tuple[bool, Rule | None]:
    """Whether the default branch exists, and the one rule that the forge applies to it."""
    branch = forge.branch(repo.full_name, repo.default_branch)
    name = branch.rule if branch else repo.default_branch
    return branch is not None, next((rule for rule in rules if rule.name == name), None)


def read_protection(
    forge: ForgeReader,
    repo: Repo,
    branch: str,
    teams: Callable[[], tuple[TeamAccess, ...]],
    humans: list[User],
    later: Later,
    *,
    written: bool,
    tagged: bool,
    workflows: bool,
) -> RepoProtection:
    """`written` if an agent is to write there, and `tagged` if the bot has tag rules there."""
    name = repo.full_name
    written &= not (repo.archived or repo.mirror)

    def levels() -> dict[str, Level]:
        return {user.login.lower(): forge.level(name, user.login) for user in humans}

    their_teams, their_levels = later(teams), later(levels)
    tag_rules = later(lambda: forge.tag_rules(name) if written or tagged else [])
    rules = tuple(forge.rules(name))
    workflows &= written
    # On a repo without any rule the answer is needed, so it is read while the branch is.
    ask = later if workflows and not rules and not repo.empty else when_asked
    has_workflows = ask(lambda: forge.has_workflows(name, branch))
    if not repo.empty and [rule.name for rule in rules] == [branch] == [repo.default_branch]:
        has_branch, effective = True, next(iter(rules), None)
    else:
        has_branch, effective = effective_rule(forge, replace(repo, default_branch=branch), rules)
    found = RepoProtection(rules, effective, has_branch)
    if written and has_branch:
        exact = {rule.name for rule in rules if not allowlists.is_glob(rule)}
        matched = forge.protected_branches(name) if len(exact) < len(rules) else ()
        found = replace(
            found,
            branches=frozenset([branch, *exact, *matched]),
            has_workflows=workflows and effective is None and has_workflows(),
        )
    held = their_levels()
    return replace(
        found,
        writers=frozenset(login for login, level in held.items() if can_write(level)),
        readers=frozenset(login for login, level in held.items() if level != "none"),
        teams=their_teams(),
        tag_rules=tuple(tag_rules()),
    )
