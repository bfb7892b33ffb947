"""Takes a runner's report: keeps what the run did, renews its lease, and says when it must stop."""

import hmac
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from bot.clock import now
from bot.context import Bot
from bot.errors import BotError
from bot.masking import masked, shortened
from bot.office import budget
from bot.office.run_uses import used_by
from bot.reconcile import ended_runs
from bot.run_messages import LONGEST_TARGET, NOT_STARTED, Renewal, RunReport, ToolCall
from bot.store import Session, current, ledger, run_details, runs
from bot.store.run_details import RunCall
from bot.store.runs import RunRecord
from policy_schema import Power
from policy_schema.model.problems import printable

MOST_CALLS = 5000
# Past that number only denials are kept, so that no agent hides them behind busy work.
MORE_DENIALS = 1000
# A runner that was cut off can still hand in what the run did and cost.
_LATE = timedelta(hours=1)
# The lease is renewed once this much of it has passed, so most reports write nothing.
_RENEWED_AFTER = 0.1
_LONGEST_PAUSE_SECONDS = 0.02
_writing = threading.Lock()


class UnknownRunError(BotError):
    def __init__(self, run_id: int) -> None:
        super().__init__(f"the office knows no run {run_id} with this lease and this token")


def take(bot: Bot, run_id: int, report: RunReport, runner_token_id: int | None = None) -> Renewal:
    with bot.store.begin() as session:
        run = _leased(session, run_id, report, runner_token_id)
        writes = _is_open(run) and (_has_news(run, report) or _is_due(session, run))
    if writes:
        with _in_turn(bot) as session:
            if _is_open(run := _leased(session, run_id, report, runner_token_id)):
                _apply(session, run, report)
        if report.calls and run.terms:
            held = frozenset(Power(*power) for power in run.terms["powers"])
            bot.uses.note(run.agent, *used_by(report.calls, held))
    warnings = []
    # Only once the runner is stopping the agent: the word to stop must not wait for the forge.
    if run.forge_token and (report.stop or report.outcome):
        try:
            ended_runs.delete_forge_token(bot, run)
        except BotError as error:
            warnings.append(f"the next sweep deletes this run's forge token: {error}")
    assert run.lease_ends_at
    return Renewal(
        seconds_left=0 if run.ended_at else (run.lease_ends_at - now()).total_seconds(),
        stop=run.stop_reason or (run.ended_at and "the office has taken it for lost"),
        outcome=run.outcome,
        warnings=warnings,
    )


@contextmanager
def _in_turn(bot: Bot) -> Iterator[Session]:
    """One report at a time, so that a stop never waits behind many.

    SQLite has no queue: a waiting writer tries now and then, and needs gaps to get in.
    """
    with _writing:
        with bot.store.begin(exclusive=True) as session:
            began = time.monotonic()
            yield session
        if bot.store.file:
            time.sleep(min((time.monotonic() - began) / 2, _LONGEST_PAUSE_SECONDS))


def _leased(
    session: Session, run_id: int, report: RunReport, runner_token_id: int | None
) -> RunRecord:
    run = runs.get(session, run_id)
    if not (
        run
        and run.lease
        and run.runner_token_id == runner_token_id
        and hmac.compare_digest(run.lease.encode(), report.lease.encode())
    ):
        raise UnknownRunError(run_id)
    return run


def _is_open(run: RunRecord) -> bool:
    return not run.last_report_at and not (run.ended_at and run.ended_at + _LATE < now())


def _has_news(run: RunRecord, report: RunReport) -> bool:
    costs_more = report.cost_usd is not None and report.cost_usd > (run.cost_usd or 0)
    return bool(report.calls or report.closing or report.stop or report.outcome or costs_more)


def _is_due(session: Session, run: RunRecord) -> bool:
    if run.ended_at:
        return False
    return (_has_aged(run) and not run.stop_reason) or not ended_runs.is_settled(session, [run])


def _has_aged(run: RunRecord) -> bool:
    assert run.lease_ends_at and run.lease_seconds
    return (run.lease_ends_at - now()).total_seconds() < run.lease_seconds * (1 - _RENEWED_AFTER)


def _apply(session: Session, run: RunRecord, report: RunReport) -> None:
    if report.cost_usd is not None:
        run.cost_usd = max(report.cost_usd, run.cost_usd or 0)
    if texts := run_details.texts(session, run.id):
        _keep_calls(session, run, report.calls)
        texts.closing = masked(report.closing) or texts.closing
    if report.outcome:
        run.last_report_at = now()
    if run.ended_at:
        return
    if report.stop:
        runs.stop(session, run, _line(report.stop))
    if report.outcome:
        said = _line(report.outcome)
        runs.end(session, run, said if said == NOT_STARTED else run.outcome_or(said))
        return
    ended_runs.settle(session, [run])
    if run.ended_at or run.stop_reason:
        return
    if _has_aged(run):
        runs.renew(session, run)
    # The client was told what was left at the start, and the budget may have been lowered since.
    limit = current.load(session).policy.agents[run.agent].budget
    if limit and limit.mode == "hard_stop" and budget.left(session, run.agent, limit) <= 0:
        runs.stop(session, run, "it reached its budget")


def _keep_calls(session: Session, run: RunRecord, calls: Sequence[ToolCall]) -> None:
    """A call's tool and target are never rewritten, and a denial stays one."""
    if not calls:
        return
    known = {c.number: c for c in run_details.calls(session, run.id, [c.number for c in calls])}
    room = MOST_CALLS + MORE_DENIALS - run_details.count_calls(session, run.id)
    for call in calls:
        run.calls, denied = max(run.calls or 0, call.number), call.outcome == "denied"
        if (kept := known.get(call.number)) is None:
            if room <= 0 or (call.number > MOST_CALLS and not denied):
                continue
            tool, target, room = _line(call.tool), _line(call.target), room - 1
            kept = RunCall(run_id=run.id, number=call.number, tool=tool, target=target)
            known[call.number] = kept
            run_details.add(session, kept)
        elif kept.outcome == "denied" or not (denied or kept.outcome == "unfinished"):
            continue
        kept.outcome = call.outcome
        if denied:
            _ledger_denial(session, run, kept)


def _ledger_denial(session: Session, run: RunRecord, call: RunCall) -> None:
    agent, what = run.agent, shortened(f"{call.tool} {call.target}".strip(), 300)
    with ledger.done_with(run.token_id):
        text = f"{agent} was refused {what}"
        ledger.record(
            session, "run.denied", text, agent=agent, actor=agent, run=run.id, tool=call.tool
        )


def _line(text: str) -> str:
    return shortened(printable(masked(text)), LONGEST_TARGET)
