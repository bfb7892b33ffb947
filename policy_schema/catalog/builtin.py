"""The built-in capabilities, each defined once. CONTRIBUTING.md says how to add one."""

import re
from collections.abc import Iterator, Mapping, Sequence

from policy_schema.catalog.capability import Capability
from policy_schema.catalog.lists import Hosts, Recipients, Repos, ReposByPullRequest
from policy_schema.catalog.parameters import ANYONE, Amount, Profile
from policy_schema.catalog.profiles import BASIC
from policy_schema.problems import listing

_GIT = "Bash(git *)"
_EDIT_VAULT = "Edit(/{vault}/**)"
_DOWNLOADERS = ("Bash(curl *)", "Bash(wget *)")
_WRITE_SCOPE = "write:repository"
_GIT_IS_A_SHELL = "git can run any program, so this is a full shell."
_RUNS_CODE = re.compile(
    r"(ba|da|z|k|fi)?sh|python[0-9.]*|pip[0-9.]*|pipx|pytest|uvx?|poetry|tox|node|npm|npx|yarn|pnpm"
    r"|bunx?|deno|ruby|gem|bundle|perl|php|lua|java|mvn|gradle|go|cargo|dotnet|make|docker|git"
    r"|env|xargs|find|g?awk|sed|sort|split|tar|rg|ssh"
)


def _parent_wildcards(host: str) -> Iterator[str]:
    labels = host.removeprefix("*.").split(".")
    return ("*." + ".".join(labels[start:]) for start in range(1, len(labels)))


def _shorter_commands(command: str) -> Iterator[str]:
    words = command.split(" ")
    return (" ".join(words[:end]) for end in range(1, len(words)))


def _commands(commands: Sequence[str]) -> str:
    if set(BASIC) <= set(commands):
        others = [command for command in commands if command not in BASIC]
        return listing([*others, "the basic file and text tools"])
    return listing(commands)


def _host_warnings(host: str) -> Iterator[str]:
    yield "curl and wget become usable, for uploads too; nothing inspects what is sent."
    if host.startswith("*"):
        yield f"Whoever controls any name under {host} can receive its data."


def _command_warnings(command: str) -> Iterator[str]:
    if _RUNS_CODE.fullmatch(command.split(" ")[0].rpartition("/")[2]):
        yield "Its shell profile has a command that can run any code."


_BUILT_INS = (
    Capability(
        name="vault.write",
        doc="Change its own vault and use git. `CLAUDE.md` and `.office/` stay read-only.",
        sentence=lambda _: "edit its own vault and run git",
        risk=lambda _: "medium",
        warnings=lambda _: (
            _GIT_IS_A_SHELL,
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
        doc="Clone the listed repos and see their pull requests.",
        sentence=lambda repos: f"clone and read {listing(repos)}",
        risk=lambda _: "medium",
        warnings=lambda _: (_GIT_IS_A_SHELL,),
        parameters=Repos(),
        tools=("forge_list_prs",),
        allow=(_GIT,),
        grant="read",
        runs_commands=True,
        included_in=("forge.write",),
    ),
    Capability(
        name="forge.write",
        doc=(
            "Push branches to the listed repos and open pull requests. `via` is optional. The deny "
            "rules catch only common spellings of a push to main; branch protection stops the rest."
        ),
        sentence=lambda repos: f"push branches and open pull requests on {listing(repos)}",
        risk=lambda _: "medium",
        limit="cannot merge",
        warnings=lambda _: (
            _GIT_IS_A_SHELL,
            "Only branch protection keeps it from pushing to main; the deny rules do not.",
        ),
        parameters=ReposByPullRequest(),
        tools=("forge_open_pr", "forge_list_prs"),
        allow=(_GIT,),
        deny=("Bash(git push * main)", "Bash(git push * HEAD:main)", "Bash(git push origin main)"),
        scopes=(_WRITE_SCOPE,),
        grant="write",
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
        wider=_parent_wildcards,
    ),
    Capability(
        name="shell",
        doc="Run the commands of a shell profile. The bare name means `basic`.",
        sentence=lambda commands: f"run {_commands(commands)}",
        risk=lambda _: "medium",
        warnings=_command_warnings,
        parameters=Profile(),
        allow=("Bash({target} *)",),
        runs_commands=True,
        wider=_shorter_commands,
    ),
    Capability(
        name="budget.override",
        doc="Keep running past a `hard_stop` budget. Only an approved window can grant it.",
        sentence=lambda sums: f"spend {listing(f'${usd}' for usd in sums)} past its daily budget",
        parameters=Amount(),
        window_only=True,
    ),
)

CATALOG: Mapping[str, Capability] = {capability.name: capability for capability in _BUILT_INS}
OFFICE_TOOLS = tuple(dict.fromkeys(tool for each in _BUILT_INS for tool in each.tools))
