"""The office's watch over runs: it stops them, ends those that are lost, and clears up after them.

A run ends with its lease. One on the bot's machine also holds its agent's lock for as long as it
lives, so a free lock says at once that the process is gone.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from bot.clock import now
from bot.context import Bot
from bot.errors import BotError
from bot.forge.plans import ELSEWHERE, Finding
from bot.forge.values import User
from bot.forge.wanted import Scope
from bot.reconcile import failures
from bot.reconcile.failures import FailedRevocation
from bot.reconcile.run_terms import reasons_to_stop
from bot.store import Session, accounts, chores, run_details, runs
from bot.store.backends import BusyError
from bot.store.runs import RunRecord

TOKEN_PREFIX = "policybot-run-"
LAPSED = "was lost: its lease ended"


def lock_name(agent: str) -> str:
    return f"run-{agent}"


def end_lost(session: Session, run: RunRecord, how: str) -> None:
    runs.end(session, run, run.outcome_or(how))
    if run.forge_token:
        chores.add(session, Scope())


def has_lapsed(run: RunRecord) -> bool:
    return run.lease_ends_at is not None and run.lease_ends_at <= now()


def settle(session: Session, live: Sequence[RunRecord]) -> None:
    """Stops those that must stop, and ends those whose lease has. For an exclusive transaction."""
    reasons = reasons_to_stop(session, live)
    for run in live:
        if has_lapsed(run):
            end_lost(session, run, LAPSED)
        elif run.id in reasons:
            runs.stop(session, run, reasons[run.id])


def is_settled(session: Session, live: Sequence[RunRecord]) -> bool:
    return not any(map(has_lapsed, live)) and not reasons_to_stop(session, live)


def end_killed(bot: Bot, agent: str) -> None:
    """The caller holds the agent's lock."""
    with bot.store.begin(exclusive=True) as session:
        for run in runs.unfinished(session, agent):
            if not run.runner_token_id:
                end_lost(session, run, "was killed")


def keep_leases(bot: Bot) -> None:
    """Whatever the runners do. It writes only when something has changed."""
    with bot.store.begin() as session:
        live = runs.unfinished(session)
        settled = is_settled(session, live)
    if not settled:
        with bot.store.begin(exclusive=True) as session:
            settle(session, runs.unfinished(session))
    for agent in {run.agent for run in live if not run.runner_token_id}:
        with suppress(BusyError), bot.store.lock(lock_name(agent), patience=0):
            end_killed(bot, agent)


def erase_old_records(bot: Bot) -> None:
    before, more = now() - timedelta(days=bot.settings.run_record_days), True
    while more:
        with bot.store.begin() as session:
            more = run_details.erase_some(session, before)


def delete_forge_token(bot: Bot, run: RunRecord) -> None:
    """Forge tokens never expire by themselves."""
    with bot.store.begin() as session:
        records = accounts.every(session, user_id=run.user_id)
    token = run.agent, failures.run_token(run.id)
    try:
        # An account is forgotten only once it is gone, or has been locked and cleared of tokens.
        for user in filter(None, map(bot.identity.find, records)):
            bot.identity.delete_tokens(user, lambda name: name == run.forge_token)
    except BotError as error:
        why = f"could not delete the forge token of run {run.id}: {error}"
        failures.record(bot, [FailedRevocation(*token, why)])
        raise
    with bot.store.begin() as session:
        runs.forget_forge_token(session, run.id)
    failures.forget(bot, lambda *failed: failed == token)


def delete_unrecorded_tokens(bot: Bot, user: User) -> None:
    """Those of runs that a lost database knew of, which no sweep would find."""
    with bot.store.begin() as session:
        known = runs.forge_tokens(session, user.id)
    # It may have been renamed while the operator was reading.
    if found := bot.forge.user_by_id(user.id, user.login):
        bot.identity.delete_tokens(
            found, lambda name: name.startswith(TOKEN_PREFIX) and name not in known
        )


def delete_left_tokens(bot: Bot) -> list[Finding]:
    with bot.store.begin() as session:
        ended = runs.ended_with_forge_token(session)
    if ended and bot.identity.is_shared and not bot.forge.me.admin:
        # They are on agents' old accounts, and stay on record for a bot that can reach them.
        return []
    findings = []
    for run in ended:
        try:
            delete_forge_token(bot, run)
        except BotError as error:
            text = f"the forge token of run {run.id}: {error}"
            findings.append(Finding("failed", text, ELSEWHERE))
    return findings
