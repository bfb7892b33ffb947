"""Clears up after runs: one that was killed, and the forge tokens that they leave.

A run holds its agent's lock for as long as it lives, so a free lock beside an unfinished record
means that the process is gone.
"""

from bot.context import Bot
from bot.errors import BotError
from bot.forge.plans import ELSEWHERE, Finding
from bot.forge.values import User
from bot.forge.wanted import Scope
from bot.reconcile import failures
from bot.reconcile.failures import FailedRevocation
from bot.store import accounts, chores, runs
from bot.store.backends import BusyError
from bot.store.runs import RunRecord

TOKEN_PREFIX = "policybot-run-"


def lock_name(agent: str) -> str:
    return f"run-{agent}"


def end_killed(bot: Bot, agent: str) -> None:
    """The caller holds the agent's lock."""
    with bot.store.begin() as session:
        for run in runs.unfinished(session, agent):
            runs.end(session, run, "was killed", None)
            chores.add(session, Scope())


def end_all_killed(bot: Bot) -> None:
    with bot.store.begin() as session:
        agents = runs.running(session)
    for agent in agents:
        try:
            with bot.store.lock(lock_name(agent), patience=0):
                end_killed(bot, agent)
        except BusyError:
            continue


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
