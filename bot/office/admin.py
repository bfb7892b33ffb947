"""Operations for humans and services: read the policy, reconcile, suspend, mint."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from bot.clock import now
from bot.dates import DateError
from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.plans import Outcome
from bot.forge.records import people_of
from bot.forge.wanted import EVERYTHING
from bot.office import choices, tokens
from bot.office.leads import DECIDE, confirm_lead
from bot.office.operation import (
    Arguments,
    Call,
    Id,
    Line,
    Reason,
    Result,
    conflict,
    denied,
    invalid,
    not_found,
    operation,
)
from bot.reconcile import passes
from bot.reconcile.one_pass import plan_for
from bot.review import comment
from bot.trust import judging, suspension
from bot.trust.compiled import compiled
from bot.trust.who_can import answer
from policy_schema.diff.effect import assess
from policy_schema.model.problems import show


class OneAgent(Arguments):
    agent: Line = Field(description="The agent's slug.")


@operation("GET", "/catalog", "policy:read")
def policy_catalog(call: Call, args: Arguments) -> Result:
    """The capabilities, shell profiles, repos and role templates of this office."""
    return choices.catalog(call.in_force.office, call.bot.forge.wording)


@operation("GET", "/agents/{agent}/compiled", "policy:read")
def policy_compiled(call: Call, args: OneAgent) -> Result:
    """An agent's settings, tools, scopes and grants, from the policy in force and open windows."""
    return compiled(call.in_force, args.agent, colleagues=call.caller.sees).as_json()


class Draft(Arguments):
    files: dict[Annotated[str, StringConstraints(min_length=1, max_length=200)], str | None] = (
        Field(
            max_length=1000,
            description="Paths in the policy repo, each with its new text, or null to delete it.",
        )
    )


@operation("POST", "/validate", "policy:read")
def policy_validate(call: Call, args: Draft) -> Result:
    """Validate files laid over main, and show their effect and risk. Changes nothing."""
    for path in args.files:
        # It would match no policy file, and the draft would pass unread.
        if "\\" in path or {"", ".", ".."} & set(path.split("/")):
            raise invalid(
                f"Write {show(path)} from the repo's root, as in agents/ada/personnel.yaml."
            )
    # Main is read and not judged: judging would put merges in force.
    in_force, mirror = call.in_force, call.bot.mirror
    tip = mirror.fetch_branch(in_force.policy_repo.branch)
    if tip is None:
        raise conflict(f"The policy repo has no branch {in_force.policy_repo.branch}.")
    files = {path: None if text is None else text.encode() for path, text in args.files.items()}
    main = mirror.read(mirror.commit(tip).tree, in_force.office)
    merged = mirror.read_with(tip, files, in_force.office)
    assessment = assess(in_force.policy, main, merged, windows=in_force.windows)
    problems = (*assessment.blocking, *assessment.other_problems)
    effect = comment.as_json(assessment.own, problems, call.bot.forge.wording)
    return {"valid": not assessment.blocking, **effect}


class Holders(Arguments):
    what: Line = Field(
        description="A repo, a capability, a repo group, a role, an MCP server, or server/tool."
    )
    at: Line | None = Field(
        None,
        description="A commit of main, a time, or a date, which means the end of that day in UTC.",
    )


@operation("GET", "/who-can", "policy:read")
def who_can(call: Call, args: Holders) -> Result:
    """The agents that hold a repo, a capability, a group's repos, a role's powers or an MCP
    server's tools, each with its line, its approval and its last use on record. `owners` lists the
    owners of that repo or of the group's repos. With a date as `at`, `earlier_that_day` lists what
    was held on that day and had ended before the day did."""
    try:
        return answer(call.bot, args.what, args.at, "`at`").as_json()
    except DateError as error:
        raise invalid(error.sentence) from None
    except ForgeError:
        raise
    except BotError as error:
        raise not_found(error.sentence) from None


class Sweep(Arguments):
    dry_run: bool = Field(False, description="Only list the writes.")


