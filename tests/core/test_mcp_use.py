"""`mcp.use` and `mcp_servers`: how they are read, named and compiled."""

import re

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema import OFFICE_TOOLS, Context, Power, compile, read_entry
from policy_schema.catalog.mcp import listed_tools, offered_name
from policy_schema.model.fields import SERVER_PATTERN, TOOL_PATTERN
from policy_schema.read.editing import edit
from policy_schema.read.json_schema import office_schema, personnel_schema
from tests.core.samples import ADA, HEAD, OFFICE, codes, listing, office_with, read

SERVERS = """\
mcp_servers:
  sentry:
    description: Errors from production
    tools: [search_issues, update_issue]
  db:
    tools: [admin.tables/list, update_issue]"""
WITH_SERVERS = office_with(SERVERS)
SEARCH = "mcp.use: [sentry/search_issues]"


def office_problems(servers):
    return read({}, office_with(f"mcp_servers: {servers}")).problems


@pytest.mark.parametrize(
    ("written", "code"),
    [
        ("[sentry/search_issue]", "unknown-tool"),
        ("[sentry/searchIssues]", "unknown-tool"),
        ("[sentri/search_issues]", "unknown-server"),
        ("[Sentry/search_issues]", "unknown-server"),
        ("[sentry__search_issues]", "bad-tool"),
        ("[mcp__office__sentry__search_issues]", "bad-tool"),
        ("[mcp__sentry__search_issues]", "bad-tool"),
        ("[sentry.search_issues]", "bad-tool"),
        ("[search_issues]", "bad-tool"),
        ("sentry/search_issues", "bad-parameters"),
        ("{ tools: [sentry/search_issues] }", "unknown-parameter"),
        ("{ sentry: [search_issues] }", "bad-parameters"),
        ("[sentry/search_issues, sentry/search_issues]", "duplicate-item"),
        ("[sentry/search_issue, sentry/search_issues]", "unknown-tool"),
    ],
)
def test_the_fix_of_a_slip_is_the_entry_that_was_meant(written, code):
    (problem,) = read({ADA: listing(f"mcp.use: {written}")}, WITH_SERVERS).problems
    assert (problem.code, problem.fix) == (code, f"Write `{SEARCH}`.")


@pytest.mark.parametrize(
    ("written", "code", "choices"),
    [
        ("sentry", "bad-tool", "from sentry/search_issues and sentry/update_issue."),
        ("sentry/", "bad-tool", "from sentry/search_issues and sentry/update_issue."),
        ("sentry/*", "bad-tool", "from sentry/search_issues and sentry/update_issue."),
        ("mcp__office__sentry__*", "bad-tool", "from sentry/search_issues and sentry/update_i"),
        ("sentry/search_*", "bad-tool", "from sentry/search_issues."),
        ("'*'", "bad-tool", "db/admin.tables/list"),
        ("update_issue", "bad-tool", "from sentry/update_issue and db/update_issue."),
        ("sentry/delete_issue", "unknown-tool", "sentry/search_issues"),
        ("jira/search_issues", "unknown-server", "has sentry and db."),
        ("'https://me:hunter2@sentry.example/mcp'", "bad-tool", "sentry/search_issues"),
    ],
)
def test_what_names_no_one_tool_gets_the_choices_and_no_guess(written, code, choices):
    (problem,) = read({ADA: listing(f"mcp.use: [{written}]")}, WITH_SERVERS).problems
    assert problem.code == code
    assert choices in problem.fix
    assert "Write" not in problem.fix
    assert "hunter2" not in problem.message


@pytest.mark.parametrize("tool", ["sentry/search_issues", "sentry"])
def test_an_office_without_servers_says_who_can_list_one(tool):
    powers, (problem,) = read_entry({"mcp.use": [tool]}, OFFICE)
    assert not powers
    assert re.search("have a human .* mcp_servers in office.yaml", problem.fix)


@pytest.mark.parametrize(
    ("servers", "code", "hint"),
    [
        ("{ s: { tools: ['*'] } }", "bad-tool", "no wildcard"),
        ("{ s: { tools: ['Create Share'] } }", "bad-tool", "letters"),
        ("{ s: { tools: ['a)'] } }", "bad-tool", "letters"),
        (f"{{ s: {{ tools: [{'a' * 129}] }} }}", "bad-tool", "128"),
        ("{ a/b: { tools: [c] } }", "bad-name", "letters"),
        ("{ s: { tools: [a, A] } }", "duplicate-item", "`tools: [a]`"),
        ("{ s: { tools: [a.b, a_b] } }", "tool-name-clash", "only one"),
        ("{ a: { tools: [b__c] }, a__b: { tools: [c] } }", "tool-name-clash", "Rename"),
        ("{ s: { tools: [a] }, S: { tools: [a] } }", "tool-name-clash", "Rename"),
        ("{ s: { description: Errors } }", "missing-key", "`tools: ["),
        ("{ s: { tool: [a] } }", "unknown-key", "`tools`"),
        ("{ s: { tools: a } }", "wrong-type", "brackets"),
        ("{ s: [a] }", "wrong-type", "{ tools: ["),
        ("[s]", "wrong-type", "{ tools: ["),
        ("{ s: 'https://me:hunter2@s.example' }", "wrong-type", "{ tools: ["),
        ("{ s: { tools: [a], env: { KEY: hunter2 } } }", "unknown-key", "MCP_SERVERS_FILE"),
    ],
)
def test_a_mistake_in_the_list_of_servers_says_what_would_work(servers, code, hint):
    (problem,) = office_problems(servers)
    assert problem.code == code
    assert hint in problem.fix
    assert "hunter2" not in problem.message


