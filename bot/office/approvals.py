"""An agent asks, and a human decides: a one-off action, a window, or money past the budget.

A lead decides, except that a window on an owned repo is its owners' alone. A lead still sees every
request and can end every window. To an owner who is no lead, other requests do not exist.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import Field

from bot.clock import now, stamp
from bot.forge.wanted import Scope
from bot.forge.wording import Wording
from bot.office.leads import DECIDE
from bot.office.lending import OVERRIDE, against_owners, against_rules, deciders_of
from bot.office.operation import (
    Arguments,
    Call,
    Entry,
    Id,
    Reason,
    Result,
    conflict,
    denied,
    invalid,
    not_found,
    operation,
)
from bot.office.request_endings import already_decided, window_end
from bot.reconcile.stops import follow_now
from bot.review import comment
from bot.store import Session, accounts, chores, current, ledger, requests
from bot.store.current import InForce
from bot.store.ledger_details import asked_for
from bot.store.requests import ApprovalRequest, close_window, leave_chore, powers_of
from policy_schema import Policy, Power, read_entry
from policy_schema.diff import Diff, diff
from policy_schema.diff.rules import with_rule_warnings
from policy_schema.model.problems import listing

DEFAULT_HOURS, MOST_HOURS = 4, 168
MOST_PENDING = 20


class Ask(Arguments):
    id: Id | None = Field(None, description="Alone: get the state of an earlier request.")
    kind: Literal["action", "capability.window", "budget.override"] | None = None
    reason: Reason | None = Field(None, description="What you want to do, and why.")
    capability: Entry | None = None
    hours: float | None = Field(
        None,
        gt=0,
        le=MOST_HOURS,
        description=f"Default {DEFAULT_HOURS}, or the limit of a repo's owners if that is less.",
    )
    usd: float | None = Field(None, gt=0, le=1_000_000, description="For budget.override.")


@operation("POST", "/approvals")
def approval_request(call: Call, args: Ask) -> Result:
    """Ask a lead to approve a one-off action, a capability for some hours (capability.window) or
    spending past your budget (budget.override). A window on a repo with owners is theirs to decide.
    Call again with `id` alone for the outcome."""
    agent = call.caller.name
    if args.id is not None:
        if args.model_dump(exclude_none=True).keys() != {"id"}:
            raise invalid("Give `id` alone to look a request up, or leave it out to make one.")
        with call.bot.store.begin() as session:
            found = requests.get(session, args.id)
        if found is None or found.agent != agent:
            raise not_found(f"You made no request {args.id}.")
        return describe(call.in_force, found, call.bot.forge.wording)
    if args.kind is None or args.reason is None:
        raise invalid("A request needs `kind` and `reason`.")
    entry = _entry(args)
    powers = _powers(call.in_force, entry) if entry else frozenset()
    deciders = deciders_of(call.in_force.office, powers)
    hours = args.hours or min(DEFAULT_HOURS, deciders.most_hours or DEFAULT_HOURS)
    if faults := list(against_owners(deciders, hours)):
        raise invalid(" ".join(faults))
    if powers and (faults := list(against_rules(call.in_force, agent, powers))):
        raise conflict(" ".join(faults))
    request = ApprovalRequest(
        agent=agent,
        kind=args.kind,
        reason=args.reason,
        entry=entry,
        powers=sorted(map(list, powers)),
        hours=hours if entry else None,
    )
    with call.bot.store.lock("requests"), call.bot.store.begin() as session:
        if len(requests.pending(session, agent)) >= MOST_PENDING:
            raise conflict(f"You have {MOST_PENDING} requests pending. Wait until one is decided.")
        requests.add(session, request)
        text = f"{agent} asks for {args.kind} ({request.id}): {args.reason}"
        ledger.record(
            session,
            "approval.requested",
            text,
            agent=agent,
            actor=agent,
            request=request.id,
            entry=entry,
            deciders=list(deciders.logins),
        )
    return describe(call.in_force, request, call.bot.forge.wording)


class RequestFilter(Arguments):
    state: Literal["pending", "open", "all"] = Field(
        "pending", description="`open`: windows in effect."
    )


@operation("GET", "/approvals", DECIDE)
def approvals_list(call: Call, args: RequestFilter) -> Result:
    """List agents' requests, each with its power diff, its risk and its `deciders`: the latest 200.
    An owner who is no lead gets only those that are theirs to decide."""
    with call.bot.store.begin() as session:
        found = requests.latest(session, args.state, 200, partial(may_see, call))
    return {
        "approvals": [describe(call.in_force, request, call.bot.forge.wording) for request in found]
    }


class Decision(Arguments):
    id: Id
    decision: Literal["approve", "deny"]
    note: Reason | None = Field(None, description="Shown to the agent.")


@operation("POST", "/approvals/{id}/decision", DECIDE)
def approval_decide(call: Call, args: Decision) -> Result:
    """Approve or deny a pending request. An approved window starts now. If it is no longer
    pending, the refusal says who decided what, when and with what note, or why it was cancelled."""
    lead, approved = call.caller.name, args.decision == "approve"
    # Exclusive, so that no other approval and no merge comes between the checks and the write.
    with call.bot.store.begin(exclusive=True) as session:
        call = replace(call, now=current.load(session))
        request = requests.get(session, args.id)
        if request is None or not may_see(call, request):
            raise not_found(f"There is no request {args.id}.")
        if any(record.login == lead for record in accounts.every(session, agent=request.agent)):
            raise denied("Nobody decides their own request.", DECIDE)
        if request.state == "pending":
            if not may_decide(call, request):
                raise denied(_whose(call.in_force, request), DECIDE)
            if approved and (obstacle := _obstacle(call.in_force, request)):
                raise conflict(obstacle)
        state = "approved" if approved else "denied"
        if not requests.decide(session, request, state, lead, args.note or ""):
            raise already_decided(session, request)
        facts: dict[str, Any] = {"agent": request.agent, "actor": lead, "request": request.id}
        facts["entry"], noted = request.entry, f": {args.note}" * bool(args.note)
        text = f"request {request.id} of {request.agent} {asked_for(request)} is {state}{noted}"
        ledger.record(session, f"approval.{state}", text, note=args.note, **facts)
        if approved and request.hours:
            held = ", ".join(" ".join(filter(None, power)) for power in request.powers)
            text = f"{request.agent} holds {held} until {stamp(request.ends_at)}"
            ledger.record(session, "capability.window.opened", text, **facts)
            _leave_chores(session, request)
    return describe(call.in_force, request, call.bot.forge.wording)


class OneRequest(Arguments):
    id: Id


@operation("POST", "/approvals/{id}/close", DECIDE)
def window_close(call: Call, args: OneRequest) -> Result:
    """End an open window before its time, and take back what it gave on the forge. If `failed` is
    true, the agent still holds some of that; `findings` says why, and the server keeps trying."""
    with call.bot.store.begin() as session:
        window = requests.get(session, args.id)
        why = f"{'a lead' if _leads(call) else 'an owner'} ended it"
        missing = not_found(f"There is no open window {args.id}.")
        if window is None or not may_see(call, window):
            raise missing
        if not close_window(session, window, why, call.caller.name):
            session.refresh(window)
            ended = window_end(session, window)
            raise missing.followed_by(ended) if ended else missing
        _leave_chores(session, window)
    outcome = follow_now(call.bot, window)
    return {
        **describe(call.bot.in_force(), window, call.bot.forge.wording),
        "failed": outcome.failed,
        "actions": [action.as_json() for action in outcome.done],
        "findings": [vars(finding) for finding in outcome.findings],
    }


def _leads(call: Call) -> bool:
    return call.caller.is_among(call.in_force.office.leads)


def may_see(call: Call, request: ApprovalRequest) -> bool:
    """Through `approval.decide`. Whoever may see a window may end it."""
    return _leads(call) or may_decide(call, request)


def may_decide(call: Call, request: ApprovalRequest) -> bool:
    """If office.yaml has left a request without a decider, a lead can clear it away by denying."""
    logins = deciders_of(call.in_force.office, powers_of(request)).logins
    return call.caller.is_among(logins) if logins else _leads(call)


def _whose(in_force: InForce, request: ApprovalRequest) -> str:
    deciders = deciders_of(in_force.office, powers_of(request))
    return (
        f"A window on {listing(deciders.owned, most=5)} is for its owners to decide. "
        f"Ask {listing(deciders.logins, 'or')}."
    )


def _leave_chores(session: Session, window: ApprovalRequest) -> None:
    leave_chore(session, window)
    # Also for a window without a repo: any chore has the open pull requests rated again.
    chores.add(session, Scope())


def describe(in_force: InForce, request: ApprovalRequest, wording: Wording | None = None) -> Result:
    effect = comment.as_json(_effect(in_force, request), (), wording)
    if any(change["capability"] == "forge.write" for change in effect["changes"]):
        text = (wording or Wording()).window_protects
        effect["warnings"].append({"agent": request.agent, "text": text, "standing": False})
    deciders = deciders_of(in_force.office, powers_of(request))
    return {
        "id": request.id,
        "agent": request.agent,
        "kind": request.kind,
        "reason": request.reason,
        "capability": request.entry,
        "hours": request.hours,
        "state": request.state,
        "requested_at": stamp(request.at),
        "deciders": list(deciders.logins),
        "owned_repos": list(deciders.owned),
        "obstacle": _obstacle(in_force, request) if request.state == "pending" else None,
        "decided_by": request.decided_by,
        "decided_at": stamp(request.decided_at),
        "note": request.note,
        "open": bool(request.open and request.ends_at and request.ends_at > now()),
        "ends_at": stamp(request.ends_at),
        "risk": effect["risk"],
        "risk_reason": effect["reason"],
        "changes": effect["changes"],
        "warnings": effect["warnings"],
    }


def _effect(in_force: InForce, request: ApprovalRequest) -> Diff:
    """What it adds to the agent's file. Other windows add to its risk, and hide nothing."""
    personnel = in_force.policy.agents.get(request.agent)
    if personnel is None:
        return Diff()
    asked = powers_of(request)
    others = in_force.windows.get(request.agent, frozenset()) - (asked if request.open else set())
    others = frozenset(power for power in others if power.capability != OVERRIDE)
    if sums := [
        usd for n, usd in in_force.overrides.get(request.agent, {}).items() if n != request.id
    ]:
        others |= {Power(OVERRIDE, str(sum(sums)))}
    widened = replace(personnel, powers=personnel.powers | asked, lines={})
    after = Policy(in_force.office, {**in_force.policy.agents, request.agent: widened})
    effect = diff(in_force.policy, after, windows={request.agent: others})
    return with_rule_warnings(effect, in_force.policy, after)


