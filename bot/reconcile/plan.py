"""From what is wanted and what was seen to the writes that close the gap. Pure.

Taking away needs nothing but the list of collaborators.
"""

from collections.abc import Mapping

from bot.reconcile import actions as act
from bot.reconcile import grants, identity, protection, rules
from bot.reconcile.actions import Action, Plan
from bot.reconcile.grants import Steps
from bot.reconcile.state import PROTECTION, Finding, Observed, Seat, Site
from bot.reconcile.wanted import Wanted
from policy_schema.catalog import Access
from policy_schema.layout import vault_name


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
        if login.lower() != record.login:
            text = f"{record.login} was renamed to {login} and is still the account of {agent}"
            yield Finding("notice", text, agent=agent)
        if record.nonce and not (record.confined and user.restricted):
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
    staying = {
        seat.user.id for seat, _ in asked if seat.user and not (site.obstacle or seat.obstacle)
    }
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
            yield grants.withheld(site, seat, level, obstacle)
    asked = [(seat, level) for seat, level in asked if not site.obstacle and not seat.obstacle]
    if site.kind == "vault" and asked:
        yield from grants.on_vault(site, asked[0][0], observed)
    elif asked and repo:
        yield from grants.on_listed(site, repo, asked, observed)
    elif repo and site.guard and site.kind != "policy":
        yield from rules.follow(site, repo, site.guard, observed)


def _policy_repo(site: Site, observed: Observed) -> Steps:
    repo, guard, me = site.repo, site.guard, observed.me.login.lower()
    if repo is None:
        text = "the policy repo was deleted; if it was made again, run `policybot trust`"
        yield Finding("failed", text, site.name)
    if repo is None or guard is None:
        return
    approvers = set()
    for login, user in observed.approvers.items():
        bound = observed.memory.bindings.get(("person", login))
        if user is None:
            yield Finding("withheld", f"the approver {login} has no account", site.name, PROTECTION)
        elif bound and not identity.is_bound(user, login, bound):
            text = f"{login} is not the account that was approved; `policybot trust` binds it"
            yield Finding("withheld", text, site.name, PROTECTION)
        else:
            approvers.add(user.login.lower())
            if user.login.lower() != login:
                text = f"the approver {login} is now called {user.login}; rename it in office.yaml"
                yield Finding("notice", text, site.name)
    for login in sorted((approvers | {me}) - guard.writers):
        yield act.Admit(login=login, site=site.name, repo=repo)
    if not repo.has_pulls:
        yield act.AllowPulls(site=site.name, repo=repo)
    if repo.detects_manual_merges:
        yield act.DistrustManualMerges(site=site.name, repo=repo)
    branch = observed.branch
    if not guard.has_branch and repo.default_branch != branch:
        text = (
            f"{repo.name} no longer has the branch {branch}, so nothing is reviewed; "
            f"`policybot trust` follows it to {repo.default_branch}"
        )
        yield Finding("failed", text, site.name)
    rule = protection.for_policy_repo(branch, guard, frozenset(approvers))
    main = protection.place(rule, branch, guard)
    if main.differs:
        purpose = f"no pushes; only approvers merge, after {protection.STATUS}"
        yield act.Protect(site=site.name, repo=repo, placement=main, branch=branch, purpose=purpose)
    proposals = protection.for_proposals(guard, me)
    if proposals.differs:
        purpose = "only the bot pushes"
        yield act.Protect(
            site=site.name, repo=repo, placement=proposals, branch=None, purpose=purpose
        )
