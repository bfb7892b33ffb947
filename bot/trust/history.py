"""Splits what has happened on main since the last judged commit into single moves.

A merged pull request is one move, however many commits its merge style left. Any other commit is a
move of its own, so that a removal counts even if the next commit undoes it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from bot.forge.values import Pull
from bot.repo.bare import Commit
from bot.repo.mirror import Mirror

# The forge is asked about this many commits one by one.
_ASKED_SINGLY = 5


@dataclass(frozen=True)
class Move:
    commit: str
    # The pull request merged, with the head that the bot last reviewed.
    pull: Pull | None = None
    forced: bool = False


class Merges(Protocol):
    """Which commits pull requests were merged as."""

    def at(self, commit: str) -> Pull | None:
        """The pull request that was merged into main as this commit, unless it has been judged."""

    def arriving(self, last: str, tip: str) -> Pull | None:
        """The same for a tip that the forge may not have marked as a merge yet."""

    def is_merge(self, commit: str) -> bool: ...

    def expect(self, count: int) -> None:
        """About this many commits will be asked about."""


def moves(
    mirror: Mirror, merges: Merges, last: str, tip: str, slow: Callable[[], None] = lambda: None
) -> list[Move]:
    """Oldest first. `slow` is called before work that a single ordinary merge does not need."""
    forced = not mirror.contains(tip, last)
    # After a force-push these are the new commits; otherwise, those that follow from `last`.
    new = mirror.beyond(last, tip) if forced else mirror.descendants(last, tip)
    found: list[Move] = []
    at: str | None = tip
    while at is not None and at != last:
        if forced and at not in new:
            found.append(Move(at))
            break
        if found:
            slow()
        if len(found) == _ASKED_SINGLY and len(new) > 2 * _ASKED_SINGLY:
            merges.expect(len(new))
        commit = mirror.commit(at)
        pull = merges.at(at) or (merges.arriving(last, tip) if at == tip else None)
        found.append(Move(at, pull))
        starts = _start_of(mirror, merges, pull, commit, last) if pull else []
        at = next((c for c in (*starts, *commit.parents) if forced or c in new), None)
    found.reverse()
    if forced:
        # Rewritten commits were never the tip of main: the push that brought them is one move.
        pushed = next((index for index, move in enumerate(found) if move.pull), len(found))
        if pushed:
            found[:pushed] = [replace(found[pushed - 1], forced=True)]
    return found


def _start_of(mirror: Mirror, merges: Merges, pull: Pull, commit: Commit, last: str) -> list[str]:
    """Where main stood before a merge that left several commits on it."""
    base = pull.merge_base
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
        and not merges.is_merge(start.id)
    ):
        start = mirror.commit(start.parents[0])
    return [start.id]
