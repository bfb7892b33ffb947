"""Splits what has happened on main since the last judged commit into single moves.

A merged pull request is one move, however many commits its merge style left. Any other commit is a
move of its own, so that a removal counts even if the next commit undoes it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from bot.context import Bot
from bot.forge.values import Pull
from bot.repo.mirror import Commit, TooLargeError
from bot.review.numbers import is_judged
from bot.store import (
    reviews,
)

# The forge moves the branch first and marks the pull request merged a moment later.
_MARKING_SECONDS = 10.0
# The forge is asked about this many commits. For more, it lists its pull requests,
_ASKED_SINGLY = 5
# unless it has this many for each commit: it does nearly as much work for one in a list.
_PULLS_A_COMMIT = 5


@dataclass(frozen=True)
class Move:
    commit: str
    # The pull request merged, with the head that the bot last reviewed.
    pull: Pull | None = None
    forced: bool = False


def moves(
    bot: Bot, branch: str, last: str, tip: str, slow: Callable[[], None] = lambda: None
) -> list[Move]:
    """`slow` is called before each piece of work that a single ordinary merge does not need."""
    mirror = bot.mirror
    forced = not mirror.contains(tip, last)
    # After a force-push these are the new commits; otherwise, those that follow from `last`.
    new = mirror.beyond(last, tip) if forced else mirror.descendants(last, tip)
    found: list[Move] = []
    merges: set[str] | None = None
    at: str | None = tip
    while at is not None and at != last:
        if forced and at not in new:
            found.append(Move(at))
            break
        if found:
            slow()
        if len(found) == _ASKED_SINGLY and len(new) > 2 * _ASKED_SINGLY:
            merges = bot.forge.merge_commits(bot.settings.repo, _PULLS_A_COMMIT * len(new))
        commit = mirror.commit(at)
        pull = _merged(bot, branch, at, slow) if merges is None or at in merges else None
        if pull is None and at == tip:
            pull = _being_merged(bot, branch, last, commit, slow)
        found.append(Move(at, pull))
        starts = _start_of(bot, pull, commit, last, merges, slow) if pull else []
        at = next((c for c in (*starts, *commit.parents) if forced or c in new), None)
    found.reverse()
    if forced:
        # Rewritten commits were never the tip of main: the push that brought them is one move.
        pushed = next((index for index, move in enumerate(found) if move.pull), len(found))
        if pushed:
            found[:pushed] = [replace(found[pushed - 1], forced=True)]
    return found


def _merged(bot: Bot, branch: str, commit: str, slow: Callable[[], None]) -> Pull | None:
    pull = bot.forge.pull_merged_as(bot.settings.repo, commit)
    if pull and pull.base != branch:
        # The forge names only the first merge that ended here; a fast-forward can be a second.
        with bot.store.begin() as session:
            numbers = reviews.with_head(session, commit)
        others = filter(None, (bot.forge.pull(bot.settings.repo, number) for number in numbers))
        pull = next((p for p in others if p.base == branch and p.merge_commit == commit), None)
    if pull is None or pull.merge_commit != commit or is_judged(bot, pull):
        return None
    with bot.store.begin() as session:
        reviewed = reviews.get(session, pull.number)
    # The forge reports the branch's present tip, which may have moved on since the merge.
    pull = replace(pull, head=reviewed.head) if reviewed and reviewed.head else pull
    _has_head(bot, pull.head, pull.number, slow)
    return pull


def _has_head(bot: Bot, head: str, number: int, slow: Callable[[], None]) -> bool:
    if bot.mirror.has(head):
        return True
    slow()
    try:
        return bot.mirror.fetch_commit(head, number)
    except TooLargeError:
        return False


def _being_merged(
    bot: Bot, branch: str, last: str, tip: Commit, slow: Callable[[], None]
) -> Pull | None:
    mirror = bot.mirror
    with bot.store.begin() as session:
        rows = reviews.open_heads(session).items()
    # Another replica may have reviewed them, with a mirror of its own.
    heads = {number: head for number, head in rows if head and _has_head(bot, head, number, slow)}

    def absorbed(head: str, by: str) -> bool:
        return mirror.merge(by, head).tree == mirror.commit(by).tree

    def arrived(head: str) -> bool:
        descends = mirror.contains(tip.id, head) > mirror.contains(last, head)
        return descends or absorbed(head, tip.id) > absorbed(head, last)

    numbers = [number for number, head in heads.items() if mirror.has(last) and arrived(head)]
    deadline = time.monotonic() + _MARKING_SECONDS
    while numbers and time.monotonic() < deadline:
        slow()
        # One that is closed has been marked: as this commit, or as one that a push has followed.
        numbers = [n for n in numbers if (p := bot.forge.pull(bot.settings.repo, n)) and p.open]
        if pull := _merged(bot, branch, tip.id, slow):
            return pull
        time.sleep(0.2 if numbers else 0)
    return None


def _start_of(
    bot: Bot,
    pull: Pull,
    commit: Commit,
    last: str,
    merges: set[str] | None,
    slow: Callable[[], None],
) -> list[str]:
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

    def is_merge(earlier: str) -> bool:
        slow()
        listed = merges is None or earlier in merges
        return listed and bot.forge.pull_merged_as(bot.settings.repo, earlier) is not None

    start = mirror.commit(commit.parents[0])
    while (
        start.id != last
        and start.identity in rebased
        and len(start.parents) == 1
        and not is_merge(start.id)
    ):
        start = mirror.commit(start.parents[0])
    return [start.id]
