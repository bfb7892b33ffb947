"""Which of two run modes or budgets allows less."""

from policy_schema.model.models import Budget

# From the one that allows least.
MODES = ("dontAsk", "default", "acceptEdits")


def tighter(a: Budget | None, b: Budget | None) -> Budget | None:
    """The budget that allows only what both allow."""
    if a is None or b is None:
        return a or b
    mode = a.mode if a.mode == "hard_stop" else b.mode
    return Budget(daily_usd=min(a.daily_usd, b.daily_usd), mode=mode)


def budget_in_words(budget: Budget | None) -> str:
    if budget is None:
        return "no spending limit"
    kind = "a hard stop" if budget.mode == "hard_stop" else "only a warning"
    return f"{kind} at {str(budget.daily_usd).removesuffix('.0')} USD a day"
