"""Reviews open pull requests against a policy in force that is up to date with main."""

from collections.abc import Collection

from sqlalchemy import select, update

from bot.connection import Bot
from bot.errors import BotError
from bot.review.posting import review
from bot.review.verdict import Verdict
from bot.store.reviews import Reviewed
from bot.trust import judging


def review_pulls(bot: Bot, numbers: Collection[int] | None = None) -> list[Verdict]:
    """Review these pull requests, or all that are open. One that fails does not stop the rest."""
    repo = bot.settings.repo
    with bot.store.lock("review"):
        # In this order: a pull request that is still open afterwards is not part of `now`.
        in_force = judging.advance(bot)
        if numbers is None:
            pulls = bot.forge.open_pulls(repo)
            with bot.store.begin() as session:
                closed = Reviewed.open & Reviewed.number.not_in([pull.number for pull in pulls])
                numbers = session.scalars(select(Reviewed.number).where(closed)).all()
        else:
            pulls = []
        for number in sorted(numbers):
            if pull := bot.forge.pull(repo, number):
                pulls.append(pull)
            else:
                # Deleted on the forge. Should it turn up after all, its review opens it again.
                with bot.store.begin() as session:
                    session.execute(update(Reviewed).filter_by(number=number).values(open=False))
        verdicts, failures = [], []
        for pull in pulls:
            try:
                verdicts.append(review(bot, in_force, pull))
            except BotError as error:
                failures.append(f"#{pull.number}: {error}")
    if failures:
        raise BotError(f"could not review {'; '.join(failures)}")
    return [verdict for verdict in verdicts if verdict]