def _entry(args: Ask) -> Any:
    takes = {
        "action": (),
        "capability.window": ("capability", "hours"),
        OVERRIDE: ("usd", "hours"),
    }[args.kind or ""]
    if extra := [
        n for n in ("capability", "hours", "usd") if getattr(args, n) is not None and n not in takes
    ]:
        raise invalid(f"A request of kind {args.kind} takes no `{extra[0]}`.")
    if takes and not getattr(args, takes[0]):
        raise invalid(f"A request of kind {args.kind} needs `{takes[0]}`.")
    return {OVERRIDE: {"usd": args.usd}} if args.usd else args.capability


def _powers(in_force: InForce, entry: Any) -> frozenset[Power]:
    if len(str(entry)) > 20_000:
        raise invalid("The capability is longer than 20,000 characters.")
    powers, problems = read_entry(entry, in_force.office, window=True)
    if problems:
        text = " ".join(f"{problem.message} {problem.fix}" for problem in problems)
        raise invalid(text, problems=[vars(problem) for problem in problems])
    return powers


def _obstacle(in_force: InForce, request: ApprovalRequest) -> str | None:
    """Why a pending request cannot be approved now."""
    office, asked = in_force.office, powers_of(request)
    if not in_force.is_active(request.agent):
        return f"{request.agent} is no longer active."
    if not (request.entry and request.hours):
        return None
    if read_entry(request.entry, office, window=True)[0] != asked:
        return (
            "office.yaml has changed what this request means. Deny it, and let the agent ask again."
        )
    if faults := list(against_owners(deciders_of(office, asked), request.hours)):
        return " ".join(
            ["The owners in office.yaml have changed, so the agent must ask again.", *faults]
        )
    return " ".join(against_rules(in_force, request.agent, asked)) or None
