"""Which pull requests are reviewed, and in what order.

A delivery only leaves a note, so any number of them take the same memory and collapse into one
look. Work is done in turns. In each, the pull requests that deliveries have named go first, those
that only narrow ahead of the others; then comes one piece of the backlog. So a firing waits for
one other review at most, however many are due. Missing reviews are requested last of all, and only
while nothing else has been noted.

Finding and examining are urgent, and so is the review of one that only narrows, since its status
allows the merge. A review that meets a rate limit is put off, so it holds up no other.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import structlog

from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import RateLimitedError
from bot.forge.patience import Rank, ranked, urgent, without_waiting
from bot.forge.values import Pull
from bot.forge.wanted import Scope
from bot.parallel import in_background
from bot.review.asking import ask
from bot.review.examine import examine_open
from bot.review.last_review import LastReview
from bot.review.numbers import is_judged
from bot.review.posting import post, sync_comment
from bot.review.verdict import Verdict
from bot.store import reviews, steps
from bot.store.current import InForce
from bot.timer import Timer
from bot.trust import judging

log = structlog.get_logger()

# More pull requests than this are read from the list, not one by one.
_MOST_NAMED = 100


def review_pulls(bot: Bot, numbers: Collection[int] | None = None) -> list[Verdict]:
    """Review these pull requests, or all that are open. One that fails does not stop the rest."""
    queue = ReviewQueue(bot)
    if numbers is None:
        queue.look_at_all()
    else:
        judging.advance(bot)
        queue.look_at(*numbers)
    verdicts = list(queue.run())
    if queue.put_off:
        raise BotError(f"could not review {'; '.join(each.why for each in queue.put_off.values())}")
    return verdicts


@dataclass
class _Notes:
    named: set[int] = field(default_factory=set)
    everything: bool = False
    policy_moved: bool = False
    # Where the bot has changed the forge.
    written: Scope = field(default_factory=Scope)


@dataclass
class _Due:
    # None if it has to be read.
    pull: Pull | None = None
    # Its last review may still stand.
    last: LastReview | None = None
    examined: Verdict | None = None
    # As it was last found. None if that is not known.
    only_narrows: bool | None = None


class _PutOff(NamedTuple):
    why: str
    only_narrows: bool | None
    timer: Timer


class ReviewQueue:
    """Any thread may leave a note. One thread runs it."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._lock, self._notes = threading.Lock(), _Notes()
        self._last: dict[int, LastReview] = {}
        self._due: dict[int, _Due] = {}
        self._failures: list[str] = []
        # What is left of requesting each pull request's missing reviews.
        self._asking: dict[int, Iterator[None]] = {}
        # The highest number fetched ahead. An issue is never reviewed, so would always seem new.
        self._newest = 0
        self.put_off: dict[int, _PutOff] = {}
        # The head at which each pull request was last reviewed.
        self._heads: dict[int, str] = {}

    def look_at(self, *numbers: int) -> None:
        with self._lock:
            self._notes.named.update(numbers)
            if len(self._notes.named) > _MOST_NAMED:
                self._notes.named, self._notes.everything = set(), True

    def look_at_all(self) -> None:
        with self._lock:
            self._notes.everything = True

    def policy_moved(self, written: Scope | None = None) -> None:
        """Main, a window or a suspension has changed what open pull requests might do."""
        with self._lock:
            self._notes.policy_moved = True
            self._notes.written |= written or Scope()

    @property
    def has_work(self) -> bool:
        return self._notes != _Notes() or any(each.timer.due for each in self.put_off.values())

    def run(self) -> Iterator[Verdict]:
        """Works off what has been noted. What fails is dropped, and raised at the end.

        Only named pull requests and firings join it meanwhile, so it ends and frees its lock.
        """
        self._due, self._failures = {}, []
        with self._bot.store.lock("review"):
            with urgent(), without_waiting():
                self._start()
            while True:
                with self._lock:
                    named, self._notes.named = sorted(self._notes.named), set()
                for number in named:
                    self._due[number] = _Due()
                    self._examine(number)
                for number in sorted((n for n in named if n in self._due), key=self._urgency):
                    yield from self._review(number)
                if self._due:
                    yield from self._work_off(min(self._due, key=self._urgency))
                if not self._due:
                    break
                self._keep_up()
        self._ask()
        if self._failures:
            raise BotError(f"could not review {'; '.join(self._failures)}")

    def _ask(self) -> None:
        """Requests missing reviews until a note arrives. The next run carries on from there."""
        for number, steps_left in list(self._asking.items()):
            for _ in steps_left:
                # The forge tells of each request, which is no reason to break off.
                if self._notes not in (_Notes(), _Notes({number})):
                    return
            del self._asking[number]

    def _urgency(self, number: int) -> tuple[int, int]:
        """One that has yet to be examined may turn out to narrow."""
        return {True: 0, None: 1, False: 2}[self._due[number].only_narrows], number

    def _work_off(self, number: int) -> Iterator[Verdict]:
        if self._due[number].only_narrows is None:
            self._examine(number)
        else:
            yield from self._review(number)

    def _start(self) -> None:
        bot = self._bot
        with self._lock:
            notes, self._notes = self._notes, _Notes(self._notes.named)
        # In this order: a pull request that is still open afterwards is not yet in force.
        self._in_force = judging.advance(bot) if notes.everything else bot.in_force()
        with bot.store.begin() as session:
            numbers = reviews.open_heads(session)
        self._last = {number: last for number, last in self._last.items() if number in numbers}
        self._heads = {number: head for number, head in self._heads.items() if number in numbers}
        if notes.everything:
            self._due = {number: _Due() for number in numbers}
            self._due |= {p.number: _Due(p) for p in bot.forge.open_pulls(bot.settings.repo)}
        elif notes.policy_moved and numbers:
            self._use(self._in_force)
            for number in numbers:
                last = self._last.get(number)
                written = last and notes.written and last.scope.meets(notes.written)
                self._due[number] = _Due(last.pull, last) if last and not written else _Due()
        for number, each in self.put_off.items():
            if each.timer.due:
                self._due.setdefault(number, _Due(only_narrows=each.only_narrows))

    def _keep_up(self) -> None:
        """Switches to the latest policy. The next run sees to what was reviewed under the old."""
        was, latest = self._in_force, self._bot.in_force()
        if (was.step, was.suspended, was.windows) != (
            latest.step,
            latest.suspended,
            latest.windows,
        ):
            self._use(latest)
            for number, last in self._last.items():
                if last.only_narrows:
                    self._due.setdefault(number, _Due(last.pull, last, only_narrows=True))

    def _use(self, in_force: InForce) -> None:
        # Another replica may have judged it, with a mirror of its own.
        known = self._bot.mirror.has(in_force.commit)
        self._in_force = in_force if known else judging.advance(self._bot)
        for due in self._due.values():
            due.examined = None

    def _examine(self, number: int) -> None:
        """Takes it off the queue if there is nothing to post."""
        bot, due = self._bot, self._due.pop(number)
        with self._attempt(number, due, "ordinary" if due.only_narrows is False else "urgent"):
            if due.last and due.pull:
                examined = examine_open(bot, self._in_force, due.pull)
                if due.last.stands(bot, self._in_force, examined):
                    return
                due = _Due()
            self._last.pop(number, None)
            self._asking.pop(number, None)
            if pull := self._to_review(number, due.pull or self._read(number)):
                examined = examine_open(bot, self._in_force, pull)
                self._due[number] = _Due(pull, None, examined, examined.only_narrows)

    def _read(self, number: int) -> Pull | None:
        with self._fetching_if_new(number):
            pull = self._bot.forge.pull(self._bot.settings.repo, number)
        if pull and pull.base == self._in_force.policy_repo.branch and self._is_behind(pull):
            self._use(judging.advance(self._bot))
        return pull

    @contextmanager
    def _fetching_if_new(self, number: int) -> Iterator[None]:
        """Its head will most likely be needed. If this fetch fails, it is made again then."""
        with self._bot.store.begin() as session:
            new = number > self._newest and reviews.get(session, number) is None
        if not new:
            yield
            return
        self._newest = number
        fetched = in_background(partial(self._bot.mirror.fetch_pull, number))
        try:
            yield
        finally:
            with suppress(BotError):
                fetched()

    def _is_behind(self, pull: Pull) -> bool:
        """A pull request shows whether main has moved, which saves a fetch if it has not."""
        if pull.merged_at:
            with self._bot.store.begin() as session:
                step = steps.of_pull(session, pull.number)
            return step is None or step.commit != pull.merge_commit
        commit = self._in_force.commit
        return pull.base_commit != commit or not self._bot.mirror.has(commit)

    def _to_review(self, number: int, pull: Pull | None) -> Pull | None:
        bot = self._bot
        if pull and not pull.merged_at and is_judged(bot, pull):
            # Merged since it was read.
            return None
        with bot.store.begin() as session:
            known = reviews.get(session, number)
            if not (pull and pull.open):
                # One that was deleted on the forge is opened again by its review, if it turns up.
                reviews.close(session, number)
        if pull and not pull.open:
            with ranked("ordinary"):
                sync_comment(bot, number)
            return None
        return pull if pull and (known or pull.base == self._in_force.policy_repo.branch) else None

    def _review(self, number: int) -> Iterator[Verdict]:
        if self._due[number].examined is None:
            self._examine(number)
        due, verdict = self._due.pop(number, _Due()), None
        if not (due.pull and due.examined):
            return
        rank: Rank = "urgent" if due.only_narrows else "ordinary"
        # An agent can push to its proposal again and again, and each push is reviewed.
        pushed = self._heads.get(number, due.pull.head) != due.pull.head
        with self._attempt(
            number, due, "agents" if pushed and due.examined.proposer.is_agent else rank
        ):
            # It may have been merged while it waited.
            if not is_judged(self._bot, due.pull):
                verdict = post(self._bot, self._in_force, due.pull, due.examined)
                self._heads[number] = due.pull.head
                self._last[number] = LastReview.of(self._bot, self._in_force, due.pull, verdict)
                self._asking[number] = ask(self._bot, due.pull, verdict)
        if verdict:
            yield verdict

    @contextmanager
    def _attempt(self, number: int, due: _Due, rank: Rank) -> Iterator[None]:
        self.put_off.pop(number, None)
        try:
            with ranked(rank), without_waiting():
                yield
        except RateLimitedError as error:
            log.warning(f"a review is put off: {error}", pull=number)
            timer = Timer(error.retry_after)
            timer.failed(error.retry_after)
            self.put_off[number] = _PutOff(f"#{number}: {error}", due.only_narrows, timer)
        except BotError as error:
            self._failures.append(f"#{number}: {error}")
