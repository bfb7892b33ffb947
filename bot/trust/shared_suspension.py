"""A suspension while all agents share the machine account, which is never locked.

The record is the whole of the stop, since agents reach the forge only through the office, which
checks every call. What the machine account then loses is the second line, so a failure there is a
notice: the chore stays, and is tried again.
"""

from dataclasses import replace

from bot.context import Bot
from bot.forge.plans import Finding, Outcome
from bot.parallel import Progress, quietly
from bot.reconcile import stops
from bot.store import database
from bot.trust.suspension_record import Entry, record

# With no lock to make first, nothing is gained by giving up on the database early.
_PATIENCE = 5.0


def suspend(
    bot: Bot, agent: str | None, by: str, reason: str, progress: Progress = quietly
) -> tuple[Entry | str, Outcome]:
    """The record, or why the database did not take it. No `agent` means all."""
    entry = record(bot, agent, by, reason, _PATIENCE)
    if isinstance(entry, str):
        text = (
            f"the suspension is not on record ({entry}), so nothing was stopped; mend the "
            f"database and repeat the command, or, {bot.forge.wording.without_database}"
        )
        return entry, Outcome(findings=[Finding("failed", text, agent=agent)])
    return entry, follow(bot, agent, entry, progress)


def follow(bot: Bot, agent: str | None, entry: Entry, progress: Progress = quietly) -> Outcome:
    try:
        with bot.store.impatient(_PATIENCE):
            outcome = stops.take_away(bot, entry.scope, progress)
    except database.FAILURES as error:
        outcome = Outcome(findings=[Finding("failed", database.reason(error))])
    failed = [finding.text for finding in outcome.findings if finding.kind == "failed"]
    notices = [finding for finding in outcome.findings if finding.kind != "failed"]
    if failed and bot.access.gives_grants:
        text = (
            f"the machine account may still hold grants that no agent needs ({failed[0]}); "
            "a running server keeps trying to remove them, and so does `policybot apply`"
        )
        notices.append(Finding("notice", text, agent=agent))
    return replace(outcome, findings=notices)
