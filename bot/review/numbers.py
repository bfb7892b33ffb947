"""A restored forge hands out again the numbers of the pull requests that it has lost."""

from sqlalchemy import select, update

from bot.connection import Bot
from bot.forge.values import Pull
from bot.store.proposals import Proposal
from bot.store.reviews import Reviewed
from bot.store.steps import Step


def is_judged(bot: Bot, seen: Pull) -> bool:
    """Whether a step stands for this pull request. What stood for a lost one gives it up."""
    number = seen.number
    with bot.store.begin() as session:
        proposal = session.scalar(select(Proposal).filter_by(number=number))
        if proposal and seen.author.id != bot.forge.me.id and seen.head_branch != proposal.branch:
            proposal.number = None
        step = session.scalar(select(Step).filter_by(pull=number))
    if step is None:
        return False
    # Read after the step was: a pull request that has only just been merged shows its merge.
    pull = bot.forge.pull(bot.settings.repo, number)
    if pull is None or pull.merge_commit == step.commit:
        return True
    with bot.store.begin() as session:
        session.execute(update(Step).filter_by(id=step.id).values(pull=None, settled=True))
        blank = {"head": "", "body": "", "receipt": "", "comment_id": None}
        session.execute(update(Reviewed).filter_by(number=number).values(blank))
    return False
