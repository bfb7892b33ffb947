"""What an agent may still spend today. The day is UTC's."""

from datetime import timedelta

from bot.clock import now
from bot.store import Session
from bot.store.requests import open_windows, powers_of
from bot.store.runs import spent, spent_today, start_of_day
from policy_schema import Budget
from policy_schema.catalog.powers import targets


def left(session: Session, agent: str, budget: Budget) -> float:
    """An open override adds its sum once, from when it opened, however far over the agent was."""
    within = budget.daily_usd - spent_today(session, agent)
    overrides = [
        (window.decided_at or now(), float(usd))
        for window in open_windows(session, agent)
        for usd in targets(powers_of(window), "budget.override")
    ]
    if not overrides:
        return within
    opened, extra = min(at for at, _ in overrides), sum(usd for _, usd in overrides)
    day = start_of_day(opened)
    while (end := day + timedelta(days=1)) <= now():
        over = spent(session, agent, day, end) - budget.daily_usd
        extra -= max(0, min(over, spent(session, agent, opened, end)))
        day = end
    return max(0, extra) + max(within, -spent(session, agent, opened))
