"""Whether the forge has followed the latest changes to an agent, as the database has it."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from bot.context import Bot
from bot.forge.wanted import Scope
from bot.office.operation import Result
from bot.store import Session, chores, database, failed_stops

_PATIENCE = 1.0


class Lag(NamedTuple):
    behind: bool
    # What the latest attempt from the desk left undone.
    reasons: list[str]


def lag_of(session: Session, agent: str, only: Scope | None = None) -> Lag:
    theirs = [
        chore
        for chore in chores.every(session)
        if agent in chore.part.all_agents and only in (None, chore.part)
    ]
    # A stop that has failed outranks an earlier attempt's success.
    failing = any(holder == agent for holder, _ in failed_stops.every(session))
    behind = any(chore.left != [] or failing for chore in theirs)
    return Lag(behind, list(dict.fromkeys(text for chore in theirs for text in chore.left or ())))


def keep(bot: Bot, report: Result, answers_for: Callable[[Session, Scope], bool]) -> None:
    """A chore stays until the worker gets to it, even if the forge followed at once."""
    left = [finding["text"] for finding in report["findings"] if finding["kind"] != "notice"]
    # Without this the page only says for a little longer that the forge has yet to follow.
    with suppress(*database.FAILURES), bot.store.impatient(_PATIENCE), bot.store.begin() as session:
        for chore in chores.every(session):
            if chore.step_id is None and not chore.is_ahead and answers_for(session, chore.part):
                chores.set_left(session, chore, left)
