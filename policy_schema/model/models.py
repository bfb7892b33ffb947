"""The shape of office.yaml and of a personnel file.

The models check each value alone. Rules that span keys are in `office_file`, and capability
entries are read by the catalog, so that one bad value never hides another problem.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from policy_schema.model.fields import (
    Command,
    HostPath,
    Line,
    Login,
    ModelName,
    Name,
    RepoName,
    ServerName,
    Slug,
    Text,
    ToolName,
    Url,
)
from policy_schema.model.problems import BadValueError

# Deleting the last item leaves the key null. That reads as empty only where empty grants nothing.
_NullIsEmptyText = BeforeValidator(lambda value: "" if value is None else value)
_NullIsEmptyList = BeforeValidator(lambda value: () if value is None else value)
_NullIsEmptyMapping = BeforeValidator(lambda value: {} if value is None else value)


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Run(Model):
    mode: Literal["default", "acceptEdits", "dontAsk"] = Field(
        default="default", description="Claude Code's permission mode."
    )
    model: ModelName | None = Field(default=None, description="The model that the agent runs on.")


class Budget(Model):
    daily_usd: float = Field(
        ge=0, allow_inf_nan=False, description="US dollars a day.", examples=[10]
    )
    mode: Literal["hard_stop", "warn"] = Field(
        default="hard_stop", description="What happens at the limit."
    )


class PersonnelFile(Model):
    """An agent's personnel file, agents/<slug>/personnel.yaml."""

    name: Line = Field(description="What people call the agent.", examples=["Ada"])
    role: Line = Field(description="Its job, in a few words.", examples=["analyst"])
    extends: Line | None = Field(
        default=None, description="One of the roles in office.yaml.", examples=["engineer"]
    )
    status: Literal["active", "suspended", "terminated"] = Field(
        default="active",
        description="An agent that is not active has no powers.",
        examples=["suspended"],
    )
    instructions: Annotated[Text, _NullIsEmptyText] = Field(
        default="", description="Becomes CLAUDE.md in the agent's vault."
    )
    run: Run = Field(default_factory=Run, examples=[{"mode": "default"}])
    budget: Budget | None = Field(
        default=None, description="Omitted: no limit.", examples=[{"daily_usd": 10}]
    )
    capabilities: Annotated[tuple[Any, ...], _NullIsEmptyList] = Field(
        default=(), description="All that the agent may do.", examples=[[]]
    )


class Reviews(Model):
    medium: int = Field(default=0, ge=0, description="Approving reviews for a medium-risk change.")
    high: int = Field(default=1, ge=0, description="Approving reviews for a high-risk change.")


class Host(Model):
    """The machine that runs the agents."""

    os: Literal["linux", "macos"] = "linux"
    sandbox: bool = Field(default=True, description="Run commands in Claude Code's sandbox.")
    state_dir: HostPath = Field(default="/var/lib/office", description="Hidden from every agent.")
    homes_dir: HostPath = Field(
        default="/srv/office/agents", description="Holds one home for each agent."
    )
    ca_bundle: HostPath = Field(
        default="/etc/ssl/certs/ca-certificates.crt", description="The CA bundle, on Linux."
    )

    @model_validator(mode="after")
    def _folders_are_apart(self) -> Self:
        # Claude Code's deny rules ignore case.
        state, homes = self.state_dir.lower() + "/", self.homes_dir.lower() + "/"
        if state.startswith(homes) or homes.startswith(state):
            message = "One of state_dir and homes_dir lies inside the other."
            raise BadValueError("nested-folders", message, "Use two separate folders.")
        return self


class CustomCapability(Model):
    description: Annotated[Text, _NullIsEmptyText] = Field(
        default="", description="What the bundle is for."
    )
    includes: tuple[Any, ...] = Field(
        min_length=1, description="Entries of built-in capabilities.", examples=[["mail.read"]]
    )

    def __hash__(self) -> int:
        return hash(self.description)


class Role(Model):
    """What the agents that extend it have in common."""

    description: Annotated[Text, _NullIsEmptyText] = Field(
        default="", description="What the role is for."
    )
    instructions: Annotated[Text, _NullIsEmptyText] = Field(
        default="", description="An agent's own instructions follow these."
    )
    run: Run = Field(
        default_factory=Run,
        description="An agent's own replaces it whole.",
        examples=[{"mode": "default"}],
    )
    budget: Budget | None = Field(
        default=None, description="An agent's own replaces it whole.", examples=[{"daily_usd": 10}]
    )
    capabilities: Annotated[tuple[Any, ...], _NullIsEmptyList] = Field(
        default=(), description="An agent holds these beside its own.", examples=[[]]
    )