@pytest.mark.parametrize(
    "broken", ["mcpServers: { sentry: { tools: [search_issues] } }", "mcp_servers: { sentry: [a] }"]
)
def test_a_list_that_cannot_be_read_is_no_fault_of_the_agents(broken):
    problems = read({ADA: listing(SEARCH)}, office_with(broken)).problems
    assert [problem.file for problem in problems] == ["office.yaml"]


def test_deleting_the_last_tool_or_server_leaves_a_valid_file():
    assert office_problems("") == office_problems("{ s: { tools: null } }") == ()


@settings(max_examples=60, deadline=None)
@given(st.from_regex(SERVER_PATTERN, fullmatch=True), st.from_regex(TOOL_PATTERN, fullmatch=True))
def test_any_tool_that_can_be_listed_gets_a_name_that_the_model_accepts(server, tool):
    name = offered_name(f"{server}/{tool}")
    assert re.fullmatch("[A-Za-z0-9_-]{1,64}", f"mcp__office__{name}")
    assert "__" in name


def test_no_tool_of_the_office_looks_like_another_servers():
    assert not [tool for tool in OFFICE_TOOLS if "__" in tool]


def test_a_name_is_changed_only_where_it_must_be_and_long_ones_stay_apart():
    long = "add_pull_request_review_comment_to_pending_review"
    servers = f"{{ github: {{ tools: [getUser, a-b.c/d, {long}, {long}s] }} }}"
    office = read({}, office_with(f"mcp_servers: {servers}")).office
    names = list(listed_tools(office))
    assert (names[0], names[-1], len(names)) == ("github__a-b_c_d", "github__getUser", 4)
    assert re.fullmatch("github__add_pull_request_review_comment_to_[0-9a-f]{8}", names[1])
    assert listed_tools(office)[names[1]] == f"github/{long}"


def compiled_with(file, office=WITH_SERVERS, **context):
    policy = read({ADA: file}, office).policy
    return compile(policy.agents["ada"], policy.office, Context(**context))


def test_a_granted_tool_is_allowed_each_other_denied_by_name_and_nothing_else_changes():
    result, floor = compiled_with(listing(SEARCH)), compiled_with(HEAD, office_with("org: acme"))
    assert result.mcp_tools == ["sentry__search_issues"]
    others = ["db__admin_tables_list", "db__update_issue", "sentry__update_issue"]
    floor.settings["permissions"]["allow"] += ["mcp__office__sentry__search_issues"]
    floor.settings["permissions"]["deny"] += [f"mcp__office__{name}" for name in others]
    assert (result.settings, result.token_scopes) == (floor.settings, floor.token_scopes)


def test_a_window_gives_a_tool_only_while_it_is_listed_and_the_agent_is_active():
    lent = frozenset({Power("mcp.use", "db/update_issue"), Power("mcp.use", "db/drop")})
    assert compiled_with(HEAD, windows=lent).mcp_tools == ["db__update_issue"]
    assert compiled_with(HEAD + "status: suspended", windows=lent).mcp_tools == []


def test_a_custom_capability_that_took_the_name_keeps_its_meaning():
    office = office_with(f"custom_capabilities: {{mcp.use: {{includes: [mail.read]}}}}\n{SERVERS}")
    assert read({ADA: listing("mcp.use")}, office).agents["ada"].powers == {Power("mail.read")}
    (problem,) = read({ADA: listing(SEARCH)}, office).problems
    assert "have a human rename it" in problem.fix
    assert codes(read({ADA: listing("mcp.use")}, WITH_SERVERS).problems) == ["missing-parameters"]


def test_the_schemas_take_the_keys_and_refuse_a_wildcard():
    for schema, text, good in (
        (office_schema(), WITH_SERVERS, "[search_issues"),
        (personnel_schema(), listing(SEARCH), "[sentry/search_issues"),
    ):
        validator = jsonschema.Draft202012Validator(schema)
        assert validator.is_valid(yaml.safe_load(text))
        assert not validator.is_valid(yaml.safe_load(text.replace(good, f"{good}*")))


def test_a_tool_is_added_in_place():
    old = listing(f"{SEARCH}  # for triage")
    new = edit(old.encode(), [{"mcp.use": ["db/update_issue", "sentry/search_issues"]}], (), None)
    assert new.decode() == old.replace("issues]", "issues, db/update_issue]")
