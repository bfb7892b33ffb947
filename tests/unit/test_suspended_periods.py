from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from bot.store import Store, suspended_periods
from bot.store.ledger import Event
from bot.store.suspensions import Suspension
from tests.release import stored


def day(number):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=number)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    locked = "cleo stays suspended until `policybot resume`: its account is locked"
    events = [
        (1, "ada", "agent.suspended", "with all"),
        (2, "ada", "agent.suspended", "then by name"),
        (3, "ada", "agent.resumed", ""),
        (4, "ben", "trust.bound", "agent-ben is the account of ben"),
        (4, "cleo", "trust.bound", locked),
        (5, "cleo", "agent.resumed", ""),
        (6, "ada", "agent.suspended", ""),
    ]
    with closing(Store(f"sqlite:///{tmp_path_factory.mktemp('periods')}/db")) as opened:
        with opened.begin() as session:
            for number, agent, kind, text in events:
                event = Event(kind=kind, agent=agent, actor="olga", text=text, data={})
                event.at = day(number)
                session.add(event)
            session.add(Suspension(agent="ada", at=day(7), by="olga", reason="again"))
            session.add(Suspension(agent="dan", at=day(8), by="olga", reason="no event"))
        yield opened


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (0, 9, {"ada": [(1, 3), (6, None)], "cleo": [(4, 5)], "dan": [(8, None)]}),
        (0, 0.5, {}),
        (2.5, 2.5, {"ada": [(1, 3)]}),
        (3, 4, {"cleo": [(4, 5)]}),
        (7, 7, {"ada": [(6, None)]}),
    ],
)
def test_each_period_that_touches_the_span_is_given_whole(store, start, end, expected):
    with store.begin() as session:
        found = suspended_periods.between(session, day(start), day(end))
    assert found == {
        agent: [(day(began), ended and day(ended)) for began, ended in periods]
        for agent, periods in expected.items()
    }


def test_the_first_releases_suspensions_are_found(tmp_path):
    with closing(Store(stored.restore("sqlite", tmp_path))) as store, store.begin() as session:
        found = suspended_periods.between(session, day(0), day(999))
    assert {
        agent: [tuple(moment and f"{moment:%X}" for moment in period) for period in periods]
        for agent, periods in found.items()
    } == {"cleo": [("10:56:35", "10:56:35"), ("10:57:22", None)]}
