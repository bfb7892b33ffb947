"""Reads office.yaml.

The checks that span keys look at the raw values and skip whatever has the wrong type, so they run
even when the model refuses the file, and every problem is reported at once.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.layout import ACCOUNT_PREFIX, OFFICE_FILE, reserved_for
from policy_schema.model.models import McpServer, Office
from policy_schema.model.problems import Place, Problem, Report, show
from policy_schema.model.yaml_text import flow
from policy_schema.read import raw
from policy_schema.read.definitions import NOTHING_READ, read_definitions, vocabulary
from policy_schema.read.document import load
from policy_schema.read.mcp_servers import offered_names_are_distinct
from policy_schema.read.personnel_file import Mention
from policy_schema.read.validation import report_empty, validate

# Left empty, each of these would lift a limit.
_LIMITS = {"roles": "budget", "owners": "max_window_hours", "rules": "max_daily_usd"}
# What taking a repo or a tool off its list leaves behind, in a role or a rule that names it.
_UNLISTED = ("unknown-repo", "unknown-server", "unknown-tool")


class OfficeReading(NamedTuple):
    office: Office | None
    errors: list[Problem]
    names: Vocabulary = NOTHING_READ
    lines: Mapping[str, int] = {}
    mentions: tuple[Mention, ...] = ()
    # See `Reading.repos`.
    repos: tuple[str, ...] | None = None
    mcp_servers: Mapping[str, McpServer] | None = None


def read_office_file(content: bytes) -> OfficeReading:
    report = Report(OFFICE_FILE)
    data = load(content, report)
    if data is None:
        return OfficeReading(None, report.problems)
    office = validate(Office, data, report)
    for check in (
        _no_item_twice,
        _no_agent_decides,
        _accounts_are_distinct,
        _no_reserved_repo,
        _no_empty_limit,
        _rules_and_owners_cover_something,
        offered_names_are_distinct,
    ):
        check(data, report)
    names, _, inner_lines, mentions = read_definitions(data, report)
    lines = {".".join(map(str, place)): mark.line + 1 for place, mark in report.keys.items()}
    lines |= inner_lines
    if errors := report.problems:
        reading = OfficeReading(None, errors, names, lines, mentions)
        if office and all(error.code in _UNLISTED for error in errors):
            return reading._replace(repos=office.repos, mcp_servers=office.mcp_servers)
        return reading
    assert office
    return OfficeReading(office, [], vocabulary(office), lines, mentions)


def _adopted(data: dict[str, Any]) -> list[tuple[str, str]]:
    return [item for item in raw.mapping(data.get("adopt")).items() if isinstance(item[1], str)]


def _parts(data: dict[str, Any], section: str) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each role, rule, server, or entry of owners."""
    given = data.get(section)
    parts = enumerate(raw.items(given)) if section == "owners" else raw.mapping(given).items()
    return (((section, key), part) for key, part in parts if isinstance(part, dict))


def _people(data: dict[str, Any]) -> dict[Place, object]:
    lists: dict[Place, object] = {(key,): data.get(key) for key in ("approvers", "leads")}
    return lists | {(*at, "people"): part.get("people") for at, part in _parts(data, "owners")}


def _no_empty_limit(data: dict[str, Any], report: Report) -> None:
    for section, key in _LIMITS.items():
        for place, part in _parts(data, section):
            if part.get(key, True) is None:
                report_empty(Office, (*place, key), report)


def _rules_and_owners_cover_something(data: dict[str, Any], report: Report) -> None:
    """Refuses a rule or owners that cover nothing, unless an unknown key is the likely cause."""
    for place, part in _parts(data, "owners"):
        if {key for key in part if part[key]} <= {"people", "max_window_hours"}:
            fix = "Add `repos: [...]` or `groups: [...]`, or remove the entry."
            report.error("missing-key", place, "These owners have no repo.", fix)
    for place, part in _parts(data, "rules"):
        if not part.get("never") and part.keys() <= {"why", "except", "never"}:
            message = f"The rule {show(place[-1])} forbids nothing."
            fix = "Add `never: [...]` or `max_daily_usd: 50`, or remove the rule."
            report.error("missing-key", place, message, fix, key=True)


def _no_item_twice(data: dict[str, Any], report: Report) -> None:
    lists = _people(data) | {("repos",): data.get("repos")}
    for section in ("shell_profiles", "repo_groups"):
        lists |= {(section, name): each for name, each in raw.mapping(data.get(section)).items()}
    inner = (("owners", "repos"), ("owners", "groups"), ("rules", "except"))
    for section, key in (*inner, ("mcp_servers", "tools")):
        lists |= {(*place, key): part.get(key) for place, part in _parts(data, section)}
    for place, items in lists.items():
        first: dict[str, tuple[int, str]] = {}
        repeats = [
            item for item in raw.texts(items) if first.setdefault(item[1].lower(), item) is not item
        ]
        fix = "Remove the repeat."
        if repeats and len(first) <= 30:
            fix = f"Write `{flow(place[-1])}: {flow([text for _, text in first.values()])}`."
        for index, text in repeats:
            message = f"{flow(place[-1])} lists {show(text)} twice."
            report.error("duplicate-item", (*place, index), message, fix)


def _no_agent_decides(data: dict[str, Any], report: Report) -> None:
    adopted = {account.lower() for _, account in _adopted(data)}
    for place, logins in _people(data).items():
        key = place[0]
        for index, login in raw.texts(logins):
            if login.lower().startswith(ACCOUNT_PREFIX) or login.lower() in adopted:
                message = f"{show(login)} is an agent's account, and {key} must be humans."
                fix = f"Remove it from {key}."
                report.error("agent-as-approver", (*place, index), message, fix)


def _accounts_are_distinct(data: dict[str, Any], report: Report) -> None:
    owners: dict[str, str] = {}
    for slug, account in _adopted(data):
        owner = owners.setdefault(account.lower(), slug)
        if account.lower().startswith(ACCOUNT_PREFIX):
            owner = account.lower().removeprefix(ACCOUNT_PREFIX)
        if owner != slug:
            message = f"The account {show(account)} belongs to the agent {show(owner)}."
            fix = "Give each agent an account of its own."
            report.error("account-shared", ("adopt", slug), message, fix)


def _no_reserved_repo(data: dict[str, Any], report: Report) -> None:
    policy_repo = str(data.get("policy_repo", Office.model_fields["policy_repo"].default))
    for index, repo in raw.texts(data.get("repos")):
        # A repo that is named like a vault is refused only beside that agent, in the agent's file.
        if (use := reserved_for(repo, policy_repo)) and not use.agent:
            message = f"{show(repo)} is {use.purpose}, which cannot be granted."
            report.error("reserved-repo", ("repos", index), message, "Remove it from repos.")
    if use := reserved_for(policy_repo):
        message = f"{show(policy_repo)} is {use.purpose}, so it cannot hold the policy."
        report.error("reserved-repo", ("policy_repo",), message, "Use another repo.")
