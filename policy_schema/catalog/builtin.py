"""The built-in capabilities, each defined once. CONTRIBUTING.md says how to add one."""

from collections.abc import Iterator, Mapping

from policy_schema.catalog.capability import Capability, Risk
from policy_schema.catalog.commands import command_warnings
from policy_schema.catalog.globs import wider_globs
from policy_schema.catalog.lists import Hosts, Recipients, Repos, ReposByPullRequest
from policy_schema.catalog.mcp import MCP_USE
from policy_schema.catalog.mcp_entry import ServerTools
from policy_schema.catalog.parameters import ANYONE, Amount, Profile
from policy_schema.catalog.profiles import in_short
from policy_schema.catalog.pushing import TOKEN_STAKES, with_token
from policy_schema.model.problems import listing

_GIT = "Bash(git *)"
_EDIT_VAULT = "Edit(/{vault}/**)"
_DOWNLOADERS = ("Bash(curl *)", "Bash(wget *)")
_WRITE_SCOPE = "write:repository"
GIT_IS_A_SHELL = "git can run any program, so this is a full shell."
REVIEWS = (
    "All of `forge.read`, and review pull requests on the listed repos: comment, on lines too, or "
    "request changes. The office never posts an approval for it."
)
BRANCHES = (
    'The gateway lets it push under `<slug>/`. `branches`, such as `["docs/**", "fix-*"]`, adds '
    "globs on the repos of this entry: `*` stays within one part of a name, `**` crosses parts."
)
# In US dollars: the most that an override can be and still be of low, or of medium, risk.
_SMALL_SUM, _LARGE_SUM = 25, 250


def _parent_wildcards(host: str) -> Iterator[str]:
    labels = host.removeprefix("*.").split(".")
    return ("*." + ".".join(labels[start:]) for start in range(1, len(labels)))


def _shorter_commands(command: str) -> Iterator[str]:
    words = command.split(" ")
    return (" ".join(words[:end]) for end in range(1, len(words)))


def _host_warnings(host: str) -> Iterator[str]:
    yield "It can send data out in any address that it fetches; nothing inspects what is sent."
    if host.startswith("*"):
        yield f"Whoever controls any name under {host} can receive its data."


def _sum_risk(usd: str) -> Risk:
    dollars = 0 if usd == ANYONE else float(usd)
    return "high" if dollars > _LARGE_SUM else "medium" if dollars > _SMALL_SUM else "low"


