"""Brings the policy in force up to date with main. Being on main is not approval.

Each move is judged afresh, by the rules in force before it. An approved one comes into force; any
other can only narrow.
"""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import zip_longest

from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.patience import urgent, without_waiting
from bot.forge.records import is_bound
from bot.forge.values import Repo
from bot.review.main import main_reading
from bot.review.people import proposer_of
from bot.review.waited import brought
from bot.store import (
    chores,
    reviews,
)
from bot.store.current import InForce
from bot.store.database import DatabaseError
from bot.store.steps import Step
from bot.trust import ahead, history
from bot.trust.merges import ForgeMerges
from bot.trust.recording import record
from bot.trust.ruling import Approved, judge
from policy_schema import Policy
from policy_schema.diff.effect import narrow

# In a longer run of moves, a pushed commit that changes nothing in force gets no step of its own.
_MOST_STEPS = 20
# How often main is fetched again while the judging goes on.
_LOOK_SECONDS = 0.5
# A request that hangs is given up only after minutes. What the tip removes waits this long.
_HANGING_SECONDS = 5.0


def advance(bot: Bot, heard_of: Collection[str] = ()) -> InForce:
    """`heard_of` are the commits that deliveries say main has moved to, if that is all the news."""
    with bot.store.lock("trust"), urgent(), without_waiting():
        in_force = bot.in_force()
        # A merge is told of twice. That says nothing of a newer tip, so its removals stay ahead.
        if set(heard_of) == {in_force.commit}:
            return in_force
        tip = bot.mirror.fetch_branch(in_force.policy_repo.branch)
        if tip is not None and tip != in_force.commit:
            in_force = _Judging(bot, in_force, tip).finish()
        with bot.store.begin() as session:
            chores.release_ahead(session)
        return in_force


def is_policy_repo(in_force: InForce, repo: Repo) -> bool:
    return is_bound(repo, in_force.office.policy_repo, in_force.policy_repo.bound)


class _Judging:
    """Judges main's moves up to `tip`.

    Whenever that is slow or fails, the removals at the newest tip are applied first: see `ahead`.
    """

    def __init__(self, bot: Bot, in_force: InForce, tip: str) -> None:
        self.bot, self.in_force, self.tip = bot, in_force, tip
        self._noted: str | None = None
        self._is_policy_repo: bool | None = None
        self._looked = time.monotonic()
        self._noting = threading.Lock()

    def finish(self) -> InForce:
        try:
            # Another replica may have judged it, and a force-push taken it off the branch since.
            self.bot.mirror.fetch_by_id(self.in_force.commit, "refs/seen/judged")
            with self._noting_if_it_hangs():
                while self.in_force.commit != self.tip:
                    self._up_to(self.tip)
        except BotError as error:
            if not (_is_away(error) and self._note_by_git()):
                self._note()
            raise
        return self.in_force

    @contextmanager
    def _noting_if_it_hangs(self) -> Iterator[None]:
        def note() -> None:
            # The judging itself meets the same failure, and reports it.
            with suppress(BotError, DatabaseError):
                self._note_by_git()

        timer = threading.Timer(_HANGING_SECONDS, note)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()

    def _up_to(self, tip: str) -> None:
        bot = self.bot
        if self.in_force.commit not in bot.mirror.commit(tip).parents:
            self._note()
        merges = ForgeMerges(bot, self.in_force.policy_repo.branch, self._slow, self._confirm_repo)
        moves = history.moves(bot.mirror, merges, self.in_force.commit, tip, self._slow)
        self._confirm_repo()
        for move, following in zip_longest(moves, moves[1:]):
            if following:
                self._slow()
            in_a_run = len(moves) > _MOST_STEPS and following and not following.pull
            if in_a_run and not (move.pull or move.forced or _narrows(bot, self.in_force, move)):
                self.in_force = replace(self.in_force, commit=move.commit)
            else:
                _take(bot, self.in_force, move)
                self.in_force = bot.in_force()

    def _confirm_repo(self, seen: Repo | None = None) -> None:
        """Raises unless this is the repo that the database was set up for.

        `seen` is the repo as a pull request named it, which saves a request.
        """
        name = self.bot.settings.repo
        if self._is_policy_repo is None:
            repo = seen or self.bot.forge.repo(name)
            self._is_policy_repo = repo is not None and is_policy_repo(self.in_force, repo)
        if not self._is_policy_repo:
            raise BotError(
                f"{name} is not the repo that this database was set up for; "
                "correct POLICYBOT_REPO, or run `policybot trust` to accept it"
            )

    def _slow(self) -> None:
        self._note()
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            # Whoever hears of a newer revocation is waiting for the lock.
            with suppress(BotError):
                self.tip = (
                    self.bot.mirror.fetch_branch(self.in_force.policy_repo.branch) or self.tip
                )
            self._looked = time.monotonic()
            self._note()

    def _note(self) -> None:
        try:
            self._confirm_repo()
        except ForgeError as error:
            if error.transient:
                self._note_by_git()
            raise
        self._note_tip(self.tip)

    def _note_by_git(self) -> bool:
        """Notes the tip's removals without the API, if the tip descends from the judged commit."""
        tip = self.tip
        if self._is_policy_repo is False or not self.bot.mirror.contains(tip, self.in_force.commit):
            return False
        self._note_tip(tip)
        return True

    def _note_tip(self, tip: str) -> None:
        with self._noting:
            if self._noted != tip:
                ahead.note(self.bot, self.in_force, tip)
                self._noted = tip


def _is_away(error: BotError) -> bool:
    return isinstance(error, ForgeError) and error.transient


def _narrows(bot: Bot, in_force: InForce, move: history.Move) -> bool:
    return _narrowed(bot, in_force, bot.mirror.commit(move.commit).tree) != in_force.policy


def _narrowed(bot: Bot, in_force: InForce, tree: str) -> Policy:
    return narrow(
        in_force.policy, main_reading(bot, in_force), bot.mirror.read(tree, in_force.office)
    )


def _take(bot: Bot, in_force: InForce, move: history.Move) -> None:
    tree, pull = bot.mirror.commit(move.commit).tree, move.pull
    step = Step(commit=move.commit)
    ruling: Approved | str = f"it was {'force-' * move.forced}pushed, not merged"
    if pull:
        step.pull, step.merged_by = pull.number, pull.merged_by.login if pull.merged_by else None
        step.proposer, step.merged_at = proposer_of(bot, pull).name, pull.merged_at
        ruling = judge(bot, in_force, pull, tree)
    if isinstance(ruling, Approved):
        policy, step.reviewers = ruling.policy, list(ruling.reviewers)
    else:
        step.unapproved = ruling
        policy = _narrowed(bot, in_force, tree)
    waited = None if step.unapproved else brought(bot, in_force, policy)
    with bot.store.begin() as session:
        record(session, in_force, step, policy, waited)
        if pull:
            reviews.save(session, pull.number, open=False)
