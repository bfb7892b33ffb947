"""Ends a suspension. The forge must have followed it first, or an old token would come back."""

from collections.abc import Collection, Sequence

from bot.context import Bot
from bot.errors import BotError
from bot.forge.plans import PROTECTION, Finding, Outcome
from bot.forge.wanted import Scope
from bot.reconcile import stops
from bot.reconcile.passes import reconcile_part
from bot.store import Session, chores, ledger, suspensions
from bot.store.current import InForce, UnknownAgentError
from bot.trust.suspension_record import adopted_accounts, part_for, scope_of, tokens_went


def resume(bot: Bot, agent: str, by: str) -> Outcome:
    in_force = bot.in_force()
    if agent in in_force.suspended and (why := finish_stop(bot, agent, unfinished(bot))):
        raise BotError(stays_suspended(agent, why))
    with bot.store.begin(exclusive=True) as session:
        if not suspensions.remove(session, agent):
            personnel = in_force.policy.agents.get(agent)
            if personnel is None:
                raise UnknownAgentError(in_force, agent)
            filed = (
                f"; its personnel file says {personnel.status}, and only a pull request "
                "changes that"
            )
            raise BotError(
                f"{agent} was not suspended by an operator{filed * (not personnel.active)}"
            )
        scope = record(session, in_force, [agent], by)
    try:
        outcome = give_back(bot, scope)
    except BotError as error:
        outcome = Outcome(findings=[not_followed(agent, error)])
    outcome.findings += token_notices(bot, in_force, [agent])
    return outcome


def give_back(bot: Bot, scope: Scope) -> Outcome:
    """Restores the grants. Leaves out the notices about protection on the forge as a whole."""
    outcome = reconcile_part(bot, scope)
    standing = ("notice", None, PROTECTION)
    outcome.findings = [f for f in outcome.findings if (f.kind, f.repo, f.agent) != standing]
    return outcome


def unfinished(bot: Bot) -> list[Scope]:
    with bot.store.begin() as session:
        return [chore.part for chore in chores.every(session)]


def finish_stop(bot: Bot, agent: str, scopes: Sequence[Scope]) -> str | None:
    """Finishes taking the agent's access away, and returns the reason if that fails.

    Once the agent is resumed, nothing would delete its old tokens.
    """
    if bot.identity.is_shared:
        return None  # Its office tokens ended with the record, and it has no others.
    own = Scope()
    for scope in scopes:
        if agent in scope.agents:
            own |= part_for(agent, scope)
    return next((f.text for f in stops.take_away(bot, own).findings if f.kind == "failed"), None)


def record(session: Session, in_force: InForce, agents: Collection[str], by: str) -> Scope:
    for agent in agents:
        ledger.record(session, "agent.resumed", f"{agent} is resumed", agent=agent, actor=by)
    scope = scope_of(in_force, agents)
    chores.add(session, scope)
    return scope


def token_notices(bot: Bot, in_force: InForce, agents: Collection[str]) -> list[Finding]:
    return [tokens_went(*held) for held in adopted_accounts(bot, in_force, agents).items()]


def stays_suspended(agent: str, why: str) -> str:
    return (
        f"{agent} stays suspended, because the forge has yet to take its old tokens and grants "
        f"away ({why}); resume it when that is mended"
    )


def not_followed(agent: str, why: object) -> Finding:
    text = (
        f"{agent} is resumed on record, but the forge has yet to follow ({why}); the next sweep "
        "tries again"
    )
    return Finding("failed", text, agent=agent)
