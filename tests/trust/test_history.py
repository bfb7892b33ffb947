"""How commits on main are split into moves, on a git history made by hand."""

from itertools import count

import pygit2
import pytest

from bot.forge.values import Pull, User
from bot.repo.mirror import Mirror
from bot.trust.history import Move, moves


class History:
    """Commits, and the pull requests that were merged as some of them."""

    def __init__(self, path):
        self.git = pygit2.init_repository(path, bare=True)
        self.mirror = Mirror(path, "http://127.0.0.1:1", "o/policy", "unused", 1)
        self.merged, self.unmarked, self.expected, self.clock = {}, {}, [], count(1)
        self.root = self.commit()

    def commit(self, *parents, copy_of=None):
        """A copy has the author and message of its original, as after a rebase."""
        committer = pygit2.Signature("a", "a@example.invalid", next(self.clock))
        author, message = committer, f"Change {committer.time}"
        if copy_of:
            author, message = self.git[copy_of].author, self.git[copy_of].message
        tree = self.git.TreeBuilder().write()
        return str(self.git.create_commit(None, author, committer, message, tree, list(parents)))

    def chain(self, start, length):
        made = [start]
        for _ in range(length):
            made.append(self.commit(made[-1]))
        return made[1:]

    def merge(self, commit, head, base):
        number = len(self.merged) + 1
        self.merged[commit] = Pull(
            number, "", User(1, "bob"), "main", head, "topic", None, False, "", base, commit
        )
        return Move(commit, self.merged[commit])

    def since(self, last, tip, **options):
        return moves(self.mirror, self, last, tip, **options)

    def at(self, commit):
        return self.merged.get(commit)

    def arriving(self, last, tip):
        return self.unmarked.get(tip)

    def is_merge(self, commit):
        return commit in self.merged

    def expect(self, number):
        self.expected.append(number)


@pytest.fixture
def main(tmp_path):
    return History(tmp_path / "mirror.git")


def test_each_pushed_commit_is_a_move_of_its_own_oldest_first(main):
    pushed = main.chain(main.root, 3)
    assert main.since(main.root, pushed[-1]) == [Move(commit) for commit in pushed]
    assert main.since(pushed[-1], pushed[-1]) == []


@pytest.mark.parametrize("style", ["merge", "squash", "rebase", "rebase-merge", "fast-forward"])
def test_a_merge_is_one_move_in_every_style_and_a_push_before_it_is_another(main, style):
    pushed = main.commit(main.root)
    base = pushed if style == "fast-forward" else main.root
    first, head = main.chain(base, 2)
    rebased = main.commit(main.commit(pushed, copy_of=first), copy_of=head)
    tip = {
        "merge": main.commit(pushed, head),
        "squash": main.commit(pushed),
        "rebase": rebased,
        "rebase-merge": main.commit(pushed, rebased),
        "fast-forward": head,
    }[style]
    merge = main.merge(tip, head, base)
    assert main.since(main.root, tip) == [Move(pushed), merge]


def test_a_rebase_does_not_swallow_an_earlier_merge_of_the_same_commit(main):
    first, head = main.chain(main.root, 2)
    earlier = main.merge(main.commit(main.root, copy_of=first), first, main.root)
    later = main.merge(main.commit(earlier.commit, copy_of=head), head, main.root)
    assert main.since(main.root, later.commit) == [earlier, later]


def test_a_pushed_merge_is_followed_along_the_parent_that_holds_the_last_judged_commit(main):
    last, other = main.commit(main.root), main.commit(main.root)
    tip = main.commit(other, last)
    assert main.since(last, tip) == [Move(tip)]


def test_a_force_push_is_one_move_however_many_commits_it_rewrote(main):
    last, rewritten = main.commit(main.root), main.chain(main.root, 3)
    assert main.since(last, rewritten[-1]) == [Move(rewritten[-1], forced=True)]


def test_a_force_push_back_to_an_old_commit_is_a_move(main):
    old, last = main.chain(main.root, 2)
    assert main.since(last, old) == [Move(old, forced=True)]


def test_a_merge_on_top_of_a_force_push_is_judged_after_it(main):
    last, (_, rewritten) = main.commit(main.root), main.chain(main.root, 2)
    head = main.commit(rewritten)
    merge = main.merge(main.commit(rewritten, head), head, rewritten)
    assert main.since(last, merge.commit) == [Move(rewritten, forced=True), merge]


def test_only_the_tip_can_be_a_merge_that_the_forge_has_yet_to_mark(main):
    below, tip = main.chain(main.root, 2)
    for commit in (below, tip):
        main.merge(commit, main.commit(main.root), main.root)
    main.unmarked, main.merged = main.merged, {}
    assert main.since(main.root, tip) == [Move(below), Move(tip, main.unmarked[tip])]


@pytest.mark.parametrize(("length", "expected"), [(9, []), (10, [11])])
def test_a_long_run_of_commits_is_announced_once(main, length, expected):
    main.since(main.root, main.chain(main.root, length)[-1])
    assert main.expected == expected


def test_one_ordinary_merge_is_not_slow_work_and_a_second_commit_is(main):
    head, calls = main.commit(main.root), []
    merge = main.merge(main.commit(main.root, head), head, main.root)
    main.since(main.root, merge.commit, slow=lambda: calls.append("one"))
    main.since(main.root, main.commit(merge.commit), slow=lambda: calls.append("two"))
    assert calls == ["two"]
