"""The record of a push, with whose its branches are and what came of it, and of a fetch."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from bot.context import Bot
from bot.forge.errors import ForgeError
from bot.forge.values import Repo
from bot.gateway import pushes
from bot.gateway.admission import Admission
from bot.gateway.protocol import Push, RefUpdate
from bot.store import Session, branches, ledger, runs
from policy_schema import Power
from policy_schema.catalog.globs import matches, on_branches
from policy_schema.model.problems import listing


def fetched(bot: Bot, admission: Admission) -> None:
    """A runner fetches every granted repo before each run, which says nothing of what is needed."""
    if admission.power:
        with bot.store.begin() as session:
            if runs.has_office_token(session, admission.token_id):
                return
        bot.uses.note(admission.agent, admission.power)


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
    bot.uses.note(agent, *_used_by(admission, push))


def _used_by(admission: Admission, push: Push) -> Iterator[Power]:
    """Its write, and each glob that a branch outside its own prefix falls under."""
    assert admission.power
    yield admission.power
    own, *globs = admission.patterns
    others = [update.branch for update in push.updates if not matches(own, update.branch)]
    for glob in globs:
        if any(matches(glob, branch) for branch in others):
            yield Power("forge.write", on_branches(admission.repo, glob))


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
