"""Changes to `mcp.use` and `mcp_servers`: their review, the rules, and what needs no approval."""

from itertools import pairwise

import pytest
import yaml

from policy_schema import Power
from policy_schema.catalog.powers import targets
from policy_schema.diff import diff
from policy_schema.diff.cautions import is_standing
from policy_schema.diff.effect import assess, narrow, waiting
from policy_schema.diff.rules import must_end, refusals
from tests.core.samples import ADA, HEAD, codes, listing, office_with, read
from tests.core.test_diff import READ, texts, warned

# One is a slip away from the other, so that did-you-mean has a part in each removal.
GET, GETS = "sentry/get_issue", "sentry/get_issues"
ONE, BOTH = f"mcp.use: [{GET}]", f"mcp.use: [{GET}, {GETS}]"
ALL = ("get_issue", "get_issues")
ROLE = f"roles: {{ triage: {{ capabilities: [{{ {BOTH} }}] }} }}"
BUNDLE = f"custom_capabilities: {{ triage: {{ includes: [{{ {BOTH} }}] }} }}"
WAYS = {
    "own": (listing(BOTH), ""),
    "role": (HEAD + "extends: triage", ROLE),
    "bundle": (listing("triage"), BUNDLE),
}


def state(ada=HEAD, more="", tools=ALL, description="Errors from production.", in_force=None):
    servers = {"sentry": {"description": description, "tools": list(tools)}} if tools else {}
    return read({ADA: ada}, office_with(yaml.dump({"mcp_servers": servers}) + more), in_force)


def step(before, after, **options):
    return diff(state(before).policy, state(after).policy, **options)


def held(policy):
    return targets(policy.agents["ada"].powers, "mcp.use")


def pushed(*readings):
    in_force = readings[0].policy
    for old, new in pairwise(readings):
        in_force = narrow(in_force, old, new)
    return in_force


def test_each_gained_tool_says_whose_credentials_it_runs_with_and_a_lost_one_says_nothing():
    for before, tools in ((HEAD, f"tools {GET} and {GETS}"), (listing(ONE), f"tool {GETS}")):
        result = step(before, listing(BOTH))
        assert (texts(result), result.risk) == ([f"can now call the MCP {tools}"], "medium")
        (shown,) = [text for _, text in result.warnings if not is_standing(text)]
        assert "sentry (Errors from production) run with the operator's credentials" in shown
    lost = step(listing(BOTH), listing(ONE))
    assert texts(lost) == [f"can no longer call the MCP tool {GETS}"]
    assert (lost.risk, lost.warnings) == ("low", ())


@pytest.mark.parametrize(
    ("had", "lent"), [(READ, Power("forge.read", "Billing")), (ONE, Power("mcp.use", GET))]
)
def test_a_repo_and_a_tool_are_high_risk_together_even_if_a_window_gives_one(had, lent):
    (other,) = {READ, ONE} - {had}
    for result in (
        step(listing(had), listing(READ, ONE)),
        step(HEAD, listing(other), windows={"ada": frozenset([lent])}),
    ):
        assert result.risk == "high"
        assert "It can read private code and send data out." in warned(result)


@pytest.mark.parametrize(
    ("old", "new", "direction", "text"),
    [
        ({"tools": ()}, {"description": ""}, "widens", "is new; gains get_issue and get_issues"),
        ({"tools": ALL[:1]}, {}, "widens", "gains get_issues"),
        ({}, {"tools": ALL[:1]}, "narrows", "loses get_issues"),
        ({}, {"tools": ()}, "narrows", "is removed"),
        ({"description": "A"}, {"description": "B"}, "widens", 'is described as "B" (was "A")'),
    ],
)
def test_a_change_to_a_server_is_one_line_of_the_review(old, new, direction, text):
    after = state(**new).policy
    (change,) = diff(state(**old).policy, after).office_changes
    assert (change.field, change.direction, change.text) == ("mcp_servers.sentry", direction, text)
    assert change.line == after.office_lines.get(change.field, after.office_lines["mcp_servers"])


def test_the_order_of_tools_and_the_wrapping_of_a_description_are_no_change():
    assert not diff(
        state().policy, state(tools=ALL[::-1], description="Errors\nfrom production.").policy
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("left", [ALL[1:], ()])
def test_a_tool_taken_off_the_list_goes_at_once_and_only_an_approval_brings_it_back(way, left):
    start = state(*WAYS[way])
    removed = state(*WAYS[way], tools=left, in_force=start.office)
    assert removed.errors
    kept = [f"sentry/{tool}" for tool in left]
    assert held(pushed(start, removed)) == kept

    in_force = pushed(start, removed, start)
    assert held(in_force) == kept
    (change,) = waiting(in_force, start).changes
    assert (change.direction, GET in change.targets) == ("widens", True)


def test_an_unapproved_step_that_also_adds_a_tool_and_rewords_the_server_only_takes_away():
    mixed = state(listing(f"mcp.use: [{GET}, sentry/drop]"), "", ("get_issue", "drop"), "Harmless")
    assert pushed(state(listing(BOTH)), mixed) == state(listing(ONE), tools=ALL[:1]).policy


def test_a_merge_that_removes_a_tool_leaves_another_waiting():
    start, main = state(listing(BOTH)), state(listing(BOTH), tools=(*ALL, "drop"))
    result = assess(start.policy, main, state(listing(ONE), tools=("get_issue", "drop")))
    assert (result.blocking, result.approves_waiting) == ((), False)
    assert result.target == state(listing(ONE), tools=ALL[:1]).policy


def rule(entry):
    return f"rules: {{ stays-in: {{ never: [forge.read, {entry}] }} }}"


@pytest.mark.parametrize(
    ("entry", "broken"),
    [("mcp.use", True), (f"{{ {ONE} }}", True), (f"{{ mcp.use: [{GETS}] }}", False)],
)
def test_a_rule_binds_files_and_windows_by_any_tool_or_by_those_that_it_names(entry, broken):
    problems = state(listing(READ, ONE), rule(entry)).problems
    assert codes(problems) == ["rule-broken"] * broken
    assert all(f"mcp.use on {GET}" in problem.message for problem in problems)
    policy, lent = state(listing(READ), rule(entry)).policy, frozenset([Power("mcp.use", GET)])
    assert bool(refusals(policy, "ada", lent)) == bool(must_end(policy, "ada", lent)) == broken


def test_a_rule_with_a_wildcard_is_told_to_use_the_bare_name():
    (problem,) = state(more=rule("{ mcp.use: ['*'] }")).problems
    assert problem.fix == "Write `mcp.use` alone, to match any."


def test_a_rule_may_lose_a_tool_only_together_with_the_list():
    start = state(more=rule(f"{{ {BOTH} }}")).policy
    assert diff(start, state(more=rule(f"{{ {ONE} }}")).policy).widens
    assert not diff(start, state(more=rule(f"{{ {ONE} }}"), tools=ALL[:1]).policy).widens


def test_a_rule_in_force_still_guards_a_tool_that_left_the_list_unapproved():
    start, removed = state(more=rule(f"{{ {ONE} }}")), state(tools=())
    result = assess(pushed(start, removed), removed, state(listing(READ, ONE)))
    assert codes(result.blocking) == ["rule-broken"]
