"""The record of a push: whose its branches are, and what came of it."""

from collections.abc import Mapping
from contextlib import suppress

from bot.context import Bot
from bot.forge.errors import ForgeError
from bot.forge.values import Repo
from bot.gateway import pushes
from bot.gateway.admission import Admission
from bot.gateway.protocol import Push, RefUpdate
from bot.store import Session, branches, ledger
from policy_schema.model.problems import listing


def claim(bot: Bot, agent: str, repo: Repo, push: Push) -> None:
    """Before the forge hears of the push, so that a crash leaves no branch without its agent."""
    with bot.store.begin() as session:
        for update in push.updates:
            ends = [commit for commit in (update.old, update.new) if commit.strip("0")]
            branches.save(session, repo, update.branch, agent, ends)


def finish(
    bot: Bot, admission: Admission, repo: Repo, push: Push, reported: Mapping[str, bool]
) -> None:
    """Every update that the forge did not refuse is ledgered: one can be made and undone unseen."""
    agent, tips = admission.agent, {}
    with suppress(ForgeError):
        tips = pushes.tips(bot, repo, (update.branch for update in push.updates))
    shown = [u for u in push.updates if tips.get(u.branch, "") == (None if u.deletes else u.new)]
    made = [update for update in push.updates if reported.get(update.ref, True)]
    confirmed = [update for update in made if update.ref in reported or update in shown]
    with bot.store.begin() as session:
        for update in () if admission.is_vault else push.updates:
            if tips.get(update.branch, "") is None or (update.creates and update not in made):
                branches.forget(session, repo, update.branch, agent)
            elif update in shown:
                branches.save(session, repo, update.branch, agent, [update.new])
        _ledger(session, admission, repo, confirmed, confirmed=True)
        _ledger(session, admission, repo, [u for u in made if u not in confirmed], confirmed=False)


def _ledger(
    session: Session, admission: Admission, repo: Repo, updates: list[RefUpdate], *, confirmed: bool
) -> None:
    if not updates:
        return
    agent = admission.agent
    what = (f"{u.branch} {'deleted' if u.deletes else f'at {u.new[:7]}'}" for u in updates)
    verb = "pushed" if confirmed else "may have pushed"
    ledger.record(
        session,
        "git.pushed",
        f"{agent} {verb} to {repo.name}: {listing(what, most=5)}",
        agent=agent,
        actor=agent,
        repo=repo.name,
        refs=[vars(update) for update in updates],
        confirmed=confirmed,
        token=admission.token_id,
    )
