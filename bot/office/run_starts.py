"""Starts a run: one for each agent at a time, within its budget, on a lease with two tokens."""

import math
import secrets
from contextlib import suppress
from datetime import timedelta

from bot.clock import now
from bot.context import Bot
from bot.errors import AboutAgentError, BotError
from bot.forge.values import Repo, User
from bot.masking import masked
from bot.office import tokens
from bot.office.run_plans import plan_run
from bot.reconcile import ended_runs
from bot.reconcile.run_terms import terms_of
from bot.run_messages import NOT_STARTED, RunPlan, RunRepo, RunRequest, StartedRun
from bot.store import Session, current, ledger, run_details, runs
from bot.store.current import InForce
from bot.store.run_details import RunText
from bot.store.runs import RunRecord
from bot.trust import judging
from bot.trust.bound import account_of, repo_bound_to
from bot.trust.compiled import compiled
from policy_schema.catalog.powers import forge_grants
from policy_schema.model.layout import vault_name
from policy_schema.model.problems import printable

# The runner keeps the time limit. The office allows this much more, for preparing the home.
_GRACE = timedelta(minutes=10)


def plan(bot: Bot, agent: str, *, elsewhere: bool) -> tuple[InForce, RunPlan]:
    """Main is judged first, so that no run starts on powers that a merge has taken away."""
    in_force = judging.advance(bot)
    with bot.store.begin() as session:
        return in_force, _plan(bot, session, in_force, agent, elsewhere)


def start(
    bot: Bot, agent: str, request: RunRequest, by: str, runner_token_id: int | None = None
) -> StartedRun:
    elsewhere = runner_token_id is not None
    in_force, _ = plan(bot, agent, elsewhere=elsewhere)
    user = account_of(bot, in_force, agent)
    vault = repo_bound_to(bot, in_force, "own", vault_name(agent))
    if user is None or vault is None or user.locked:
        raise AboutAgentError(
            f"{agent} has no working account and vault on the forge; `policybot apply` says why"
        )
    granted = forge_grants(in_force.powers(agent))
    repos = {name: repo_bound_to(bot, in_force, "repo", name) for name in granted}

    # Again, now that nothing can change: the forge took time, and another runner may be starting.
    with bot.store.begin(exclusive=True) as session:
        in_force = current.load(session)
        planned = _plan(bot, session, in_force, agent, elsewhere)
        ended_runs.settle(session, runs.unfinished(session, agent))
        if not (refusal := _occupied(session, agent) or planned.over_budget):
            run = RunRecord(agent=agent, by=by, user_id=user.id, runner_token_id=runner_token_id)
            office_token, git_token = _begin(bot, session, in_force, run, request)
        elif refusal == planned.over_budget:
            ledger.record(session, "run.refused", refusal, agent=agent, actor=by)
    if refusal:
        raise AboutAgentError(refusal)

    if run.forge_token:
        git_token = _forge_token(bot, in_force, run, user)
    assert run.lease
    still_granted = forge_grants(in_force.powers(agent))
    return StartedRun(
        id=run.id,
        lease=run.lease,
        lease_seconds=bot.settings.lease_seconds,
        plan=planned,
        office_token=office_token,
        git_token=git_token,
        vault=_for_runner(vault),
        repos={n: _for_runner(repo) for n, repo in repos.items() if repo and n in still_granted},
        warnings=[f"{n} is granted, but is not on the forge" for n in repos if not repos[n]],
    )


def _plan(bot: Bot, session: Session, in_force: InForce, agent: str, elsewhere: bool) -> RunPlan:
    if elsewhere and not in_force.office.by_gateway:
        raise BotError(
            "a runner gets no forge token, so its office needs `forge_access: gateway` in "
            "office.yaml"
        )
    return plan_run(bot, session, in_force, agent)


def _occupied(session: Session, agent: str) -> str | None:
    for run in runs.unfinished(session, agent):
        if not run.lease_ends_at:
            return f"{agent} is running already"
        left = math.ceil((run.lease_ends_at - now()).total_seconds())
        return (
            f"{agent} is running already, as run {run.id} on {run.machine or 'another machine'}; "
            f"if that has died, its lease ends in {left} s"
        )
    return None


def _begin(
    bot: Bot, session: Session, in_force: InForce, run: RunRecord, request: RunRequest
) -> tuple[str, str]:
    """Returns its office token, and on `gateway` its token for git."""
    agent, by, for_git = run.agent, run.by, ""
    run.lease, run.lease_seconds = secrets.token_hex(16), bot.settings.lease_seconds
    run.lease_ends_at = until = now() + timedelta(seconds=bot.settings.lease_seconds)
    run.limit_at = now() + timedelta(seconds=request.seconds) + _GRACE
    run.machine, run.commit, run.calls = printable(request.machine), in_force.commit, 0
    run.terms = terms_of(session, in_force, agent, [printable(n) for n in request.variables])
    token, for_office = tokens.for_agent(session, in_force, agent, by, until, "for one run")
    run.token_id = token.id
    if in_force.office.by_gateway:
        token, for_git = tokens.for_agent(
            session, in_force, agent, by, until, "for one run's git", git_only=True
        )
        run.git_token_id = token.id
    else:
        run.forge_token = ended_runs.TOKEN_PREFIX + secrets.token_hex(6)
    runs.add(session, run)
    run_details.add(session, RunText(run_id=run.id, prompt=masked(request.prompt)))
    text = f"run {run.id} of {agent} started" + f" on {run.machine}" * bool(run.machine)
    ledger.record(session, "run.started", text, agent=agent, actor=by, run=run.id)
    return for_office, for_git


def _forge_token(bot: Bot, in_force: InForce, run: RunRecord, user: User) -> str:
    """Its name is on record before it exists, so that a sweep finds it after a kill."""
    assert run.forge_token
    scopes = compiled(in_force, run.agent).token_scopes
    try:
        secret = bot.identity.create_token(user, run.forge_token, scopes)
        with bot.store.begin() as session:
            if run.id not in {live.id for live in runs.unfinished(session, run.agent)}:
                raise BotError("the run did not start: the forge took longer than its lease")
    except BaseException:
        _give_up(bot, run)
        raise
    return secret


def _give_up(bot: Bot, run: RunRecord) -> None:
    with bot.store.begin(exclusive=True) as session:
        if stored := runs.get(session, run.id):
            # A sweep may have looked for the token before it existed, and forgotten it.
            stored.forge_token, stored.cost_usd, stored.last_report_at = run.forge_token, 0.0, now()
            if not stored.ended_at:
                ended_runs.end_lost(session, stored, NOT_STARTED)
    with suppress(BotError):
        ended_runs.delete_forge_token(bot, run)


def _for_runner(repo: Repo) -> RunRepo:
    return RunRepo(owner=repo.owner, name=repo.name, default_branch=repo.default_branch)
