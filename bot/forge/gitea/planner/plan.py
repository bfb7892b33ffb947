"""From what is wanted and what was seen to the writes that close the gap. Pure.

Taking away needs nothing but the list of collaborators.
"""

from bot.forge import names
from bot.forge.gitea.planner import actions as act
from bot.forge.gitea.planner import allowlists, grants, rules, sharing
from bot.forge.gitea.planner.grants import Steps
from bot.forge.gitea.planner.state import AgentAccount, Observed, RepoState
from bot.forge.plans import PROTECTION, Action, Finding, Lock, Plan, about_owner
from bot.forge.records import or_hidden
from bot.forge.values import STATUS
from bot.forge.wanted import Wanted
from policy_schema.catalog import Access
from policy_schema.model.layout import vault_name


def plan(wanted: Wanted, observed: Observed) -> Plan:
    asked: dict[str, list[tuple[AgentAccount, Access]]] = {}
    for account in observed.accounts:
        if account.access:
            for name, level in {
                **account.access.grants,
                vault_name(account.agent): "write",
            }.items():
                asked.setdefault(name, []).append((account, level))
    steps = [step for account in observed.accounts for step in _account(account)]
    for state in observed.repos:
        here = [
            (account, level)
            for account, level in asked.get(state.name, ())
            if state.kind in ("listed", "vault")
            if state.concerns(account)
        ]
        found = _repo(state, here, observed)
        # Agents that were only counted in are not what this pass is about.
        others = {account.agent for account, _ in here if not state.is_about(account.agent)}
        steps += (s for s in found if not (isinstance(s, Finding) and s.agent in others))
        if state.kind == "policy":
            steps += _policy_repo(state, observed)
    actions = sorted((step for step in steps if isinstance(step, Action)), key=lambda a: a.phase)
    findings = [*observed.findings, *(step for step in steps if isinstance(step, Finding))]
    findings += sharing.findings(wanted, observed, actions)
    return Plan(tuple(actions), tuple(dict.fromkeys(findings)))


def _account(account: AgentAccount) -> Steps:
    agent, login, record, user = account.agent, account.login, account.record, account.user
    if not account.lockable:
        return
    if account.access is None:
        if user and not user.locked:
            yield Lock(agent=agent, login=login, record=record)
        if account.tokens:
            yield act.DeleteTokens(agent=agent, login=login, tokens=account.tokens)
    elif account.obstacle:
        yield Finding("withheld", f"{agent} waits: {account.obstacle}", agent=agent)
    elif user is None:
        yield act.CreateAccount(agent=agent, login=login)
    else:
        if account.tokens:
            yield act.DeleteOtherTokens(agent=agent, login=login, tokens=account.tokens)
        if login.lower() != record.login:
            text = f"{record.login} was renamed to {login} and is still the account of {agent}"
            yield Finding("notice", text, agent=agent)
        if record.nonce and not (record.confined and user.restricted):
            yield act.Restrict(agent=agent, login=login, record=record)
        if user.locked and record.locked:
            yield act.Unlock(agent=agent, login=login, record=record)
        elif user.locked:
            text = f"{login} was locked on the forge, not by policybot, so only an admin unlocks it"
            yield Finding("withheld", text, agent=agent)
    if account.keys:
        yield act.DeleteKeys(agent=agent, login=login, keys=account.keys)


def _repo(state: RepoState, asked: list[tuple[AgentAccount, Access]], observed: Observed) -> Steps:
    repo = state.repo
    staying = {
        account.user.id
        for account, _ in asked
        if account.user and not (state.obstacle or account.obstacle)
    }
    for user_id in state.grants.keys() - staying:
        account = observed.by_user_id[user_id]
        yield act.Revoke(
            agent=state.sole_agent if account.shared else account.agent,
            login=account.login,
            repo_name=state.name,
            repo=repo,
            shared=account.shared,
        )
    if repo and state.kind == "listed" and not state.obstacle:
        yield from names.renamed_repo(state.name, repo)
    for account, level in asked:
        if obstacle := state.obstacle or account.obstacle:
            yield grants.withheld(state, account, level, obstacle)
    asked = [
        (account, level) for account, level in asked if not state.obstacle and not account.obstacle
    ]
    if state.kind == "vault" and asked:
        yield from grants.on_vault(state, asked[0][0], observed)
    elif asked and repo:
        yield from grants.on_listed(state, repo, asked, observed)
    elif repo and state.protection and state.kind != "policy":
        yield from rules.follow(state, repo, state.protection, observed)


