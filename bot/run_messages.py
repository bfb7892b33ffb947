"""What the office and a runner tell each other. A run on the bot's machine uses the same.

A runner learns only what its agent's run needs. It ignores a field that it does not know, except
in `host`, where that could be a limit which it would not keep.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from policy_schema import Host

FINISHED, NOT_STARTED = "finished", "could not start"
TIME_LIMIT = "it reached its time limit"
# In characters, of what a run's record keeps.
LONGEST_TEXT, LONGEST_TARGET, LONGEST_NAME = 10_000, 500, 200
CALLS_IN_A_REPORT = 200
LONGEST_RUN_SECONDS = 604_800

# `denied` is by the client's rules, and `refused` by the office.
CallOutcome = Literal["unfinished", "ok", "failed", "denied", "refused"]
_Name = Annotated[str, Field(max_length=LONGEST_NAME)]


class RunMessage(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class RunPlan(RunMessage):
    """How an agent is to run, on any machine. It holds no secret."""

    agent: str
    login: str
    org: str
    forge_url: str
    office_url: str
    by_gateway: bool
    host: Host
    settings: dict[str, Any]
    instructions: str
    model: str | None
    runs_python: bool
    # What is left of a `hard_stop` budget, or why nothing is.
    most_usd: float | None
    over_budget: str | None
    warnings: list[str]


class RunRequest(RunMessage):
    prompt: str = Field("", max_length=LONGEST_TEXT, description="As the record is to keep it.")
    seconds: int = Field(3600, ge=1, le=LONGEST_RUN_SECONDS, description="The time limit.")
    machine: _Name = Field("", description="Where it runs, for the record.")
    variables: list[_Name] = Field([], max_length=100, description="The names that are passed on.")


class RunRepo(RunMessage):
    owner: str
    name: str
    default_branch: str


class StartedRun(RunMessage):
    id: int
    # Each report repeats it. Runners may share a token, and a restored database reuses ids.
    lease: str
    lease_seconds: float
    plan: RunPlan
    office_token: str = Field(repr=False)
    git_token: str = Field(repr=False)
    vault: RunRepo
    # By their names in the policy.
    repos: dict[str, RunRepo]
    warnings: list[str]


class ToolCall(RunMessage):
    number: int = Field(ge=1, le=2**31 - 1, description="Its place in the run.")
    tool: _Name
    target: str = Field("", max_length=LONGEST_TARGET)
    outcome: CallOutcome = "unfinished"


class RunReport(RunMessage):
    """Sending one twice changes nothing."""

    lease: _Name = Field(description="From the run's start.")
    calls: list[ToolCall] = Field([], max_length=CALLS_IN_A_REPORT, description="New or changed.")
    cost_usd: float | None = Field(None, ge=0, le=1e6, description="So far.")
    stop: _Name | None = Field(None, description="Why the runner is stopping the agent.")
    outcome: str | None = Field(None, max_length=LONGEST_TARGET, description="It ends the run.")
    closing: str = Field("", max_length=LONGEST_TEXT, description="The agent's last words.")


class Renewal(RunMessage):
    seconds_left: float
    # Why the agent must stop. Its tokens are gone already.
    stop: str | None
    # Once the run has ended.
    outcome: str | None
    warnings: list[str] = []
