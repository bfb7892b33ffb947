"""The steps on one granted repo or one vault: its rule, then its grants. Pure.

Write is given only behind a rule that keeps agents off the default branch; where there can be none
it is withheld, and read stays.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.forge.types import Allowlist, Level, Repo, can_write
from bot.reconcile import actions as act
from bot.reconcile import protection, vault
from bot.reconcile.actions import Action
from bot.reconcile.protection import CannotProtectError, Placement
from bot.reconcile.state import PROTECTION, Finding, Guard, Kept, Observed, Seat, Site
from policy_schema.catalog import Access

Steps = Iterator[Action | Finding]
_RANK: Mapping[str, int] = {"none": 0, "read": 1, "write": 2, "admin": 3}


def on_listed(
    site: Site, repo: Repo, asked: list[tuple[Seat, Access]], observed: Observed
) -> Steps:
    guard = site.guard
    protect, obstacle = None, _unwritable(repo, guard)
    if guard and not obstacle:
        agents = site.agent_logins.union(
            (seat.login.lower() for seat, _ in asked), *(team.agents for team in guard.teams)
        )
        try:
            protect = _protect_granted(site, repo, guard, agents, observed)
        except CannotProtectError as error:
            obstacle = f"{repo.name} cannot be protected: {error}"
            yield Finding("withheld", obstacle, site.name, PROTECTION)
    elif guard:
        # Readers can change nothing, and a rule made now might outrank the owners' later.
        text = f"{repo.name} gets no rule while agents can be given only read on it"
        yield Finding("notice", text, site.name, PROTECTION)
    changes: list[Action | Finding] = []
    exposed = []
    for seat, level in asked:
        reason = obstacle or _admin_team(guard, seat)
        if level == "write" and reason:
            changes.append(withheld(site, seat, level, reason))
            level = "read"
        if level == "write" and can_write(_held(site, seat)):
            exposed.append((seat.agent, seat.login))
        changes += _grant(site, seat, level, observed)
    # A list can hide an agent that once had access, and a grant would bring that entry to life.
    if protect and (protect.placement.differs or any(isinstance(c, act.Grant) for c in changes)):
        yield replace(protect, exposed=tuple(exposed))
    yield from changes
    if guard:
        yield from follow(site, repo, guard, observed, but=repo.default_branch if protect else "")


def _protect_granted(
    site: Site, repo: Repo, guard: Guard, agents: frozenset[str], observed: Observed
) -> act.Protect:
    branch = repo.default_branch
    rule, kept = protection.for_granted_repo(
        branch, guard, kept_rule(observed, repo, guard), agents
    )
    placement = protection.place(rule, branch, guard, kept)
    return act.Protect(
        site=site.name,
        repo=repo,
        placement=placement,
        branch=branch,
        purpose="humans keep their access",
        writers=_writers(guard),
        kept=kept._replace(made=kept.made or not placement.exists),
    )


def kept_rule(observed: Observed, repo: Repo, guard: Guard) -> Kept:
    """What is the bot's in the default branch's rule. A rule is renamed along with its branch."""
    kept = _still_kept(observed, repo, guard)
    names = {rule.name for rule in guard.rules}
    current = guard.effective
    if current is None or current.name.lower() != repo.default_branch.lower():
        return Kept(made=kept.get(repo.default_branch, Kept()).made)
    renamed = (
        record
        for name, record in kept.items()
        if name not in names and record.created in (None, current.created)
    )
    return kept.get(current.name) or next(renamed, Kept())


def _still_kept(observed: Observed, repo: Repo, guard: Guard) -> dict[str, Kept]:
    records = observed.memory.kept.get(repo.id, {})
    return {name: kept for name, kept in records.items() if not kept.outlived(name, guard.rules)}


def follow(site: Site, repo: Repo, guard: Guard, observed: Observed, but: str = "") -> Steps:
    """Lists that the bot turned on keep up with the repo's writers, agents or no agents."""
    for found in guard.rules:
        kept = _still_kept(observed, repo, guard).get(found.name)
        if found is guard.effective:
            kept = kept_rule(observed, repo, guard)
        if kept and found.name.lower() != but.lower() and not repo.archived:
            rule, kept = protection.following(found, guard, kept)
            if protection.differs(rule, found):
                placement = Placement(replace(rule, priority=None, others={}), True, True)
                purpose = "its allowlists follow the repo's writers"
                yield act.Protect(
                    site=site.name,
                    repo=repo,
                    placement=placement,
                    branch=None,
                    purpose=purpose,
                    kept=kept,
                )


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
    placement = protection.place(rule, branch, guard, Kept(), take_over=True)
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


def _writers(guard: Guard) -> Allowlist:
    teams = frozenset(team.name for team in guard.teams if can_write(team.level))
    return Allowlist(True, guard.all_writers, teams)


def _unwritable(repo: Repo, guard: Guard | None) -> str | None:
    if repo.archived:
        return f"{repo.name} is archived"
    if repo.mirror:
        return f"{repo.name} is a mirror"
    if guard and not guard.has_branch:
        # An agent could push another branch and rename it.
        return f"{repo.name} has no branch {repo.default_branch} yet; push a first commit"
    return None


def _admin_team(guard: Guard | None, seat: Seat) -> str | None:
    for team in guard.teams if guard else ():
        if team.level == "admin" and seat.login.lower() in team.agents:
            return f"it is an admin through the team {team.name}, so could lift the protection"
    return None


def withheld(site: Site, seat: Seat, level: Access, reason: str) -> Finding:
    text = f"{seat.login} is not given {level} on {site.name}: {reason}"
    return Finding("withheld", text, site.name, seat.agent)
