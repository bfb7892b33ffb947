"""What an agent may still spend today. The day is UTC's."""

from sqlalchemy.orm import Session

from bot.service import run_records
from bot.store import tables
from bot.store.in_force import open_windows, powers_of
from policy_schema import Budget
from policy_schema.powers import targets


def left(session: Session, agent: str, budget: Budget) -> float:
    """An open override adds its sum, from when it opened, however far over the agent was."""
    within = budget.daily_usd - run_records.spent_today(session, agent)
    overrides = [
        (window.decided_at or tables.now(), float(usd))
        for window in open_windows(session, agent)
        for usd in targets(powers_of(window), "budget.override")
    ]
    if not overrides:
        return within
    since = run_records.spent_since(session, agent, min(opened for opened, _ in overrides))
    return sum(usd for _, usd in overrides) + max(within, -since)
