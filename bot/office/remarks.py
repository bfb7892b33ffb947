"""What approvers and owners said on a proposal, read afresh: the proposer cannot see the page.

Anyone else who can comment there is left out, or they could give orders to an agent that proposes.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

from bot.clock import stamp
from bot.context import Bot
from bot.forge.errors import ForgeError
from bot.office.operation import Result
from bot.review import approvals, people
from policy_schema import Office
from policy_schema.diff.owners import all_owners

T = TypeVar("T")

MOST_COMMENTS, LONGEST_COMMENT = 20, 2000


def changes_requested(bot: Bot, office: Office, number: int) -> list[Result]:
    def read() -> list[Result]:
        given = people.by_any_of(bot, _heard(office), bot.forge.reviews(bot.settings.repo, number))
        return [
            {
                "by": login,
                "at": stamp(review.at),
                **bot.forge.review_words(bot.settings.repo, number, review.id),
            }
            for login, review in approvals.objections(given).items()
        ]

    return _unless_deleted(read)


def comments(bot: Bot, office: Office, number: int) -> Result:
    """The latest comments and reviews, oldest first."""
    login_of = cache(partial(people.listed_as, bot, _heard(office)))
    found = [
        {
            "by": login,
            "at": stamp(remark.at),
            "kind": remark.kind,
            "text": remark.text[:LONGEST_COMMENT] + " [cut]" * (len(remark.text) > LONGEST_COMMENT),
            "file": remark.file and remark.file[:200],
            "line": remark.line,
        }
        for remark in _unless_deleted(partial(bot.forge.remarks, bot.settings.repo, number))
        if (login := login_of(remark.author))
    ]
    return {"comments": found[-MOST_COMMENTS:], "earlier_comments": len(found[:-MOST_COMMENTS])}


def _heard(office: Office) -> tuple[str, ...]:
    return (*office.approvers, *all_owners(office))


def _unless_deleted(read: Callable[[], list[T]]) -> list[T]:
    try:
        return read()
    except ForgeError as error:
        if error.status == 404:
            return []
        raise
