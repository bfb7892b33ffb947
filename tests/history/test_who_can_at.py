import json
from contextlib import closing

import pygit2
import pytest

from bot.clock import now
from bot.errors import BotError
from bot.trust.who_can import answer
from tests.history.office import PastOffice, march


def holders(past, at, what="billing"):
    return {held.agent: held for held in answer(past.bot, what, at).holders}


@pytest.mark.parametrize(
    ("at", "agents"),
    [
        ("2025-03-01 09:00", "ada"),
        ("2025-03-04T09:59:59", "ada cleo"),
        ("2025-03-04T11:00+01:00", "ada ben cleo"),
        ("2025-03-04T12:00Z", "ada cleo"),
        ("2025-03-05", "ada"),
        ("2025/3/6", "ada cleo"),
    ],
)
def test_a_moment_counts_its_windows_and_suspensions(past, at, agents):
    assert list(holders(past, at)) == agents.split()


def test_a_window_has_its_approver_and_a_merge_counts_from_when_it_was_judged(past):
    lent = holders(past, "2025-03-04T11:00")["ben"]
    assert (lent.approved_by, lent.until) == ("lena", "2025-03-04T12:00:00+00:00")
    assert holders(past, "2025-03-07T08:00")["ada"].capability == "forge.write"
    assert holders(past, "2025-03-07T09:00")["ada"].capability == "forge.read"


def test_a_day_also_lists_a_window_that_closed_within_it(past):
    found = json.loads(past.cli("who-can", "billing", "--at", "2025-03-04", "--json").stdout)
    printed = past.cli("who-can", "billing", "--at", "2025-03-04")

    assert found["at"] == "2025-03-04T23:59:59+00:00"
    assert [held["agent"] for held in found["holders"]] == ["ada", "cleo"]
    (lent,) = found["earlier_that_day"]
    assert (lent["agent"], lent["approved_by"], lent["ended"]) == ("ben", "lena", "window ran out")
    assert printed.stderr == "At 2025-03-04 23:59:59 UTC:\n"
    at_the_end, earlier = printed.stdout.split("Earlier that day:")
    assert "2025-03-04 18:00" in at_the_end and "10:00:00 to 12:00:00" in earlier


def test_a_day_lists_an_agent_that_was_fired_on_it(past):
    found = answer(past.bot, "role:writer", "2025-03-10")
    assert found.holders == []
    assert [(p.holding.target, p.ended) for p in found.earlier] == [
        ("docs", "fired"),
        ("wiki", "fired"),
    ]


@pytest.mark.parametrize(
    ("at", "last"), [("04T07:59", None), ("04T17:59", "04T08:00"), ("06T12:00", "04T18:00")]
)
def test_last_use_is_not_later_than_the_moment(past, at, last):
    expected = last and f"2025-03-{last}:00+00:00"
    assert holders(past, f"2025-03-{at}")["cleo"].last_used == expected


def test_today_means_now(past):
    before = now()
    assert before <= answer(past.bot, "billing", before.date().isoformat()).at <= now()


@pytest.mark.parametrize(
    ("what", "at", "said"),
    [
        ("billing", "2025-03-01T08:59", "before the record, which begins at 2025-03-01 09:00:00"),
        ("billing", "0001-01-01", "before the record"),
        ("billing", "9999-12-31", "is in the future"),
        ("billing", "04/03/2025", "is ambiguous"),
        ("billing", "2025-02-30", "is not on the calendar"),
        ("biling", "2025-03-04", "as it was at 2025-03-04 23:59:59 UTC; did you mean Billing"),
    ],
)
def test_what_the_record_cannot_answer_is_refused(past, what, at, said):
    with pytest.raises(BotError, match=said):
        answer(past.bot, what, at)


def test_a_revision_that_looks_like_a_date_stays_a_revision(tmp_path, monkeypatch):
    office = PastOffice(tmp_path)
    with closing(office.bot):
        assert office.bot.mirror.resolve("main") is None
        monkeypatch.setattr(office.bot.mirror, "fetch_branch", lambda branch: None)
        git, who = pygit2.Repository(tmp_path / "data/mirror.git"), pygit2.Signature("a", "a@b.c")
        tagged = git.create_commit(None, who, who, "One", git.TreeBuilder().write(), [])
        git.references.create("refs/tags/2025-03-03", tagged)
        with office.playing():
            office.at(march(1)).file("ada", "mail.read").step(commit=str(tagged))
            office.at(march(2)).file("ben", "mail.read").merge(commit="20250303" + "a" * 32)
            office.at(march(2, 12)).use("ada", "mail.read")
            office.at(march(3)).file("cleo", "mail.read").merge()

        assert list(holders(office, "2025-03-03", "mail.read")) == ["ada"]
        by_prefix = holders(office, "20250303", "mail.read")
        assert (list(by_prefix), by_prefix["ada"].last_used) == (["ada", "ben"], None)
        assert list(holders(office, "20250304", "mail.read")) == ["ada", "ben", "cleo"]
        assert holders(office, None, "mail.read")["ada"].last_used == "2025-03-02T12:00:00+00:00"
