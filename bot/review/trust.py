"""Brings the policy in force up to date with main. Being on main is not approval.

Each move is judged afresh, by the rules in force before it. An approved one comes into force; any
other can only narrow.
"""

import time
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.types import Repo
from bot.reconcile.identity import is_bound
from bot.reconcile.memory import policy_repo
from bot.review import ahead, history
from bot.review.examine import main_reading, proposer_of
from bot.review.ruling import Approved, judge
from bot.review.steps import record
from bot.review.waited import brought
from bot.store.in_force import InForce
from bot.store.tables import Reviewed, Step
from policy_schema import Policy
from policy_schema.effect import narrow

# In a longer run of moves, a pushed commit that changes nothing in force gets no step of its own.
_MOST_STEPS = 20
# How often main is fetched again while the judging goes on.
_LOOK_SECONDS = 0.5


def advance(bot: Bot) -> InForce:
    with bot.store.lock("trust"):
        now = bot.in_force()
        tip = bot.mirror.fetch_branch(now.anchor.branch)
        if tip is not None and tip != now.commit:
            repo = bot.forge.repo(bot.settings.repo)
            if repo is None or not is_anchored(now, repo):
                raise BotError(
                    f"{bot.settings.repo} is not the repo that this database was set up for; "
                    "correct POLICYBOT_REPO, or run `policybot trust` to accept it"
                )
            # Another replica may have judged it, and a force-push taken it off the branch since.
            bot.mirror.fetch_by_id(now.commit, "refs/seen/judged")
            now = _Judging(bot, now, tip).finish()
        with bot.store.begin() as session:
            ahead.release(session)
        return now


def is_anchored(now: InForce, repo: Repo) -> bool:
    return is_bound(repo, now.office.policy_repo, policy_repo(now.anchor))


class _Judging:
    """Whenever it is slow or fails, what the newest tip removes goes ahead of it."""

    def __init__(self, bot: Bot, now: InForce, tip: str) -> None:
        self.bot, self.now, self.tip = bot, now, tip
        self._noted: str | None = None
        self._looked = time.monotonic()

    def finish(self) -> InForce:
        try:
            while self.now.commit != self.tip:
                self._up_to(self.tip)
        except BotError:
            self._note()
            raise
        return self.now

    def _up_to(self, tip: str) -> None:
        bot = self.bot
        if self.now.commit not in bot.mirror.commit(tip).parents:
            self._note()
        moves = history.moves(bot, self.now.anchor.branch, self.now.commit, tip, self._slow)
        for move, following in zip_longest(moves, moves[1:]):
            if following:
                self._slow()
            in_a_run = len(moves) > _MOST_STEPS and following and not following.pull
            if in_a_run and not (move.pull or move.forced or _narrows(bot, self.now, move)):
                self.now = replace(self.now, commit=move.commit)
            else:
                _take(bot, self.now, move)
                self.now = bot.in_force()

    def _slow(self) -> None:
        self._note()
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            # Whoever hears of a newer revocation is waiting for the lock.
            with suppress(BotError):
                self.tip = self.bot.mirror.fetch_branch(self.now.anchor.branch) or self.tip
            self._looked = time.monotonic()
            self._note()

    def _note(self) -> None:
        if self._noted != self.tip:
            self._noted = self.tip
            ahead.note(self.bot, self.now, self.tip)


def _narrows(bot: Bot, now: InForce, move: history.Move) -> bool:
    return _narrowed(bot, now, bot.mirror.commit(move.commit).tree) != now.policy


def _narrowed(bot: Bot, now: InForce, tree: str) -> Policy:
    return narrow(now.policy, main_reading(bot, now), bot.mirror.read(tree, now.office))


def _take(bot: Bot, now: InForce, move: history.Move) -> None:
    tree, pull = bot.mirror.commit(move.commit).tree, move.pull
    step = Step(commit=move.commit)
    ruling: Approved | str = f"it was {'force-' * move.forced}pushed, not merged"
    if pull:
        step.pull, step.merged_by = pull.number, pull.merged_by.login if pull.merged_by else None
        step.proposer = proposer_of(bot, pull).name
        ruling = judge(bot, now, pull, tree)
    if isinstance(ruling, Approved):
        policy, step.reviewers = ruling.policy, list(ruling.reviewers)
    else:
        step.unapproved = ruling
        policy = _narrowed(bot, now, tree)
    waited = None if step.unapproved else brought(bot, now, policy)
    with bot.store.begin() as session:
        record(session, now, step, policy, waited)
        if pull:
            session.merge(Reviewed(number=pull.number, open=False))
