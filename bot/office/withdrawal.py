"""Finds an agent's open proposals, and closes one at its wish."""

from contextlib import suppress

from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.values import Pull
from bot.office.operation import Call, Result, conflict, not_found
from bot.office.remarks import changes_requested
from bot.store import ledger, proposals, reviews
from policy_schema.model.problems import listing, show

_WITHDRAWN = "proposal.withdrawn"


def open_proposals(bot: Bot, proposer: str) -> dict[str, Pull]:
    """By the agent that each is about."""
    with bot.store.begin() as session:
        mine = {p.branch: p.agent for p in proposals.unmerged(session, proposer)}
    pulls = bot.forge.open_pulls(bot.settings.repo) if mine else []
    return {
        mine[p.head_branch]: p
        for p in pulls
        if p.head_branch in mine and p.author.id == bot.forge.me.id
    }


def withdraw(call: Call, agent: str, reason: str, *, dry_run: bool) -> Result:
    bot, proposer, repo = call.bot, call.caller.name, call.bot.settings.repo
    with bot.store.lock("propose"):
        mine = open_proposals(bot, proposer)
        if (pull := mine.get(agent)) is None:
            others = f"Yours are for {listing(sorted(mine))}." if mine else "You have none open."
            raise not_found(f"You have no open proposal for {show(agent)}. {others}")
        result = {"agent": agent, "number": pull.number, "url": pull.url}
        if dry_run:
            return result | {"state": "open", "withdrawn": False, "dry_run": True}
        refusal = "it gave no reason"
        try:
            bot.forge.close_issue(repo, pull.number)
        except ForgeError as error:
            refusal = str(error)
        after = bot.forge.pull(repo, pull.number)
        if after and after.merged_at:
            raise conflict(f"Pull request {pull.number} was merged. Propose a change to undo it.")
        if after and after.open:
            raise conflict(f"The forge kept pull request {pull.number} open: {refusal}. Try again.")
        with bot.store.begin() as session:
            reviews.close(session, pull.number)
            text = f"#{pull.number} {pull.title}: {reason}"
            ledger.record(
                session,
                _WITHDRAWN,
                text,
                agent=agent,
                actor=proposer,
                pull=pull.number,
                url=pull.url,
            )
    # The reason is the agent's text, so it stays in the ledger.
    with suppress(BotError):
        bot.forge.post_comment(repo, pull.number, f"Withdrawn by the agent `{proposer}`.")
    return result | {"state": "closed", "withdrawn": True}


def reopened(call: Call, agent: str) -> Pull | None:
    """The caller's withdrawn proposal for that agent, if a request for changes stands on it.

    A new pull request would be rid of that request. The caller holds the lock "propose".
    """
    bot, proposer, repo = call.bot, call.caller.name, call.bot.settings.repo
    with bot.store.begin() as session:
        event = proposals.last_event(session, proposer, agent)
        was_withdrawn = event and event.kind == _WITHDRAWN
        row = proposals.numbered(session, event.data["pull"]) if event and was_withdrawn else None
    pull = bot.forge.pull(repo, row.number) if row and row.number else None
    if not (row and pull) or (row.proposer, row.branch) != (proposer, pull.head_branch):
        return None
    if pull.merged_at or not changes_requested(bot, call.in_force.office, pull.number):
        return None
    bot.forge.reopen_issue(repo, pull.number)
    if found := open_proposals(bot, proposer).get(agent):
        return found
    raise conflict(f"The forge did not reopen your pull request {pull.number}. Try again.")
