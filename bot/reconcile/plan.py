"""From what is wanted and what was seen to the writes that close the gap. Pure.

Taking away needs nothing but the list of collaborators. Write is given only behind a rule that
keeps agents off the default branch; where there can be none it is withheld, and read stays.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bot.forge.types import Allowlist, Level, Repo, can_write
from bot.reconcile import actions as act
from bot.reconcile import protection, vault
from bot.reconcile.actions import Action, Plan
from bot.reconcile.protection import CannotProtectError, Placement
from bot.reconcile.state import PROTECTION, Finding, Guard, Kept, Observed, Seat, Site
from bot.reconcile.wanted import Wanted
from policy_schema.catalog import Access
from policy_schema.layout import vault_name

Steps = Iterator[Action | Finding]
_RANK: Mapping[str, int] = {"none": 0, "read": 1, "write": 2, "admin": 3}


def plan(wanted: Wanted, observed: Observed) -> Plan:
    asked: dict[str, list[tuple[Seat, Access]]] = {}
    for seat in observed.seats:
        if seat.post:
            for name, level in {**seat.post.grants, vault_name(seat.agent): "write"}.items():
                asked.setdefault(name, []).append((seat, level))
    seats = {seat.user.id: seat for seat in observed.seats if seat.user}
    steps = [step for seat in observed.seats for step in _account(seat)]
    for site in observed.sites:
        here = [
            (seat, level)
            for seat, level in asked.get(site.name, ())
            if site.kind in ("listed", "vault")
            and (site.agents is None or seat.agent in site.agents)
        ]
        steps += _site(site, here, seats, observed)
        if site.kind == "policy":
            steps += _policy_repo(site, observed)
    actions = sorted((step for step in steps if isinstance(step, Action)), key=lambda a: a.phase)
    findings = [*observed.findings, *(step for step in steps if isinstance(step, Finding))]
    return Plan(tuple(actions), tuple(dict.fromkeys(findings)))


def _account(seat: Seat) -> Steps:
    agent, login, record, user = seat.agent, seat.login, seat.record, seat.user
    if seat.post is None:
        if user and not user.locked:
            yield act.Lock(agent=agent, login=login, record=record)
        if seat.tokens:
            yield act.DeleteTokens(agent=agent, login=login, tokens=seat.tokens)
    elif seat.obstacle:
        yield Finding("withheld", f"{agent} waits: {seat.obstacle}", agent=agent)
    elif user is None:
        yield act.CreateAccount(agent=agent, login=login)
    else:
        if record.nonce and not record.confined:
            yield act.Confine(agent=agent, login=login, record=record)
        if user.locked and record.locked:
            yield act.Unlock(agent=agent, login=login, record=record)
        elif user.locked:
            text = f"{login} was locked on the forge, not by policybot, so only an admin unlocks it"
            yield Finding("withheld", text, agent=agent)


def _site(
    site: Site, asked: list[tuple[Seat, Access]], seats: Mapping[int, Seat], observed: Observed
) -> Steps:
    repo = site.repo
    staying = {seat.user.id for seat, _ in asked if seat.user and not site.obstacle}
    for user_id in site.grants.keys() - staying:
        seat = seats[user_id]
        yield act.Revoke(agent=seat.agent, login=seat.login, site=site.name, repo=repo)
    if repo and site.kind == "listed" and repo.name.lower() != site.name and not site.obstacle:
        text = (
            f"{site.name} was renamed to {repo.name} and keeps its grants; rename it in the policy"
        )
        yield Finding("notice", text, site.name)
    for seat, level in asked:
        if obstacle := site.obstacle or seat.obstacle:
            yield _withheld(site, seat, level, obstacle)
    asked = [(seat, level) for seat, level in asked if not site.obstacle and not seat.obstacle]
    if site.kind == "vault" and asked:
        yield from _vault(site, asked[0][0], observed)
    elif asked and repo:
        yield from _granted(site, repo, asked, observed)
    elif repo and site.guard and site.kind != "policy":
        yield from _follow(site, repo, site.guard, observed)


def _granted(site: Site, repo: Repo, asked: list[tuple[Seat, Access]], observed: Observed) -> Steps:
    guard = site.guard
    protect, obstacle = None, _unwritable(repo, guard)
    if guard and not repo.archived:
        agents = site.agent_logins.union(
            (seat.login.lower() for seat, _ in asked), *(team.agents for team in guard.teams)
        )
        try:
            protect = _protect_granted(site, repo, guard, agents, observed)
        except CannotProtectError as error:
            obstacle = f"{repo.name} cannot be protected: {error}"
            yield Finding("withheld", obstacle, site.name, PROTECTION)
    elif guard and obstacle:
        yield Finding("withheld", obstacle, site.name, PROTECTION)
    changes: list[Action | Finding] = []
    exposed = []
    for seat, level in asked:
        reason = obstacle or _admin_team(guard, seat)
        if level == "write" and reason:
            changes.append(_withheld(site, seat, level, reason))
            level = "read"
        if level == "write" and can_write(_held(site, seat)):
            exposed.append((seat.agent, seat.login))
        changes += _grant(site, seat, level, observed)
    # A list can hide an agent that once had access, and a grant would bring that entry to life.
    if protect and (protect.placement.differs or any(isinstance(c, act.Grant) for c in changes)):
        yield replace(protect, exposed=tuple(exposed))
    yield from changes
    if guard:
        yield from _follow(site, repo, guard, observed, but=repo.default_branch)


def _protect_granted(
    site: Site, repo: Repo, guard: Guard, agents: frozenset[str], observed: Observed
) -> act.Protect:
    branch = repo.default_branch
    kept = kept_rule(observed, repo, guard)
    rule, allowlists = protection.for_granted_repo(branch, guard, kept.allowlists, agents)
    placement = protection.place(rule, branch, guard, kept)
    return act.Protect(
        site=site.name,
        repo=repo,
        placement=placement,
        branch=branch,
        purpose="humans keep their access",
        writers=_writers(guard),
        kept=Kept(allowlists, kept.made or not placement.exists),
    )


def kept_rule(observed: Observed, repo: Repo, guard: Guard) -> Kept:
    """What is the bot's in the default branch's rule. A rule is renamed along with its branch."""
    kept = observed.memory.kept.get(repo.id, {})
    names = {rule.name for rule in guard.rules}
    current = guard.effective
    if current is None or current.name.lower() != repo.default_branch.lower():
        return Kept(made=kept.get(repo.default_branch, Kept()).made)
    renamed = (record for name, record in kept.items() if name not in names)
    return kept.get(current.name) or next(renamed, Kept())


def _follow(site: Site, repo: Repo, guard: Guard, observed: Observed, but: str = "") -> Steps:
    """Lists that the bot turned on keep up with the repo's writers, agents or no agents."""
    for found in guard.rules:
        kept = observed.memory.kept.get(repo.id, {}).get(found.name)
        if found is guard.effective:
            kept = kept_rule(observed, repo, guard)
        if kept and found.name.lower() != but.lower() and not repo.archived:
            rule = protection.following(found, guard, kept.allowlists)
            if protection.differs(rule, found):
                placement = Placement(replace(rule, priority=None, others={}), True, True)
                purpose = "its allowlists follow the repo's writers"
                yield act.Protect(
                    site=site.name, repo=repo, placement=placement, branch=None, purpose=purpose
                )