class Owners(Model):
    """People who must agree before an agent gains anything on their repos."""

    groups: Annotated[tuple[Name, ...], _NullIsEmptyList] = Field(
        default=(), description="Groups from repo_groups.", examples=[["payments"]]
    )
    repos: Annotated[tuple[RepoName, ...], _NullIsEmptyList] = Field(
        default=(), description="Repos, beside those of the groups.", examples=[["billing"]]
    )
    people: tuple[Login, ...] = Field(
        min_length=1, description="Forge logins. Any one of them suffices.", examples=[["pat"]]
    )
    max_window_hours: float | None = Field(
        default=None,
        gt=0,
        allow_inf_nan=False,
        description="The longest window on these repos.",
        examples=[8],
    )


class OfficeRule(Model):
    """What no approval can give."""

    model_config = ConfigDict(serialize_by_alias=True)

    why: Annotated[Text, _NullIsEmptyText] = Field(
        default="", description="Shown to whoever breaks the rule."
    )
    never: Annotated[tuple[Any, ...], _NullIsEmptyList] = Field(
        default=(),
        description="Entries that no agent may hold all at once.",
        examples=[["hr.propose", "net.egress"]],
    )
    max_daily_usd: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        description="Every active agent needs a hard_stop budget no higher.",
        examples=[50],
    )
    except_: Annotated[tuple[Slug, ...], _NullIsEmptyList] = Field(
        default=(), alias="except", description="Agents that it does not bind.", examples=[[]]
    )


class McpServer(Model):
    """Another MCP server. Its address and secrets are the operator's, and never stand here."""

    description: Annotated[Text, _NullIsEmptyText] = Field(
        default="", description="What the server reaches, for those who approve."
    )
    tools: Annotated[tuple[ToolName, ...], _NullIsEmptyList] = Field(
        description="Its only tools that can be granted.", examples=[["search_issues"]]
    )


class Office(Model):
    """The office's settings, office.yaml."""

    version: int = Field(default=1, ge=1, le=1, description="The version of this format.")
    org: Login = Field(description="The organization on the forge.", examples=["my-org"])
    policy_repo: RepoName = Field(default="policy", description="The repo that holds this file.")
    forge_url: Url = Field(
        description="The forge, as runs reach it.", examples=["https://git.example.org"]
    )
    office_url: Url = Field(
        description="policybot, as runs reach it.", examples=["https://office.example.org"]
    )
    approvers: tuple[Login, ...] = Field(
        min_length=1, description="Forge logins who may merge.", examples=[["your-login"]]
    )
    leads: tuple[Login, ...] = Field(
        default_factory=lambda data: data.get("approvers", ()),
        description="Who decides agents' requests. Omitted: the approvers.",
        examples=[[]],
    )
    repos: Annotated[tuple[RepoName, ...], _NullIsEmptyList] = Field(
        default=(), description="The only repos that can be granted.", examples=[[]]
    )
    reviews: Reviews = Field(default_factory=Reviews, examples=[{"medium": 0, "high": 1}])
    host: Host = Field(default_factory=Host, examples=[{"os": "linux"}])
    shell_profiles: Annotated[
        dict[Name, Annotated[tuple[Command, ...], Field(min_length=1)]], _NullIsEmptyMapping
    ] = Field(default={}, description="More profiles, or other lists for the built-in ones.")
    custom_capabilities: Annotated[dict[Name, CustomCapability], _NullIsEmptyMapping] = Field(
        default={}, description="Named bundles of built-in capabilities."
    )
    adopt: Annotated[dict[Slug, Login], _NullIsEmptyMapping] = Field(
        default={}, description="Agents whose forge account exists already, by slug."
    )
    repo_groups: Annotated[
        dict[Name, Annotated[tuple[RepoName, ...], _NullIsEmptyList]], _NullIsEmptyMapping
    ] = Field(default={}, description="Named lists of repos, for `groups` in an entry.")
    roles: Annotated[dict[Name, Role], _NullIsEmptyMapping] = Field(
        default={}, description="What a personnel file can extend."
    )
    owners: Annotated[tuple[Owners, ...], _NullIsEmptyList] = Field(
        default=(), description="Who guards which repos.", examples=[[]]
    )
    rules: Annotated[dict[Name, OfficeRule], _NullIsEmptyMapping] = Field(
        default={}, description="Limits that block a pull request or a window, by name."
    )
    forge_access: Literal["direct", "gateway"] = Field(
        default="direct",
        description="With `gateway` a run holds no forge token: its git goes through policybot.",
        examples=["gateway"],
    )
    mcp_servers: Annotated[dict[ServerName, McpServer], _NullIsEmptyMapping] = Field(
        default={}, description="Other MCP servers, with the tools that `mcp.use` can grant."
    )

    @property
    def by_gateway(self) -> bool:
        return self.forge_access == "gateway"

    def __hash__(self) -> int:
        # The mappings cannot be hashed. Equality still compares them.
        return hash((self.org, self.approvers, self.repos))
