from datetime import UTC, datetime

import pytest

from bot.forge.values import STATUS, Pull, Review, Status, User
from bot.review import approvals
from bot.review.verdict import Approvals

BOT = 9
EVERYONE = {"alice", "bob", "dana"}
PULL = Pull(7, "Hire", User(2, "Bob"), "main", "head", "topic", None, True, "")


def at(second):
    return datetime.fromtimestamp(second, UTC)


def review(second, login="alice", approves=True, dismissed=False, commit="head"):
    return Review(second, User(1, login), approves, dismissed, commit, at(second))


def status(second, digest="aa", number=7, creator=BOT, context=STATUS, text="Valid."):
    description = approvals.stamped(text, number, digest)
    return Status(second, creator, context, "pending", description, at(second))


def count(*reviews, shown=((10, "aa"),), wanted=1, staying=EVERYONE, retargeted=None, widens=False):
    statuses = [status(*each) for each in shown]
    moved = retargeted and at(retargeted)
    return approvals.count(
        PULL, wanted, EVERYONE, staying, reviews, statuses, frozenset({"aa"}), moved, widens=widens
    )


def test_an_approval_counts_once_in_any_case_and_the_others_are_awaited():
    counted = count(review(11), review(12, "Alice"), wanted=2)
    assert counted == Approvals(needed=2, given=("alice",), awaited=("dana",))
    assert counted.missing == 1


@pytest.mark.parametrize(
    "reviews",
    [
        pytest.param([review(11, "bob")], id="the author's"),
        pytest.param([review(11, "carol")], id="no approver's"),
        pytest.param([review(12, approves=False), review(11)], id="withdrawn"),
        pytest.param([review(11, dismissed=True)], id="dismissed"),
        pytest.param([review(11, commit="earlier")], id="of another commit"),
        pytest.param([review(9)], id="before anything was shown"),
    ],
)
def test_a_review_that_does_not_count(reviews):
    assert count(*reviews).given == ()


@pytest.mark.parametrize(
    ("second", "counts"), [(10, True), (15, True), (25, False), (35, False), (40, True), (45, True)]
)
def test_an_approval_is_of_the_effect_that_was_on_show(second, counts):
    counted = count(review(second), shown=[(10, "aa"), (20, "bb"), (30, ""), (40, "aa")])
    assert (counted.given, counted.outdated) == ((("alice",), ()) if counts else ((), ("alice",)))


@pytest.mark.parametrize(("second", "missing"), [(19, 1), (20, 1), (21, 0)])
def test_only_an_approval_after_a_retargeting_counts(second, missing):
    assert count(review(second), retargeted=20).missing == missing


@pytest.mark.parametrize(
    ("staying", "needed"), [(EVERYONE, 2), ({"bob", "dana", "new"}, 1), ({"bob", "new"}, 0)]
)
def test_no_more_reviews_are_needed_than_those_who_stay_could_give(staying, needed):
    assert count(wanted=5, staying=staying).needed == needed


def test_only_the_bots_own_status_for_this_pull_request_is_believed():
    own = status(1, text="Invalid: x (#8, effect bb)")
    others = [status(2, creator=3), status(3, number=8), status(4, context="ci")]
    assert approvals.own_statuses([own, *others], BOT, 7) == [own]
    assert approvals.digest_in(own) == "aa"


def test_a_widening_needs_the_review_of_an_approver_whom_it_removes():
    counted = count(wanted=1, staying={"bob"}, widens=True)
    assert (counted.missing, counted.awaited) == (1, ("alice", "dana"))
    assert count(review(11), staying={"bob"}, widens=True).missing == 0


@pytest.mark.parametrize(
    ("reviews", "held"),
    [
        pytest.param([review(11, approves=False), review(12, "dana")], True, id="beside a yes"),
        pytest.param([review(5, approves=False, commit="earlier")], True, id="before a push"),
        pytest.param([review(11, approves=False), review(12)], False, id="approved since"),
        pytest.param([review(11, approves=False, dismissed=True)], False, id="dismissed"),
        pytest.param([review(11, "carol", approves=False)], False, id="no approver's"),
    ],
)
def test_a_request_for_changes_holds_a_widening_and_never_a_narrowing(reviews, held):
    assert count(*reviews, wanted=0, widens=True).held == held
    assert not count(*reviews, wanted=0).held