_BUILT_INS = (
    Capability(
        name="vault.write",
        doc="Change its own vault and use git. `CLAUDE.md` and `.office/` stay read-only.",
        sentence=lambda _: "edit its own vault and run git",
        risk=lambda _: "medium",
        warnings=lambda _: (
            GIT_IS_A_SHELL,
            "It can write instructions for its later runs, such as CLAUDE.local.md.",
        ),
        allow=(_EDIT_VAULT, _GIT),
        deny_without=(_EDIT_VAULT,),
        scopes=(_WRITE_SCOPE,),
        runs_commands=True,
    ),
    Capability(
        name="mail.send",
        doc='Mail the agents in `to`. The bare name, like `to: ["*"]`, means anyone.',
        sentence=lambda to: "mail anyone" if ANYONE in to else f"mail {listing(to)}",
        risk=lambda to: "medium" if to == ANYONE else "low",
        parameters=Recipients(),
        tools=("mail_send",),
        wider=lambda _: (ANYONE,),
    ),
    Capability(
        name="mail.read",
        doc="Read its own inbox, answer mail and close threads.",
        sentence=lambda _: "read and answer its own mail",
        tools=("mail_inbox", "mail_read", "mail_reply", "mail_close"),
    ),
    Capability(
        name="office.read",
        doc="See its colleagues, with their roles, status, runs and amount of open mail.",
        sentence=lambda _: "see its colleagues and what they are doing",
        tools=("colleagues_list", "office_overview"),
    ),
    Capability(
        name="forge.read",
        doc=(
            "Clone the listed repos and see their pull requests. Its forge token can also open "
            "issues and comment there."
        ),
        sentence=lambda repos: f"clone and read {listing(repos)}",
        risk=lambda _: "medium",
        warnings=lambda _: (GIT_IS_A_SHELL,),
        parameters=Repos(),
        tools=("forge_list_prs",),
        allow=(_GIT,),
        grant="read",
        runs_commands=True,
        included_in=("forge.write", "forge.review", "forge.issues"),
    ),
    Capability(
        name="forge.write",
        doc=(
            "Push branches to the listed repos and open pull requests. `via` is optional. The deny "
            "rules catch only common spellings of a push to main; branch protection stops the rest."
            f" {BRANCHES} That limits only pushes through the gateway: its forge token has the "
            f"forge's write access, which gives more. {' '.join(TOKEN_STAKES)}"
        ),
        sentence=with_token,
        risk=lambda _: "medium",
        limit="cannot push to or merge into a protected branch",
        stakes=TOKEN_STAKES,
        warnings=lambda _: (
            GIT_IS_A_SHELL,
            "Only branch protection keeps it from pushing to main; the deny rules do not.",
        ),
        parameters=ReposByPullRequest(),
        tools=("forge_open_pr", "forge_list_prs"),
        allow=(_GIT,),
        deny=("Bash(git push * main)", "Bash(git push * HEAD:main)", "Bash(git push origin main)"),
        scopes=(_WRITE_SCOPE,),
        grant="write",
        runs_commands=True,
        wider=wider_globs,
    ),
    Capability(
        name="forge.review",
        doc=(
            f"{REVIEWS} A forge token that can push, if only to a vault, can post one itself. The "
            "forge counts that only where the agent can write."
        ),
        sentence=lambda repos: f"read {listing(repos)} and review pull requests there",
        risk=lambda _: "medium",
        yields_name=True,
        stakes=(
            "A request for changes that it posts with a forge token can hold up a merge, where a "
            "branch rule counts its reviews.",
        ),
        warnings=lambda _: (GIT_IS_A_SHELL,),
        parameters=Repos(),
        tools=("forge_review_pr", "forge_list_prs"),
        allow=(_GIT,),
        grant="read",
        runs_commands=True,
    ),
    Capability(
        name="forge.issues",
        doc=(
            "All of `forge.read`, and open, comment on, label, close and reopen issues on the "
            "listed repos, but not pull requests. The office labels, closes and reopens for it, "
            "since its own grant is read. A label can start a workflow."
        ),
        sentence=lambda repos: (
            f"read {listing(repos)} and open, comment on, label, close and reopen issues there"
        ),
        risk=lambda _: "medium",
        yields_name=True,
        stakes=(
            "The office labels, closes and reopens issues for it, people's included, and a label "
            "can start a workflow.",
        ),
        warnings=lambda _: (GIT_IS_A_SHELL,),
        parameters=Repos(),
        tools=("forge_list_issues", "forge_open_issue", "forge_update_issue", "forge_list_prs"),
        allow=(_GIT,),
        grant="read",
        runs_commands=True,
    ),
    Capability(
        name="hr.propose",
        doc="Read personnel files and propose hires and changes, which an approver has to merge.",
        sentence=lambda _: "read personnel files and propose hires and changes",
        risk=lambda _: "high",
        tools=("hr_agent_personnel", "hr_propose_hire", "hr_propose_change"),
    ),
    Capability(
        name="artifact.publish",
        doc="Hand in reports and other deliverables, which the office commits to its vault.",
        sentence=lambda _: "publish artifacts",
        tools=("artifact_publish", "artifact_list"),
    ),
    Capability(
        name="approval.request",
        doc="Ask a lead for a one-off action, a capability for a limited time, or more budget.",
        sentence=lambda _: "ask a lead for approvals",
        tools=("approval_request",),
    ),
    Capability(
        name="net.egress",
        doc=(
            'Reach the listed hosts. `"*.example.org"` covers subdomains at any depth, but not '
            "`example.org` itself."
        ),
        sentence=lambda hosts: f"reach {listing(hosts)}",
        risk=lambda host: "high" if host.startswith("*") else "medium",
        warnings=_host_warnings,
        parameters=Hosts(),
        allow=(*_DOWNLOADERS, "WebFetch(domain:{target})"),
        deny_without=("WebFetch", *_DOWNLOADERS),
        opens_hosts=True,
        sends_data_out=True,
        wider=_parent_wildcards,
    ),
    Capability(
        name=MCP_USE,
        doc=(
            "Call the listed tools of other MCP servers through the office. Each is written as "
            "`server/tool`, and must stand under `mcp_servers` in office.yaml. There are no "
            "wildcards. A tool runs with the operator's credentials for its server, and counts as "
            "a way to send data out."
        ),
        sentence=lambda tools: f"call the MCP tool{'s' * (len(tools) > 1)} {listing(tools)}",
        risk=lambda _: "medium",
        yields_name=True,
        warnings=lambda _: (
            "It can send data out in a tool's arguments; nothing inspects what is sent.",
            "What a tool returns can hold anyone's words, which it may take for instructions.",
        ),
        parameters=ServerTools(),
        sends_data_out=True,
    ),
    Capability(
        name="shell",
        doc="Run the commands of a shell profile. The bare name means `basic`.",
        sentence=lambda commands: f"run {listing(in_short(commands))}",
        risk=lambda _: "medium",
        warnings=command_warnings,
        parameters=Profile(),
        allow=("Bash({target} *)",),
        runs_commands=True,
        wider=_shorter_commands,
    ),
    Capability(
        name="budget.override",
        doc=(
            "Keep running past a `hard_stop` budget. Only an approved window can grant it. Its "
            f"risk is medium above ${_SMALL_SUM} and high above ${_LARGE_SUM}, counting the "
            "agent's open overrides."
        ),
        sentence=lambda sums: f"spend {listing(f'${usd}' for usd in sums)} past its daily budget",
        risk=_sum_risk,
        parameters=Amount(),
        window_only=True,
    ),
)

CATALOG: Mapping[str, Capability] = {capability.name: capability for capability in _BUILT_INS}
OFFICE_TOOLS = tuple(dict.fromkeys(tool for each in _BUILT_INS for tool in each.tools))
