"""Splits what has happened on main since the last judged commit into single moves.

A merged pull request is one move, however many commits its merge style left. Any other commit is a
move of its own, so that a removal counts even if the next commit undoes it.
"""

import time
from dataclasses import dataclass, replace

from sqlalchemy import select

from bot.connection import Bot
from bot.forge.types import Pull
from bot.repo.mirror import Commit
from bot.store.tables import Reviewed, Step

# The forge moves the branch first and marks the pull request merged a moment later.
_MARKING_SECONDS = 10.0


@dataclass(frozen=True)
class Move:
    commit: str
    # The pull request merged, with the head that the bot last reviewed.
    pull: Pull | None = None
    forced: bool = False


def moves(bot: Bot, branch: str, last: str, tip: str) -> list[Move]:
    mirror = bot.mirror
    forced = not mirror.contains(tip, last)
    found: list[Move] = []
    at: str | None = tip
    while at is not None and at != last:
        if forced and mirror.contains(last, at):
            found.append(Move(at))
            break
        commit = mirror.commit(at)
        pull = _merged(bot, branch, at) or (
            _being_merged(bot, branch, last, commit) if at == tip else None
        )
        found.append(Move(at, pull))
        before = [*_start_of(bot, pull, commit, last), *commit.parents] if pull else commit.parents
        at = next((c for c in before if forced or mirror.contains(c, last)), None)
    found.reverse()
    if forced:
        # Rewritten commits were never the tip of main: the push that brought them is one move.
        pushed = next((index for index, move in enumerate(found) if move.pull), len(found))
        if pushed:
            found[:pushed] = [replace(found[pushed - 1], forced=True)]
    return found


def _merged(bot: Bot, branch: str, commit: str) -> Pull | None:
    pull = bot.forge.pull_merged_as(bot.settings.repo, commit)
    if pull and pull.base != branch:
        # The forge names only the first merge that ended here; a fast-forward can be a second.
        with bot.store.begin() as session:
            numbers = session.scalars(select(Reviewed.number).filter_by(head=commit)).all()
        others = filter(None, (bot.forge.pull(bot.settings.repo, number) for number in numbers))
        pull = next((p for p in others if p.base == branch and p.merge_commit == commit), None)
    if pull is None or pull.merge_commit != commit:
        return None
    with bot.store.begin() as session:
        if session.scalar(select(Step.id).where(Step.pull == pull.number)):
            return None
        reviewed = session.get(Reviewed, pull.number)
    # The forge reports the branch's present tip, which may have moved on since the merge.
    pull = replace(pull, head=reviewed.head) if reviewed and reviewed.head else pull
    bot.mirror.fetch_commit(pull.head, pull.number)
    return pull


def _being_merged(bot: Bot, branch: str, last: str, tip: Commit) -> Pull | None:
    mirror = bot.mirror
    with bot.store.begin() as session:
        rows = session.execute(select(Reviewed.number, Reviewed.head).where(Reviewed.open)).all()
    # Another replica may have reviewed them, with a mirror of its own.
    heads = [head for number, head in rows if head and mirror.fetch_commit(head, number)]

    def absorbed(head: str, by: str) -> bool:
        return mirror.merge(by, head).tree == mirror.commit(by).tree

    if not mirror.has(last) or not any(
        mirror.contains(tip.id, head) > mirror.contains(last, head)
        or absorbed(head, tip.id) > absorbed(head, last)
        for head in heads
    ):
        return None
    deadline = time.monotonic() + _MARKING_SECONDS
    while (pull := _merged(bot, branch, tip.id)) is None and time.monotonic() < deadline:
        time.sleep(0.2)
    return pull


def _start_of(bot: Bot, pull: Pull, commit: Commit, last: str) -> list[str]:
    """Where main stood before a merge that left several commits on it."""
    mirror, base = bot.mirror, pull.merge_base
    if not (
        base and base != commit.id and mirror.contains(commit.id, base) and mirror.has(pull.head)
    ):
        return []
    if commit.id == pull.head:
        return [base]
    if len(commit.parents) != 1:
        return []
    rebased = {own.identity for own in mirror.commits(pull.head, without=base)}
    start = mirror.commit(commit.parents[0])
    while (
        start.id != last
        and start.identity in rebased
        and len(start.parents) == 1
        and bot.forge.pull_merged_as(bot.settings.repo, start.id) is None
    ):
        start = mirror.commit(start.parents[0])
    return [start.id]
