"""The operations of a runner: a machine that runs named agents, with no database or forge token."""

from pydantic import Field

from bot.office import run_reports, run_starts
from bot.office.admin import OneAgent
from bot.office.operation import Arguments, Call, Id, Result, denied, not_found, operation
from bot.office.tokens import RUN
from bot.run_messages import RunReport, RunRequest
from policy_schema.model.problems import listing, show


@operation("GET", "/agents/{agent}/run-plan", RUN)
def run_plan(call: Call, args: OneAgent) -> Result:
    """What a run of the agent would be started with. Starts nothing."""
    _require_named(call, args.agent)
    return run_starts.plan(call.bot, args.agent, elsewhere=True)[1].model_dump(mode="json")


class NewRun(OneAgent, RunRequest):
    model_config = Arguments.model_config


@operation("POST", "/runs", RUN)
def run_start(call: Call, args: NewRun) -> Result:
    """Start a run's lease. The reply holds its plan and its two tokens, which die with it."""
    _require_named(call, args.agent)
    me = call.caller
    assert me.token_id
    return run_starts.start(call.bot, args.agent, args, me.name, me.token_id).model_dump(
        mode="json"
    )


class ReportOnRun(Arguments, RunReport):
    model_config = Arguments.model_config
    id: Id = Field(description="The run.")


@operation("POST", "/runs/{id}/reports", RUN)
def run_report(call: Call, args: ReportOnRun) -> Result:
    """Say what a run did, and renew its lease or end it. Stop the agent if the reply has `stop`."""
    assert call.caller.token_id
    try:
        return run_reports.take(call.bot, args.id, args, call.caller.token_id).model_dump()
    except run_reports.UnknownRunError as error:
        raise not_found(error.sentence) from None


def _require_named(call: Call, agent: str) -> None:
    """Before the agent is looked up, so that the answer tells of no other."""
    if agent not in call.caller.runs:
        named = listing(sorted(call.caller.runs), most=20) or "no agent"
        raise denied(f"This token may run {named}, and not {show(agent)}.", RUN)
