"""The tools of `hr.propose`: read personnel files, and propose hires and changes."""

from dataclasses import replace
from typing import Annotated, Literal

import yaml
from pydantic import Field

from bot.errors import BotError
from bot.office import proposals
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
from bot.roles import render_personnel, role_names, role_template
from bot.store.current import UnknownAgentError
from bot.trust import judging
from policy_schema import CATALOG, Office
from policy_schema.catalog import SHELL_PROFILES
from policy_schema.catalog.powers import minimal
from policy_schema.model.layout import (
    PERSONNEL_SCHEMA,
    SLUG_RULE,
    is_slug,
    personnel_path,
    schema_hint,
)
from policy_schema.model.policy import line_key
from policy_schema.model.problems import listing, show
from policy_schema.read.editing import edit, entries_of, entry_name

Entries = Annotated[list[Entry], Field(max_length=100)]
DryRun = Annotated[bool, Field(description="Validate and show the effect, and open nothing.")]


def catalog(office: Office) -> Result:
    """All that a personnel file can name in this office."""
    return {
        "capabilities": [
            {
                "name": c.name,
                "description": c.doc,
                "parameters": c.parameters.schema(),
                "window_only": c.window_only,
            }
            for c in CATALOG.values()
        ],
        "custom_capabilities": {
            name: c.model_dump(mode="json") for name, c in office.custom_capabilities.items()
        },
        "shell_profiles": {
            name: list(run) for name, run in {**SHELL_PROFILES, **office.shell_profiles}.items()
        },
        "repos": list(office.repos),
        "templates": {name: role_template(name) for name in role_names()},
    }


class PersonnelQuery(Arguments):
    agent: Line | None = Field(None, description="A slug. Omit to list.")


@operation("GET", "/hr/personnel")
def hr_agent_personnel(call: Call, args: PersonnelQuery) -> Result:
    """Without `agent`: every agent, the capability catalog, role templates, grantable repos, and
    your proposals with their verdicts and any changes that an approver asks for. With it: that
    agent's personnel file and powers in force."""
    call = _up_to_date(call)
    mine = proposals.with_objections(call)
    if args.agent is None:
        agents = [
            {"agent": slug, "name": p.name, "role": p.role, "status": call.in_force.status(slug)}
            for slug, p in sorted(call.in_force.policy.agents.items())
        ]
        return {"agents": agents, **catalog(call.in_force.office), "proposals": mine}
    data, about = _on_main(call, args.agent), [p for p in mine if p["agent"] == args.agent]
    if data is None and not about and args.agent not in call.in_force.policy.agents:
        raise UnknownAgentError(call.in_force, args.agent)
    return {
        "agent": args.agent,
        "status": call.in_force.status(args.agent),
        "file": proposals.as_text(data) if data else None,
        "powers": sorted(map(line_key, minimal(call.in_force.powers(args.agent)))),
        "proposals": about,
    }


class Hire(Arguments):
    agent: Line = Field(description=f"The new agent's slug: {SLUG_RULE}.")
    name: Line
    role: Line
    reason: Reason = Field(description="Shown to the approver.")
    template: Line | None = Field(None, description="A role template to start from.")
    capabilities: Entries = Field([], description="Each replaces the template's entry of its name.")
    instructions: Body | None = None
    dry_run: DryRun = False


@operation("POST", "/hr/hires")
def hr_propose_hire(call: Call, args: Hire) -> Result:
    """Propose a new agent, as a pull request that a human must merge. An invalid proposal opens
    nothing and returns every problem with its fix. Proposing again replaces your open proposal."""
    if not is_slug(args.agent):
        raise invalid(f"{show(args.agent)} is no slug. Use {SLUG_RULE}.")
    try:
        fields = role_template(args.template) if args.template else {}
    except BotError as error:
        raise invalid(str(error)) from None
    call = _up_to_date(call)
    if _on_main(call, args.agent) is not None:
        raise conflict(f"{args.agent} exists. Use hr_propose_change, or another slug.")
    given = [entry_name(entry) for entry in args.capabilities]
    kept = [entry for entry in fields.pop("capabilities", []) if entry_name(entry) not in given]
    fields |= args.model_dump(include={"name", "role", "instructions"}, exclude_none=True)
    data = render_personnel({**fields, "capabilities": kept + args.capabilities}).encode()
    if call.bot.mirror.file(call.in_force.commit, PERSONNEL_SCHEMA):
        data = schema_hint(personnel_path(args.agent)).encode() + data
    return proposals.submit(
        call, args.agent, data, f"Hire {args.agent}", args.reason, dry_run=args.dry_run
    )


class PersonnelChange(Arguments):
    agent: Line
    reason: Reason = Field(description="Shown to the approver.")
    add: Entries = Field([], description="Each replaces the whole entry of its name.")
    remove: list[Line] = Field([], max_length=100, description="Names of capabilities.")
    status: Literal["active", "suspended", "terminated"] | None = None
    dry_run: DryRun = False


@operation("POST", "/hr/changes")
def hr_propose_change(call: Call, args: PersonnelChange) -> Result:
    """Propose a change to an agent's file as it is on main. An invalid proposal opens nothing and
    returns every problem with its fix. Proposing again replaces your open proposal for that
    agent, so state the whole change."""
    call = _up_to_date(call)
    old = _on_main(call, args.agent)
    if old is None:
        if args.agent in proposals.open_proposals(call.bot, call.caller.name):
            raise conflict(
                f"{args.agent} is not hired yet. Call hr_propose_hire again to revise "
                "that proposal."
            )
        raise UnknownAgentError(call.in_force, args.agent)
    try:
        held = [entry_name(entry) for entry in entries_of(old)]
        if missing := [name for name in args.remove if name not in held]:
            raise invalid(
                f"{args.agent} has no entry {listing(map(show, missing), 'or')} to remove. It has "
                f"{listing(map(str, held)) or 'none'}."
            )
        data = edit(old, args.add, args.remove, args.status)
    except (yaml.YAMLError, UnicodeError, AttributeError, TypeError, RecursionError):
        raise conflict(
            f"The file of {args.agent} on main cannot be changed in place. Ask a human to mend it."
        ) from None
    if data == old:
        raise invalid(
            f"That changes nothing in the file of {args.agent}. Give `add`, `remove` or `status`."
        )
    return proposals.submit(
        call, args.agent, data, f"Change {args.agent}", args.reason, dry_run=args.dry_run
    )


def _up_to_date(call: Call) -> Call:
    return replace(call, now=judging.advance(call.bot))


def _on_main(call: Call, agent: str) -> bytes | None:
    found = (
        call.bot.mirror.file(call.in_force.commit, personnel_path(agent))
        if is_slug(agent)
        else None
    )
    return found[1] if found else None