def _vault(site: Site, seat: Seat, observed: Observed) -> Steps:
    assert seat.post
    repo, guard = site.repo, site.guard if site.repo else Guard()
    if guard is None:
        yield from _grant(site, seat, "write", observed)
        return
    if repo and repo.archived:
        yield _withheld(site, seat, "write", f"{repo.name} is archived")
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
            purpose="CLAUDE.md and .office/ are read-only",
            writers=protection.NOBODY,
            exposed=((seat.agent, seat.login),) if writing else (),
        )
    if writing and not site.seeded:
        yield act.Grant(
            agent=seat.agent, login=seat.login, site=site.name, repo=repo, level="write", had="read"
        )
    else:
        yield from _grant(replace(site, guard=guard), seat, "write", observed)


def _grant(site: Site, seat: Seat, level: Access, observed: Observed) -> Steps:
    held, repo = _held(site, seat), site.repo
    teams = site.guard.teams if site.guard else ()
    by_team = max((_RANK[t.level] for t in teams if seat.login.lower() in t.agents), default=0)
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


def _policy_repo(site: Site, observed: Observed) -> Steps:
    repo, guard, me = site.repo, site.guard, observed.me.login.lower()
    if repo is None:
        yield Finding("failed", "the policy repo was deleted", site.name)
    if repo is None or guard is None:
        return
    approvers = set()
    for login, user in observed.approvers.items():
        bound = observed.memory.bindings.get(("approver", login))
        if user is None:
            yield Finding("withheld", f"the approver {login} has no account", site.name, PROTECTION)
        elif bound and bound.forge_id != user.id:
            text = f"{login} is not the account that was approved; `policybot trust` binds it"
            yield Finding("withheld", text, site.name, PROTECTION)
        else:
            approvers.add(login)
    for login in sorted((approvers | {me}) - guard.writers):
        yield act.Admit(login=login, site=site.name, repo=repo)
    if repo.detects_manual_merges:
        yield act.DistrustManualMerges(site=site.name, repo=repo)
    branch = observed.branch
    rule = protection.for_policy_repo(branch, guard, frozenset(approvers))
    main = protection.place(rule, branch, guard, Kept(), take_over=True)
    if main.differs:
        purpose = f"no pushes; only approvers merge, after {protection.STATUS}"
        yield act.Protect(site=site.name, repo=repo, placement=main, branch=branch, purpose=purpose)
    proposals = protection.for_proposals(guard, me)
    if proposals.differs:
        purpose = "only the bot pushes"
        yield act.Protect(
            site=site.name, repo=repo, placement=proposals, branch=None, purpose=purpose
        )


def _held(site: Site, seat: Seat) -> Level:
    return site.grants.get(seat.user.id, "none") if seat.user else "none"


def _writers(guard: Guard) -> Allowlist:
    teams = [team for team in guard.teams if can_write(team.level)]
    users = guard.writers.union(*(team.humans for team in teams))
    return Allowlist(True, users, frozenset(team.name for team in teams))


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


def _withheld(site: Site, seat: Seat, level: Access, reason: str) -> Finding:
    text = f"{seat.login} is not given {level} on {site.name}: {reason}"
    return Finding("withheld", text, site.name, seat.agent)
