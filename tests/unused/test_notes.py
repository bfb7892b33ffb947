from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event

from bot.demo.server import wait_for
from bot.store import Store, use_notes, uses
from bot.store.use_notes import UseNotes
from policy_schema import Power

MAIL = Power("mail.read")
START = datetime(2026, 3, 31, 23, 59, 50, tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/bot.db")) as opened:
        yield opened


@pytest.fixture
def clock(monkeypatch):
    times = [START]
    monkeypatch.setattr(use_notes, "now", lambda: times[-1])
    return lambda seconds: times.append(START + timedelta(seconds=seconds))


def last(store):
    with store.begin() as session:
        return uses.of_agent(session, "ada").get(MAIL)


def test_a_first_use_is_written_at_once_and_a_thousand_more_in_one_transaction(
    store, clock, monkeypatch
):
    monkeypatch.setattr(use_notes, "_GATHER_SECONDS", 3600)
    notes, commits = UseNotes(store), []
    notes.note("ada", MAIL)
    assert last(store) == START
    event.listen(store.engine, "commit", commits.append)
    for number in range(1, 1001):
        clock(number / 50)
        notes.note("ada", MAIL)
    notes.close()
    assert len(commits) == 1
    with store.begin() as session:
        days = list(uses.between(session, START, START + timedelta(days=1)))
    seconds = [[(at - START).total_seconds() for at in (d.first, d.last)] for d in days]
    assert [day.day for day in days] == ["2026-03-31", "2026-04-01"]
    assert seconds == [[0, 9.98], [10, 20]]


def test_a_repeat_is_written_though_no_call_follows_it(store, clock, monkeypatch):
    monkeypatch.setattr(use_notes, "_GATHER_SECONDS", 0.05)
    with closing(UseNotes(store)) as notes:
        notes.note("ada", MAIL)
        clock(5)
        notes.note("ada", MAIL)
        wait_for(lambda: last(store) == START + timedelta(seconds=5), "the repeat")


def test_a_locked_database_fails_no_call_and_loses_no_use(store, clock, monkeypatch):
    monkeypatch.setattr(use_notes, "_GATHER_SECONDS", 0.05)
    with closing(UseNotes(store)) as notes:
        with store.begin(exclusive=True):
            notes.note("ada", MAIL)
            assert last(store) is None
        wait_for(lambda: last(store) == START, "the retry")


def test_a_replica_that_writes_late_does_not_turn_the_time_back(store, clock):
    for seconds in (5, 2):
        clock(seconds)
        with closing(UseNotes(store)) as notes:
            notes.note("ada", MAIL)
    assert last(store) == START + timedelta(seconds=5)