def _owners(state: RepoState, observed: Observed, admitted: set[str]) -> Steps:
    """Those in `admitted` have read or more, or are about to: a grant of read would lower them."""
    for login, user in observed.owners.items():
        if obstacle := names.not_the_person(
            "owner", login, user, observed.stored, or_hidden(observed.me)
        ):
            yield Finding("withheld", obstacle, state.name, about_owner(login))
        elif user:
            yield from names.renamed_person("owner", login, user, state.name)
            if not user.active:
                # The forge refuses it a grant.
                text = f"the account of the owner {login} is deactivated; {act.REACTIVATE}"
                yield Finding("withheld", text, state.name, about_owner(login))
            elif (called := user.login.lower()) not in admitted:
                yield act.AdmitOwner(
                    login=called,
                    owner=login,
                    repo_name=state.name,
                    repo=state.repo,
                    state_hidden=user.state_hidden,
                )


def _policy_repo(state: RepoState, observed: Observed) -> Steps:
    repo, protection, me = state.repo, state.protection, observed.me.login.lower()
    if repo is None:
        text = "the policy repo was deleted; if it was made again, run `policybot trust`"
        yield Finding("failed", text, state.name)
    if repo is None or protection is None:
        return
    approvers, hidden = set(), set()
    for login, user in observed.approvers.items():
        if obstacle := names.not_the_person(
            "approver", login, user, observed.stored, or_hidden(observed.me)
        ):
            yield Finding("withheld", obstacle, state.name, PROTECTION)
        elif user and not user.active and user.login.lower() not in protection.writers:
            # The forge refuses it a grant, and so a place in the rule.
            text = f"the account of the approver {login} is deactivated; {act.REACTIVATE}"
            yield Finding("withheld", text, state.name, PROTECTION)
        elif user:
            approvers.add(user.login.lower())
            hidden |= {user.login.lower()} if user.state_hidden else set()
            yield from names.renamed_person("approver", login, user, state.name)
    for login in sorted((approvers | {me}) - protection.writers):
        yield act.GrantOnPolicyRepo(
            login=login, repo_name=state.name, repo=repo, state_hidden=login in hidden
        )
    yield from _owners(state, observed, approvers | {me} | protection.writers | protection.readers)
    if not repo.has_pulls:
        yield act.AllowPulls(repo_name=state.name, repo=repo)
    if repo.detects_manual_merges:
        yield act.DistrustManualMerges(repo_name=state.name, repo=repo)
    branch = observed.branch
    if not protection.has_branch and repo.default_branch != branch:
        text = (
            f"{repo.name} no longer has the branch {branch}, so nothing is reviewed; "
            f"`policybot trust` follows it to {repo.default_branch}"
        )
        yield Finding("failed", text, state.name)
    rule = allowlists.for_policy_repo(branch, protection, frozenset(approvers))
    main = allowlists.place(rule, branch, protection)
    if main.differs:
        purpose = f"no pushes; only approvers merge, after {STATUS}"
        yield act.ProtectPolicy(
            repo_name=state.name,
            repo=repo,
            change=main,
            branch=branch,
            purpose=purpose,
            protection=protection,
        )
    proposals = allowlists.for_proposals(protection, me)
    if proposals.differs:
        purpose = "only the bot pushes"
        yield act.Protect(
            repo_name=state.name, repo=repo, change=proposals, branch=None, purpose=purpose
        )
