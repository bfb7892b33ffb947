"""Asks the forge which commits of main are merged pull requests."""

import time
from collections.abc import Callable
from dataclasses import replace

from bot.context import Bot
from bot.forge.values import Pull, Repo
from bot.repo.mirror import TooLargeError
from bot.review.numbers import is_judged
from bot.store import reviews

# The forge moves the branch first and marks the pull request merged a moment later.
_MARKING_SECONDS = 10.0
# Its pull requests are listed unless it has this many for each commit: it does nearly as much work
# for one in a list as for a question about a commit.
_PULLS_A_COMMIT = 5


class ForgeMerges:
    """`slow` is called before work that a single ordinary merge does not need.

    `confirm` is shown a pull request's repo before anything is stored about it, and may raise.
    """

    def __init__(
        self,
        bot: Bot,
        branch: str,
        slow: Callable[[], None],
        confirm: Callable[[Repo | None], None],
    ) -> None:
        self._confirm = confirm
        self._bot, self._repo, self._branch, self._slow = bot, bot.settings.repo, branch, slow
        self._listed: set[str] | None = None

    def expect(self, count: int) -> None:
        self._listed = self._bot.forge.merge_commits(self._repo, _PULLS_A_COMMIT * count)

    def is_merge(self, commit: str) -> bool:
        self._slow()
        return self._merged_as(commit) is not None

    def at(self, commit: str) -> Pull | None:
        bot, pull = self._bot, self._merged_as(commit)
        if pull and pull.base != self._branch:
            # The forge names only the first merge that ended here; a fast-forward can be a second.
            with bot.store.begin() as session:
                numbers = reviews.with_head(session, commit)
            others = filter(None, (bot.forge.pull(self._repo, number) for number in numbers))
            ours = (p for p in others if p.base == self._branch and p.merge_commit == commit)
            pull = next(ours, None)
        if pull is None or pull.merge_commit != commit or is_judged(bot, pull):
            return None
        with bot.store.begin() as session:
            reviewed = reviews.get(session, pull.number)
        # The forge reports the branch's present tip, which may have moved on since the merge.
        pull = replace(pull, head=reviewed.head) if reviewed and reviewed.head else pull
        self._has_head(pull.head, pull.number)
        return pull

    def arriving(self, last: str, tip: str) -> Pull | None:
        forge, mirror = self._bot.forge, self._bot.mirror
        with self._bot.store.begin() as session:
            known = reviews.open_heads(session)
        # Another replica may have reviewed them, with a mirror of its own.
        heads = {n: head for n, head in known.items() if head and self._has_head(head, n)}

        def absorbed(head: str, by: str) -> bool:
            return mirror.merge(by, head).tree == mirror.commit(by).tree

        def arrived(head: str) -> bool:
            descends = mirror.contains(tip, head) > mirror.contains(last, head)
            return descends or absorbed(head, tip) > absorbed(head, last)

        numbers = [number for number, head in heads.items() if mirror.has(last) and arrived(head)]
        deadline = time.monotonic() + _MARKING_SECONDS
        while numbers and time.monotonic() < deadline:
            self._slow()
            # One that is closed has been marked: as this commit, or as one that a push followed.
            numbers = [n for n in numbers if (p := forge.pull(self._repo, n)) and p.open]
            if pull := self.at(tip):
                return pull
            time.sleep(0.2 if numbers else 0)
        return None

    def _merged_as(self, commit: str) -> Pull | None:
        possible = self._listed is None or commit in self._listed
        if pull := self._bot.forge.pull_merged_as(self._repo, commit) if possible else None:
            self._confirm(pull.repo)
        return pull

    def _has_head(self, head: str, number: int) -> bool:
        if self._bot.mirror.has(head):
            return True
        self._slow()
        try:
            return self._bot.mirror.fetch_commit(head, number)
        except TooLargeError:
            return False
