"""A run's record, as the API, the command line and the desk give it.

The prompt, the tool calls, the cost and the closing words are the runner's word. The rest is the
office's own, from the run's row and from the ledger. Reading a record changes nothing.
"""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from typing import Any

from pydantic import Field

from bot.clock import now, stamp
from bot.masking import masked, shortened
from bot.office.operation import Arguments, Call, Id, Line, Result, not_found, operation
from bot.reconcile import ended_runs
from bot.store import Session, run_details, run_history, runs
from bot.store.current import InForce, UnknownAgentError
from bot.store.ledger import Event
from bot.store.runs import RunRecord
from policy_schema import Power
from policy_schema.model.policy import line_key

MOST_OF_A_KIND = 500
_PROMPT_IN_A_LIST = 200
# What changes the terms that a run started on, and who did it.
_MEANWHILE = (
    "agent.suspended",
    "capability.window.opened",
    "capability.window.closed",
    "power.granted",
    "power.revoked",
)
# By an event's kind, or its first part.
_LISTS = {"git": "pushes", "pull": "pulls", "proposal": "pulls", "run.denied": "denials"}
_LISTS |= dict.fromkeys(_MEANWHILE, "meanwhile")


class RunFilter(Arguments):
    agent: Line | None = Field(None, description="Only this agent's runs.")
    before: Id | None = Field(None, description="Only runs before this id.")
    limit: int = Field(20, ge=1, le=1000)


@operation("GET", "/runs", "audit:read")
def run_list(call: Call, args: RunFilter) -> Result:
    """The latest runs, newest first. `more` says whether there are older ones."""
    sees = call.caller.sees
    if args.agent and sees is not None and args.agent not in sees:
        raise not_found("There is no such agent, or it is not yours to see.")
    with call.bot.store.begin() as session:
        return latest(session, call.in_force, sees=sees, **args.model_dump())


class OneRun(Arguments):
    id: Id = Field(description="The run.")


@operation("GET", "/runs/{id}", "audit:read")
def run_show(call: Call, args: OneRun) -> Result:
    """What a run was asked, under which policy, what it did and was denied, and how it ended."""
    with call.bot.store.begin() as session:
        found = record(session, args.id, call.caller.sees)
    if found is None:
        raise not_found("There is no such run, or it is not yours to see.")
    return found


def latest(
    session: Session,
    in_force: InForce,
    *,
    limit: int,
    agent: str | None = None,
    before: int | None = None,
    sees: Collection[str] | None = None,
) -> Result:
    found = run_history.latest(session, limit + 1, agent=agent, among=sees, before=before)
    # An agent that has left the policy keeps its runs.
    is_unknown = agent is not None and agent not in in_force.policy.agents
    if agent and is_unknown and sees is None and not run_history.latest(session, 1, agent=agent):
        raise UnknownAgentError(in_force, agent)
    rows = [
        _summary(run) | {"prompt": prompt and shortened(prompt, _PROMPT_IN_A_LIST)}
        for run, prompt in found[:limit]
    ]
    return {"runs": rows, "more": len(found) > limit}


def record(session: Session, run_id: int, sees: Collection[str] | None = None) -> Result | None:
    run = runs.get(session, run_id)
    if run is None or not (sees is None or run.agent in sees):
        return None
    texts, calls = run_details.texts(session, run.id), run_details.calls(session, run.id)
    terms = run.terms or {}
    events, left_out = run_history.events(
        session, run, _ending(run)[0] or now(), _MEANWHILE, MOST_OF_A_KIND
    )
    lists: dict[str, list[Result]] = {name: [] for name in (*_LISTS.values(), "events")}
    for event in _each_call_once(events):
        name = _LISTS.get(event.kind) or _LISTS.get(event.kind.partition(".")[0], "events")
        lists[name].append(_event(event, name, sees))
    return _summary(run) | {
        "details": "kept" if texts else "erased" if run.lease else "never-kept",
        "prompt": texts.prompt if texts else None,
        "commit": run.commit,
        "forge_access": "gateway" if run.git_token_id else "direct",
        "powers": [line_key(Power(*power)) for power in terms["powers"]] if terms else None,
        "windows": terms.get("windows"),
        "variables": terms.get("variables"),
        "calls": [
            {
                "number": call.number,
                "at": stamp(call.at),
                "tool": call.tool,
                "target": call.target,
                "outcome": call.outcome,
            }
            for call in calls
        ],
        "calls_not_kept": max(0, (run.calls or 0) - len(calls)),
        **lists,
        "events_not_shown": left_out,
        "closing": texts.closing if texts else None,
    }


def _summary(run: RunRecord) -> Result:
    ended_at, outcome = _ending(run)
    return {
        "id": run.id,
        "agent": run.agent,
        "by": run.by,
        "machine": run.machine or None,
        "started_at": stamp(run.started_at),
        "ended_at": stamp(ended_at),
        "state": "ended" if ended_at else "stopping" if run.stop_reason else "running",
        "outcome": outcome and masked(outcome),
        "stop_reason": run.stop_reason,
        "cost_usd": run.cost_usd,
        # Otherwise it is what the run had reported when it was last heard of.
        "cost_is_final": run.cost_usd is not None
        and bool(run.last_report_at if run.lease else run.ended_at),
    }


def _ending(run: RunRecord) -> tuple[datetime | None, str | None]:
    """A lease runs out whether or not a server is up to write that down."""
    if run.ended_at or not ended_runs.has_lapsed(run):
        return run.ended_at, run.outcome
    return run.lease_ends_at, run.outcome_or(ended_runs.LAPSED)


def _each_call_once(events: list[Event]) -> list[Event]:
    """A call to another server is ledgered as it leaves, and again with its outcome."""
    answered: Counter[tuple[object, object]] = Counter()
    kept = []
    for event in reversed(events):
        tool = event.data.get("server"), event.data.get("tool")
        if event.kind == "mcp.sent" and answered[tool]:
            answered[tool] -= 1
            continue
        answered[tool] += event.kind == "mcp.called" and event.data.get("outcome") != "unavailable"
        kept.append(event)
    return kept[::-1]


def _event(event: Event, among: str, sees: Collection[str] | None) -> Result:
    data, text = event.data, event.text
    # A proposal is about another agent, and the ledger shows it only to those who see that one.
    if sees is not None and event.agent not in sees:
        data, text = {}, "about an agent that you cannot see"
    facts: Result
    if among == "pushes":
        facts = {name: data.get(name) for name in ("repo", "refs", "confirmed")}
    elif among == "pulls":
        number = data.get("number") or data.get("pull")
        facts = {"repo": data.get("repo"), "number": number, "url": data.get("url")}
    elif among == "denials":
        # Only the client's denials name their run.
        facts = {"tool": data.get("tool"), "by": "client" if "run" in data else "office"}
    else:
        facts = {"actor": event.actor, "data": {k: v for k, v in data.items() if k != "token"}}
    shown: Result = _masked({"kind": event.kind, "text": text, **facts})
    return {"id": event.id, "at": stamp(event.at), **shown}


def _masked(value: Any) -> Any:
    """The ledger has an agent's words as they were sent: a branch's name, or a reason."""
    if isinstance(value, dict):
        return {masked(name): _masked(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return masked(value) if isinstance(value, str) else value
