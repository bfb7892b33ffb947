"""The rows of each file, one at a time."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from bot.evidence.usage import Usage
from bot.store import Session, past, steps, suspended_periods, uses
from bot.store.steps import Step
from bot.trust import timeline
from policy_schema import Policy
from policy_schema.diff import diff

Cells = dict[str, Any]

# A spreadsheet's cell holds 32,767 characters.
_MOST_EFFECT = 20_000


def powers(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    usage = Usage(session, start, end)
    for period in timeline.periods(session, start, end):
        held, ending = period.holding, period.ending_step
        through = f"window {period.window}" if period.window else held.via or "its own line"
        yield vars(held) | {
            "from": period.start,
            "until": period.end,
            "began": period.began,
            "ended": period.ended or "still held",
            "ended_in": ending and (ending.name if ending.pull else ending.commit),
            "ended_by": ending and ending.merged_by,
            "through": through,
            "line_in_commit": held.file and period.lines_of,
            **usage.of(period)._asdict(),
        }


def approvals(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    for step in past.steps_between(session, start, end):
        if not step.unapproved:
            how = "merge" if step.proposer else "init or trust"
            yield _of_step(session, step) | {"how": how, "approved_by": step.merged_by}


def unapproved(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    for step in past.steps_between(session, start, end):
        if step.unapproved:
            yield _of_step(session, step) | {"why": step.unapproved, "merged_by": step.merged_by}


def _of_step(session: Session, step: Step) -> Cells:
    before, after = steps.policy_before(session, step), steps.policy_after(step)
    changed = diff(before or Policy(after.office, {}), after)
    effect = "; ".join(
        [
            *(f"{change.field} {change.text}" for change in changed.office_changes),
            *(f"{change.agent} {change.text}" for change in changed.changes),
        ]
    )
    if len(effect) > _MOST_EFFECT:
        effect = f"{effect[:_MOST_EFFECT]}… (cut: ledger.csv has each change)"
    return {
        "in_force_at": step.at,
        "merged_at": step.merged_at,
        "pull": step.pull,
        "commit": step.commit,
        "proposed_by": step.proposer,
        "reviewed_by": step.reviewers,
        "effect": effect or "no power changes",
    }


def requests(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    for request in past.requests(session, start, end):
        yield vars(request) | {
            "asked_at": request.at,
            "powers": [" ".join(filter(None, power)) for power in request.powers],
            "window_until": request.ends_at,
        }


def suspensions(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    for period in suspended_periods.each(session, start, end):
        yield period._asdict() | {"from": period.start, "until": period.end}


def used(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    return map(vars, uses.between(session, start, end))


def runs(session: Session, start: datetime, end: datetime) -> Iterator[Cells]:
    return (vars(run) | {"started_by": run.by} for run in past.runs(session, start, end))
