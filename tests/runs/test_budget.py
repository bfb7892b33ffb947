"""What is left of a daily limit of $10, with an override of $50 that opened at noon."""

from datetime import timedelta

import pytest

from bot.clock import now
from bot.office import budget
from bot.store import Store
from bot.store.requests import ApprovalRequest
from bot.store.runs import RunRecord, start_of_day
from bot.store.tokens import Token
from policy_schema import Budget


@pytest.mark.parametrize(
    ("costs", "left"),
    [
        ({}, 60),
        ({(-2, 13): 10, (-1, 13): 9}, 60),
        ({(-2, 13): 30}, 40),
        ({(-2, 13): 30, (-1, 13): 30, (0, 0): 4}, 16),
        # What went over before the override opened is not taken from it.
        ({(-2, 9): 100, (-2, 13): 5}, 55),
        # A spent override takes nothing from the next day's limit.
        ({(-2, 13): 70}, 10),
    ],
)
def test_an_override_is_spent_once_over_the_days_that_it_spans(tmp_path, costs, left):
    store, today = Store(f"sqlite:///{tmp_path}/db"), start_of_day(now())
    override = ApprovalRequest(
        agent="ada",
        kind="budget.override",
        reason="A long job",
        entry={},
        powers=[["budget.override", "50"]],
        open=True,
        decided_at=today + timedelta(days=-2, hours=12),
        ends_at=today + timedelta(days=2),
    )
    with store.begin() as session:
        session.add_all([override, Token(id=1, hash="", created_by="alice")])
        session.flush()
        for (days, hours), cost in costs.items():
            ended = today + timedelta(days=days, hours=hours)
            session.add(
                RunRecord(
                    agent="ada", by="alice", token_id=1, user_id=1, ended_at=ended, cost_usd=cost
                )
            )
        assert budget.left(session, "ada", Budget(daily_usd=10)) == left
    store.close()
