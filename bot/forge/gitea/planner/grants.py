"""The steps on one granted repo or one vault: its rules, then its grants. Pure.

Write is given only behind rules that keep agents off the default branch and every other branch
that has one. Where there can be none it is withheld, and read stays.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.forge.gitea.planner import actions as act
from bot.forge.gitea.planner import allowlists, rules, tags
from bot.forge.gitea.planner.state import AgentAccount, Observed, RepoProtection, RepoState
from bot.forge.plans import PROTECTION, Action, Finding
from bot.forge.values import Level, Repo, can_write
from policy_schema.catalog import Access

Steps = Iterator[Action | Finding]
_RANK: Mapping[str, int] = {"none": 0, "read": 1, "write": 2, "admin": 3}


def on_listed(
    state: RepoState, repo: Repo, asked: list[tuple[AgentAccount, Access]], observed: Observed
) -> Steps:
    protection, obstacle = state.protection, _unwritable(repo, state.protection)
    agents = state.agent_logins.union(
        (account.login.lower() for account, _ in asked),
        *(t.agents for t in (protection or RepoProtection()).teams),
    )
    writing = any(level == "write" for _, level in asked)
    if protection and writing and obstacle:
        text = f"{repo.name} gets no rule while agents can be given only read on it"
        yield Finding("notice", text, state.name, PROTECTION)
    elif protection and writing and (gap := allowlists.open_files(protection.rules)):
        obstacle = f"{repo.name} cannot be protected: {gap}"
        yield Finding("withheld", obstacle, state.name, PROTECTION)
    changes: list[Action | Finding] = []
    writers = []
    # By login: the most that any of the account's agents is given, and the first of those agents.
    most: dict[str, tuple[AgentAccount, Access]] = {}
    for account, level in asked:
        if level == "write" and (reason := obstacle or _way_around(protection, account)):
            changes.append(withheld(state, account, level, reason))
            level = "read"
        writers += [account] * (level == "write")
        if account.login not in most or _RANK[level] > _RANK[most[account.login][1]]:
            most[account.login] = account, level
    for account, level in most.values():
        changes += _grant(state, account, level, observed)
    granting = any(isinstance(change, act.Grant) for change in changes)
    if protection and writing and not obstacle:
        exposed = tuple((s.agent, s.login) for s in writers if can_write(_held(state, s)))
        for step in rules.for_writers(state, repo, protection, observed, agents, granting):
            yield replace(step, exposed=exposed)
        yield from rules.side_effects(
            state, repo, protection, [account.agent for account in writers]
        )
    elif protection:
        yield from rules.follow(state, repo, protection, observed, agents, granting)
    yield from changes


def on_vault(state: RepoState, account: AgentAccount, observed: Observed) -> Steps:
    assert account.access
    repo, protection = state.repo, state.protection if state.repo else RepoProtection()
    if protection is None:
        yield from _grant(state, account, "write", observed)
        return
    if repo and repo.archived:
        yield withheld(state, account, "write", f"{repo.name} is archived")
        yield from _grant(state, account, "read", observed)
        return
    if repo and not repo.private:
        yield Finding("notice", f"the vault {repo.name} is not private", state.name)
    if repo is None:
        yield act.CreateVault(agent=account.agent, repo_name=state.name)
    if account.access.by_gateway and (repo is None or repo.runs_workflows):
        yield act.StopWorkflows(agent=account.agent, repo_name=state.name, repo=repo)
    if not state.files_right:
        yield act.WriteVaultFiles(
            agent=account.agent,
            login=account.login,
            repo_name=state.name,
            repo=repo,
            instructions=account.access.instructions,
        )
    branch = repo.default_branch if repo else "main"
    rule = allowlists.for_vault(branch, protection)
    change = allowlists.place(rule, branch, protection)
    writing = can_write(_held(state, account))
    if change.differs or not state.files_right:
        yield act.Protect(
            repo_name=state.name,
            repo=repo,
            change=change,
            branch=branch,
            purpose="its CLAUDE.md and .office/ are read-only",
            writers=allowlists.NOBODY,
            exposed=((account.agent, account.login),) if writing else (),
        )
    if writing and not state.files_right and account.user:
        # Writing the files lowers the agent to read.
        state = replace(state, grants={account.user.id: "read"})
    yield from _grant(replace(state, protection=protection), account, "write", observed)


def _grant(state: RepoState, account: AgentAccount, level: Access, observed: Observed) -> Steps:
    held, repo = _held(state, account), state.repo
    teams = state.protection.teams if state.protection else ()
    by_team = max((_RANK[t.shown] for t in teams if account.login.lower() in t.agents), default=0)
    masked = by_team > _RANK[level]
    if _RANK[held] > _RANK[level]:
        lower = act.Lower(
            agent=state.sole_agent if account.shared else account.agent,
            login=account.login,
            repo_name=state.name,
            repo=repo,
            shared=account.shared,
            level=level,
            masked=masked,
        )
        written = repo and observed.stored.masked.get((repo.id, lower.holder or ""))
        if not (by_team >= _RANK[held] and written == level):
            yield lower
    elif held != level and state.protection is None:
        text = (
            f"{account.login} was not given {level}: "
            f"the protection of {state.name} could not be read"
        )
        yield Finding("failed", text, state.name, None if account.shared else account.agent)
    elif held != level:
        yield act.Grant(
            agent=account.agent,
            login=account.login,
            repo_name=state.name,
            repo=repo,
            shared=account.shared,
            level=level,
            had=held,
            masked=masked,
        )


def _held(state: RepoState, account: AgentAccount) -> Level:
    return state.grants.get(account.user.id, "none") if account.user else "none"


def _unwritable(repo: Repo, protection: RepoProtection | None) -> str | None:
    if repo.archived:
        return f"{repo.name} is archived"
    if repo.mirror:
        return f"{repo.name} is a mirror"
    if protection and not protection.has_branch:
        # An agent could push another branch and rename it.
        return f"{repo.name} has no branch {repo.default_branch} yet; push a first commit"
    return None


def _way_around(protection: RepoProtection | None, account: AgentAccount) -> str | None:
    if protection is None:
        return None
    for team in protection.teams:
        if team.level == "admin" and account.login.lower() in team.agents:
            return f"it is an admin through the team {team.name}, so could lift the protection"
    return tags.loophole(protection, account.login.lower())


def withheld(state: RepoState, account: AgentAccount, level: Access, reason: str) -> Finding:
    text = f"{account.name} is not given {level} on {state.name}: {reason}"
    return Finding("withheld", text, state.name, account.agent)
