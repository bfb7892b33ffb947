"""The rule for a granted repo, held against a model of how the forge reads a rule."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.forge.types import Allowlist, Rule, TagRule
from bot.reconcile import protection, tags
from bot.reconcile.state import Guard, Kept, TeamAccess

HUMANS, AGENTS = frozenset("abc"), frozenset(["agent-x", "agent-y"])


def some(names):
    return st.frozensets(st.sampled_from(sorted(names)))


def teams(name):
    levels = st.sampled_from(["read", "write"])
    return st.builds(TeamAccess, st.just(name), levels, some(HUMANS), some(AGENTS))


lists = st.builds(Allowlist, st.booleans(), some(HUMANS | AGENTS), some(["red", "blue"]))
rules = st.builds(Rule, st.just("main"), st.booleans(), lists, st.booleans(), lists, lists)
guards = st.builds(
    Guard,
    effective=st.none() | rules,
    writers=some(HUMANS),
    teams=st.tuples(teams("red"), teams("blue")),
)


def admitted(rule, what, guard):
    """Who can push, merge or give a counting approval, if every agent holds write."""
    members = {team.name: team.humans | team.agents for team in guard.teams}
    writers = AGENTS.union(guard.writers, *(t.humans for t in guard.teams if t.level == "write"))
    if rule and what == "push" and not rule.can_push:
        return set()
    if rule is None or not (listed := getattr(rule, what)).enabled:
        return writers
    named = listed.users.union(*(members[team] for team in listed.teams))
    return named if what == "approve" else named & writers


def closed(guard, kept):
    rule = guard.effective or protection.in_place_of_none("main")
    return protection.closed_to_agents(rule, guard, kept, AGENTS)


def keys_push(rule):
    return rule is None or (rule.can_push and (rule.deploy_keys or not rule.push.enabled))


@settings(max_examples=200)
@given(guards)
def test_the_rule_admits_no_agent_and_exactly_the_humans_that_it_did(guard):
    rule, kept = closed(guard, Kept())
    for what in protection.ALLOWLISTS:
        assert admitted(rule, what, guard) == admitted(guard.effective, what, guard) - AGENTS
    assert keys_push(rule) == keys_push(guard.effective)
    again = closed(replace(guard, effective=rule), kept)
    assert again == (rule, kept)


@settings(max_examples=200)
@given(guards, some(HUMANS), some(AGENTS))
def test_a_listed_team_keeps_its_meaning_as_members_and_agents_come_and_go(guard, humans, agents):
    rule, kept = closed(guard, Kept())
    red, blue = guard.teams
    later = replace(guard, teams=(replace(red, humans=humans, agents=agents), blue))
    rule, _ = closed(replace(later, effective=rule), kept)
    for what in protection.ALLOWLISTS:
        assert admitted(rule, what, later) == admitted(guard.effective, what, later) - AGENTS


def test_a_glob_on_one_of_the_bots_own_repos_is_outranked():
    glob = Rule("*", can_push=True, priority=1)
    guard = Guard((glob,), glob)
    placed = protection.place(protection.for_vault("main", guard), "main", guard).rule
    assert (placed.name, placed.priority) == ("main", -1)


@given(st.text("ab.+()|{}]$-/", min_size=1, max_size=6), st.text("ab.+/", min_size=1, max_size=6))
def test_a_tag_rule_covers_the_names_of_its_branch_and_no_other(branch, other):
    (rule,) = tags.needed(Guard(branches=frozenset([branch])))
    matches = re.compile(rule.pattern[1:-1]).search
    assert all(matches(prefix + branch) for prefix in ("", "origin/", "upstream/"))
    assert bool(matches(other)) == (other == branch)


@pytest.mark.parametrize(
    ("pattern", "ours"),
    [("v*", 1), ("*", 0), ("/.*/", 0), ("{v*,*main}", 0), ("/^v/", 1), ("main", 1), ("/(/", 1)],
)
def test_a_name_under_the_owners_tag_rule_is_left_to_it(pattern, ours):
    theirs = TagRule(pattern, Allowlist(True, frozenset("a")), 1)
    needed = tags.needed(Guard(tag_rules=(theirs,), branches=frozenset(["main"])))
    assert len(needed) == ours
    assert pattern != "main" or not re.search(needed[0].pattern[1:-1], "main")
