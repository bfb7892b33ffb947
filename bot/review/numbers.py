"""A restored forge hands out again the numbers of the pull requests that it has lost."""

from bot.context import Bot
from bot.forge.values import Pull
from bot.store import (
    proposals,
    reviews,
    steps,
)


def is_judged(bot: Bot, seen: Pull) -> bool:
    """Whether this pull request's merge has been judged already.

    If the records under its number are those of a pull request that a restore lost, this frees the
    number.
    """
    number = seen.number
    with bot.store.begin() as session:
        proposal = proposals.numbered(session, number)
        if proposal and seen.author.id != bot.forge.me.id and seen.head_branch != proposal.branch:
            proposals.free_number(session, number)
        step = steps.of_pull(session, number)
    if step is None:
        return False
    # Read after the step was: a pull request that has only just been merged shows its merge.
    pull = bot.forge.pull(bot.settings.repo, number)
    if pull is None or pull.merge_commit == step.commit:
        return True
    with bot.store.begin() as session:
        steps.forget_pulls(session, step.id)
        reviews.clear(session, number)
    return False
