"""The steps on one granted repo or one vault: its rules, then its grants. Pure.

Write is given only behind rules that keep agents off the default branch and every other branch
that has one. Where there can be none it is withheld, and read stays.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.forge.types import Level, Repo, can_write
from bot.reconcile import actions as act
from bot.reconcile import protection, rules, tags, vault
from bot.reconcile.actions import Action
from bot.reconcile.state import PROTECTION, Finding, Guard, Observed, Seat, Site
from policy_schema.catalog import Access

Steps = Iterator[Action | Finding]
_RANK: Mapping[str, int] = {"none": 0, "read": 1, "write": 2, "admin": 3}


def on_listed(
    site: Site, repo: Repo, asked: list[tuple[Seat, Access]], observed: Observed
) -> Steps:
    guard, obstacle = site.guard, _unwritable(repo, site.guard)
    agents = site.agent_logins.union(
        (seat.login.lower() for seat, _ in asked), *(t.agents for t in (guard or Guard()).teams)
    )
    writing = any(level == "write" for _, level in asked)
    if guard and writing and obstacle:
        text = f"{repo.name} gets no rule while agents can be given only read on it"
        yield Finding("notice", text, site.name, PROTECTION)
    elif guard and writing and (gap := protection.open_files(guard.rules)):
        obstacle = f"{repo.name} cannot be protected: {gap}"
        yield Finding("withheld", obstacle, site.name, PROTECTION)
    changes: list[Action | Finding] = []
    writers = []
    for seat, level in asked:
        if level == "write" and (reason := obstacle or _way_around(guard, seat)):
            changes.append(withheld(site, seat, level, reason))
            level = "read"
        writers += [seat] * (level == "write")
        changes += _grant(site, seat, level, observed)
    granting = any(isinstance(change, act.Grant) for change in changes)
    if guard and writing and not obstacle:
        exposed = tuple((s.agent, s.login) for s in writers if can_write(_held(site, s)))
        for step in rules.for_writers(site, repo, guard, observed, agents, granting):
            yield replace(step, exposed=exposed)
        yield from rules.side_effects(site, repo, guard, [seat.agent for seat in writers])
    elif guard:
        yield from rules.follow(site, repo, guard, observed, agents, granting)
    yield from changes


def on_vault(site: Site, seat: Seat, observed: Observed) -> Steps:
    assert seat.post
    repo, guard = site.repo, site.guard if site.repo else Guard()
    if guard is None:
        yield from _grant(site, seat, "write", observed)
        return
    if repo and repo.archived:
        yield withheld(site, seat, "write", f"{repo.name} is archived")
        yield from _grant(site, seat, "read", observed)
        return
    if repo and not repo.private:
        yield Finding("notice", f"the vault {repo.name} is not private", site.name)
    if repo is None:
        yield act.CreateVault(agent=seat.agent, site=site.name)
    if not site.seeded:
        files = vault.files_for(seat.agent, seat.post.instructions)
        yield act.Seed(agent=seat.agent, login=seat.login, site=site.name, repo=repo, files=files)
    branch = repo.default_branch if repo else "main"
    rule = protection.for_vault(branch, guard)
    placement = protection.place(rule, branch, guard)
    writing = can_write(_held(site, seat))
    if placement.differs or not site.seeded:
        yield act.Protect(
            site=site.name,
            repo=repo,
            placement=placement,
            branch=branch,
            purpose="its CLAUDE.md and .office/ are read-only",
            writers=protection.NOBODY,
            exposed=((seat.agent, seat.login),) if writing else (),
        )
    if writing and not site.seeded and seat.user:
        # Seeding lowers the agent to read.
        site = replace(site, grants={seat.user.id: "read"})
    yield from _grant(replace(site, guard=guard), seat, "write", observed)


def _grant(site: Site, seat: Seat, level: Access, observed: Observed) -> Steps:
    held, repo = _held(site, seat), site.repo
    teams = site.guard.teams if site.guard else ()
    by_team = max((_RANK[t.shown] for t in teams if seat.login.lower() in t.agents), default=0)
    masked = by_team > _RANK[level]
    if _RANK[held] > _RANK[level]:
        written = repo and observed.memory.masked.get((repo.id, seat.agent))
        if not (by_team >= _RANK[held] and written == level):
            yield act.Lower(
                agent=seat.agent,
                login=seat.login,
                site=site.name,
                repo=repo,
                level=level,
                masked=masked,
            )
    elif held != level and site.guard is None:
        text = (
            f"{seat.login} was not given {level}: the protection of {site.name} could not be read"
        )
        yield Finding("failed", text, site.name, seat.agent)
    elif held != level:
        yield act.Grant(
            agent=seat.agent,
            login=seat.login,
            site=site.name,
            repo=repo,
            level=level,
            had=held,
            masked=masked,
        )


def _held(site: Site, seat: Seat) -> Level:
    return site.grants.get(seat.user.id, "none") if seat.user else "none"


def _unwritable(repo: Repo, guard: Guard | None) -> str | None:
    if repo.archived:
        return f"{repo.name} is archived"
    if repo.mirror:
        return f"{repo.name} is a mirror"
    if guard and not guard.has_branch:
        # An agent could push another branch and rename it.
        return f"{repo.name} has no branch {repo.default_branch} yet; push a first commit"
    return None


def _way_around(guard: Guard | None, seat: Seat) -> str | None:
    if guard is None:
        return None
    for team in guard.teams:
        if team.level == "admin" and seat.login.lower() in team.agents:
            return f"it is an admin through the team {team.name}, so could lift the protection"
    return tags.loophole(guard, seat.login.lower())


def withheld(site: Site, seat: Seat, level: Access, reason: str) -> Finding:
    text = f"{seat.login} is not given {level} on {site.name}: {reason}"
    return Finding("withheld", text, site.name, seat.agent)
