"""The tools of `hr.propose`: read personnel files, and propose hires and changes."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field

from bot.office import advice, proposals, withdrawal
from bot.office.choices import catalog, holdings, template_fields
from bot.office.drafts import as_text, checked
from bot.office.operation import (
    Arguments,
    Body,
    Call,
    Entry,
    Line,
    Reason,
    Result,
    conflict,
    invalid,
    operation,
)
from bot.office.removals import check_removals
from bot.review.main import main_reading
from bot.roles import render_personnel
from bot.store.current import UnknownAgentError
from bot.trust import judging
from policy_schema.model.layout import (
    PERSONNEL_SCHEMA,
    SLUG_RULE,
    is_slug,
    personnel_path,
    schema_hint,
)
from policy_schema.model.models import Budget, PersonnelFile, Run
from policy_schema.model.problems import listing, show
from policy_schema.read.editing import edit, entry_name, values_of

Entries = Annotated[list[Entry], Field(max_length=100)]
DryRun = Annotated[bool, Field(description="Validate and show the effect, and open nothing.")]
Extends = Annotated[
    Line | None,
    Field(description="One of the office's `roles`. The agent holds all that it gives."),
]
Instructions = Annotated[Body | None, Field(description="Its own. They follow its role's.")]
OwnBudget = Annotated[
    Budget | None,
    Field(description='Such as {"daily_usd": 10}. Replaces its own, or its role\'s, whole.'),
]
OwnRun = Annotated[
    Run | None,
    Field(description='Such as {"mode": "dontAsk"}. Replaces its own, or its role\'s, whole.'),
]
Unset = Annotated[
    list[Literal["extends", "instructions", "budget", "run"]],
    Field(max_length=4, description="Keys to leave out of the file. Its role's then apply."),
]


class PersonnelQuery(Arguments):
    agent: Line | None = Field(None, description="A slug. Omit to list.")


@operation("GET", "/hr/personnel")
def hr_agent_personnel(call: Call, args: PersonnelQuery) -> Result:
    """Without `agent`: every agent, the capability catalog, templates, the office's repos, groups,
    MCP servers, roles, rules and owners, and your proposals, each with its verdict, who must still
    review it and what approvers and owners said. With it: that agent's personnel file, its powers
    in force, what it has through its role, and your proposals about it."""
    call = _up_to_date(call)
    mine = proposals.with_comments(call, args.agent)
    if args.agent is None:
        agents = [
            {
                "agent": slug,
                "name": p.name,
                "role": p.role,
                "extends": p.extends,
                "status": call.in_force.status(slug),
            }
            for slug, p in sorted(call.in_force.policy.agents.items())
        ]
        choices = catalog(call.in_force.office, call.bot.forge.wording)
        return {"agents": agents, **choices, "proposals": mine}
    data = _on_main(call, args.agent)
    if data is None and not mine and args.agent not in call.in_force.policy.agents:
        raise UnknownAgentError(call.in_force, args.agent)
    return {
        "agent": args.agent,
        "status": call.in_force.status(args.agent),
        "file": as_text(data) if data else None,
        **holdings(call.in_force, args.agent),
        "proposals": mine,
    }


class Hire(Arguments):
    agent: Line = Field(description=f"The new agent's slug: {SLUG_RULE}.")
    name: Line
    role: Line = Field(description="Its job, in a few words. Only a label: see `extends`.")
    reason: Reason = Field(description="Shown to the approver.")
    template: Line | None = Field(None, description="One of `templates`, copied into the file.")
    capabilities: Entries = Field([], description="Each replaces the template's entry of its name.")
    instructions: Instructions = None
    dry_run: DryRun = False
    extends: Extends = None
    budget: OwnBudget = None
    run: OwnRun = None
    unset: Unset = Field([])


@operation("POST", "/hr/hires")
def hr_propose_hire(call: Call, args: Hire) -> Result:
    """Propose a new agent, as a pull request that a human must merge. An invalid proposal opens
    nothing and returns every problem with its fix. Proposing again replaces your open proposal.
    Read `attention` in the result first."""
    if not is_slug(args.agent):
        raise invalid(f"{show(args.agent)} is no slug. Use {SLUG_RULE}.")
    call = _up_to_date(call)
    fields = template_fields(args.template, call.in_force.office) if args.template else {}
    if _on_main(call, args.agent) is not None:
        raise conflict(f"{args.agent} exists. Use hr_propose_change, or another slug.")
    given, own = [entry_name(entry) for entry in args.capabilities], _fields(args, {})
    kept = [entry for entry in fields.pop("capabilities", []) if entry_name(entry) not in given]
    copied = fields.keys() - own.keys()
    fields |= {"name": args.name, "role": args.role, "capabilities": kept + args.capabilities} | own
    ordered = {k: fields[k] for k in PersonnelFile.model_fields if fields.get(k) is not None}
    data = render_personnel(ordered).encode()
    if call.bot.mirror.file(call.in_force.commit, PERSONNEL_SCHEMA):
        data = schema_hint(personnel_path(args.agent)).encode() + data
    draft = checked(call, args.agent, data)
    return advice.on_hire(draft, copied) | proposals.submit(
        call, draft, f"Hire {args.agent}", args.reason, dry_run=args.dry_run
    )


class PersonnelChange(Arguments):
    agent: Line
    reason: Reason = Field(description="Shown to the approver.")
    add: Entries = Field(
        [], description="Each replaces the whole entry of its name. `groups` can stand by `repos`."
    )
    remove: list[Line] = Field([], max_length=100, description="Names of capabilities.")
    status: Literal["active", "suspended", "terminated"] | None = None
    dry_run: DryRun = False
    extends: Extends = None
    instructions: Instructions = None
    budget: OwnBudget = None
    run: OwnRun = None
    unset: Unset = Field([])
    withdraw: bool = Field(False, description="Close your open hire or change for `agent` instead.")


@operation("POST", "/hr/changes")
def hr_propose_change(call: Call, args: PersonnelChange) -> Result:
    """Propose a change to an agent's file as it is on main, or withdraw a proposal of yours. An
    invalid proposal opens nothing and returns every problem with its fix. Proposing again replaces
    your open proposal for that agent, so state the whole change. Read `attention` in the result
    first."""
    call = _up_to_date(call)
    if args.withdraw:
        alone = {"agent", "reason", "withdraw", "dry_run"}
        if beside := args.model_dump(exclude=alone, exclude_defaults=True):
            raise invalid(
                f"`withdraw` changes no file. Leave out {listing(beside)}, or `withdraw`."
            )
        return withdrawal.withdraw(call, args.agent, args.reason, dry_run=args.dry_run)
    old = _on_main(call, args.agent)
    if old is None:
        if args.agent in withdrawal.open_proposals(call.bot, call.caller.name):
            raise conflict(
                f"{args.agent} is not hired yet. Call hr_propose_hire again to revise "
                "that proposal."
            )
        raise UnknownAgentError(call.in_force, args.agent)
    office = main_reading(call.bot, call.in_force).office or call.in_force.office
    try:
        was = values_of(old)
        data = edit(old, args.add, args.remove, args.status, _fields(args, was))
    except (yaml.YAMLError, UnicodeError, AttributeError, TypeError, RecursionError):
        raise conflict(
            f"The file of {args.agent} on main cannot be changed in place. Ask a human to mend it."
        ) from None
    check_removals(office, args.model_dump(exclude_defaults=True), was, values_of(data))
    pending = withdrawal.open_proposals(call.bot, call.caller.name).get(args.agent)
    if data == old and pending:
        raise invalid(
            f"That leaves the file of {args.agent} as it is on main. To take back your pull "
            f"request {pending.number}, which is still open, give `withdraw`."
        )
    if data == old:
        inherited = f" What its role gives stays while it extends {was.get('extends')}."
        raise invalid(
            f"That changes nothing in the file of {args.agent}. Give `add`, `remove`, `status`, "
            "`extends`, `instructions`, `budget`, `run` or `unset`."
            + inherited
            * bool(args.unset and was.get("extends"))
        )
    draft = checked(call, args.agent, data)
    said = advice.on_change(draft, was, args.add, args.remove, pending)
    return said | proposals.submit(
        call, draft, f"Change {args.agent}", args.reason, dry_run=args.dry_run
    )


def _fields(args: Hire | PersonnelChange, was: dict[str, Any]) -> dict[str, Any]:
    """The keys to set in a file that says `was`, and as None those to remove."""
    fields = args.model_dump(include={"extends", "instructions"}, exclude_none=True)
    if args.instructions:
        fields["instructions"] = args.instructions.replace("\r\n", "\n").strip()
    for key, model in (("budget", args.budget), ("run", args.run)):
        if model is not None:
            # A default that the file spells out stays, with its comment.
            written = {*model.model_fields_set, *(was.get(key) or ())}
            values = model.model_dump(exclude_none=True)
            fields[key] = {k: v for k, v in values.items() if k in written} or values
    if both := [key for key in args.unset if key in fields]:
        raise invalid(f"You both give and unset {listing(both)}. Do one or the other.")
    return fields | dict.fromkeys(args.unset)


def _up_to_date(call: Call) -> Call:
    return replace(call, now=judging.advance(call.bot))


def _on_main(call: Call, agent: str) -> bytes | None:
    found = (
        call.bot.mirror.file(call.in_force.commit, personnel_path(agent))
        if is_slug(agent)
        else None
    )
    return found[1] if found else None
