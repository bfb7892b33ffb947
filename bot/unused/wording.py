"""A report in words, for the terminal and for a pull request."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from bot.review.comment import fill
from bot.unused.judging import REASONS
from bot.unused.report import IdlePower, UnusedReport
from policy_schema import CATALOG
from policy_schema.catalog.powers import minimal
from policy_schema.catalog.profiles import in_short
from policy_schema.model.durations import in_words
from policy_schema.model.problems import listing

# So that a pull request's text fits on every forge. The review under it lists every change.
_MOST_ROWS, _MOST_TARGETS = 40, 12


class UnusedLine(NamedTuple):
    """An agent's targets of one capability, of which the same is to be said."""

    agent: str
    capability: str
    targets: Sequence[str]
    last_used: str
    note: str


def lines(powers: Iterable[IdlePower]) -> list[UnusedLine]:
    groups: dict[tuple[str, str, str, str], list[str]] = {}
    for each in powers:
        capability, target = each.idle.power
        key = each.agent, capability, _day(each.idle.last_used), _note(each)
        groups.setdefault(key, []).extend(filter(None, [target]))
    return [
        UnusedLine(agent, name, in_short(targets) if name == "shell" else targets, last, note)
        for (agent, name, last, note), targets in groups.items()
    ]


def period(report: UnusedReport) -> str:
    return in_words(report.days * 24)


def pull_text(
    report: UnusedReport, agent: str, taken: Sequence[IdlePower], left: Sequence[IdlePower]
) -> str:
    each, used = report.periods[agent], report.used[agent]
    in_use = {p: at for p in minimal(each.powers) if (at := used.of(p)) and at >= each.since}
    gone = {power.idle.power.capability for power in taken if not power.idle.keeps_read}
    return fill(
        "unused.md.j2",
        agent=agent,
        period=period(report),
        since=f"{each.start:%Y-%m-%d %H:%M}",
        until=f"{report.until:%Y-%m-%d %H:%M}",
        was_suspended=each.start < each.since,
        taken=lines(taken),
        left=lines([*left, *(power for power in report.unknown if power.agent == agent)]),
        in_use=len(in_use),
        last_active=_day(max(in_use.values(), default=None)),
        given_clones=each.had_run and any(CATALOG[name].grant for name in gone),
        most_rows=_MOST_ROWS,
        most_targets=_MOST_TARGETS,
    )


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d}" if moment else "none on record"


def _note(each: IdlePower) -> str:
    idle, said = each.idle, []
    if idle.reason:
        return REASONS[idle.reason]
    if idle.keeps_read:
        last = f"last read {_day(idle.last_read)}" if idle.last_read else "it may have read it"
        said.append(f"read is enough: {last}")
    if each.via:
        others = f"used by {listing(each.used_by, most=5)}" if each.used_by else "no use by others"
        said.append(f"from {listing(each.via)}: {others}")
    if each.unknown_for:
        said.append(f"unknown for {listing(each.unknown_for, most=5)}")
    return "; ".join(said)