@operation("POST", "/reconcile", "reconcile:run")
def reconcile_run(call: Call, args: Sweep) -> Result:
    """Carry out one full sweep, and report its writes and findings."""
    in_force = judging.advance(call.bot)
    if args.dry_run or call.bot.observing:
        plan = plan_for(call.bot, in_force, EVERYTHING)
        return {**_report(Outcome(list(plan.actions), list(plan.findings))), "dry_run": True}
    return _report(passes.reconcile(call.bot, sweep=True))


class Suspend(OneAgent):
    reason: Reason | None = Field(None, description="Kept in the ledger.")


@operation("POST", "/agents/{agent}/suspend", "agent:suspend")
def agent_suspend(call: Call, args: Suspend) -> Result:
    """Lock an agent out now. Its tokens and windows end for good."""
    return _report(suspension.suspend(call.bot, args.agent, call.caller.name, args.reason or ""))


@operation("POST", "/agents/{agent}/resume", "agent:suspend")
def agent_resume(call: Call, args: OneAgent) -> Result:
    """End a suspension: the agent gets back what the policy in force gives it. Its old tokens and
    windows do not come back."""
    if call.bot.observing:
        raise conflict("This server only observes, and gives no access. Use `policybot resume`.")
    # Any other name may be a service's, which has no account.
    if call.caller.name in people_of(call.in_force.office):
        confirm_lead(call, "agent:suspend")
    return _report(suspension.resume(call.bot, args.agent, call.caller.name))


class NewToken(Arguments):
    user: Annotated[str, StringConstraints(pattern=tokens.LOGIN)] = Field(
        description="A login, or a service's name."
    )
    capabilities: list[Literal[tokens.USER_CAPABILITIES]] = Field(min_length=1, max_length=20)  # type: ignore[valid-type]
    agents: list[Line] = Field([], max_length=1000, description="With run:start: whom it may run.")
    hours: float | None = Field(None, gt=0, le=100_000, description="It never outlives your own.")
    note: Line | None = Field(None, description="What it is for.")


@operation("POST", "/tokens", "token:admin")
def token_create(call: Call, args: NewToken) -> Result:
    """Mint a token with some of your own capabilities. The reply shows it, once."""
    me = call.caller
    if beyond := sorted(set(args.capabilities) - me.capabilities):
        raise denied(f"You do not hold {beyond[0]}, so cannot give it.", beyond[0])
    if tokens.RUN in args.capabilities and not args.agents:
        raise invalid(f"With {tokens.RUN}, give the `agents` that the token may run.")
    if others := sorted(set(args.agents) - me.runs):
        raise denied(f"You may not run {show(others[0])}, so cannot let another.", tokens.RUN)
    if DECIDE in args.capabilities:
        if args.user.lower() != me.name:
            raise denied("A token that decides requests can only be minted for yourself.", DECIDE)
        confirm_lead(call)
    ends = [me.expires, now() + timedelta(hours=args.hours) if args.hours else None]
    expires = min(filter(None, ends), default=None)
    with call.bot.store.begin() as session:
        token, secret = tokens.for_user(
            session,
            call.in_force,
            args.user,
            args.capabilities,
            me.name,
            expires,
            args.note or "",
            args.agents,
        )
    return {**tokens.as_json(token), "token": secret}


@operation("GET", "/tokens", "token:admin")
def token_list(call: Call, args: Arguments) -> Result:
    """List the live tokens, without their secrets."""
    with call.bot.store.begin() as session:
        return {"tokens": [tokens.as_json(token) for token in tokens.listed(session)]}


class OneToken(Arguments):
    id: Id


@operation("DELETE", "/tokens/{id}", "token:admin")
def token_revoke(call: Call, args: OneToken) -> Result:
    """Revoke a token."""
    with call.bot.store.begin() as session:
        token = tokens.revoke(session, args.id, call.caller.name)
    if token is None:
        raise not_found(f"There is no token {args.id}.")
    return tokens.as_json(token)


def _report(outcome: Outcome) -> Result:
    return {
        "failed": outcome.failed,
        "actions": [action.as_json() for action in outcome.done],
        "findings": [vars(finding) for finding in outcome.findings],
    }
