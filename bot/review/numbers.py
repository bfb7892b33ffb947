"""A restored forge hands out again the numbers of the pull requests that it has lost."""

from sqlalchemy import select, update

from bot.connection import Bot
from bot.store.tables import Reviewed, Step


def is_judged(bot: Bot, number: int) -> bool:
    """Whether a step stands for this pull request. One that stood for a lost one gives it up."""
    with bot.store.begin() as session:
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
