"""The rule for a granted repo, held against a model of how the forge reads a rule."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.forge.types import Allowlist, Rule
from bot.reconcile import protection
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


def keys_push(rule):
    return rule is None or (rule.can_push and (rule.deploy_keys or not rule.push.enabled))


@settings(max_examples=200)
@given(guards)
def test_the_rule_admits_no_agent_and_exactly_the_humans_that_it_did(guard):
    rule, kept = protection.for_granted_repo("main", guard, Kept(), AGENTS)
    for what in protection.ALLOWLISTS:
        assert admitted(rule, what, guard) == admitted(guard.effective, what, guard) - AGENTS
    assert keys_push(rule) == keys_push(guard.effective)
    again = protection.for_granted_repo("main", replace(guard, effective=rule), kept, AGENTS)
    assert again == (rule, kept)


@settings(max_examples=200)
@given(guards, some(HUMANS), some(AGENTS))
def test_a_listed_team_keeps_its_meaning_as_members_and_agents_come_and_go(guard, humans, agents):
    rule, kept = protection.for_granted_repo("main", guard, Kept(), AGENTS)
    red, blue = guard.teams
    later = replace(guard, teams=(replace(red, humans=humans, agents=agents), blue))
    rule, _ = protection.for_granted_repo("main", replace(later, effective=rule), kept, AGENTS)
    for what in protection.ALLOWLISTS:
        assert admitted(rule, what, later) == admitted(guard.effective, what, later) - AGENTS


def test_a_glob_is_outranked_unless_the_owners_own_exact_rule_lies_behind_it():
    glob = Rule("*", can_push=True, priority=1)
    guard = Guard((glob,), glob)
    rule, _ = protection.for_granted_repo("main", guard, Kept(), AGENTS)
    placed = protection.place(rule, "main", guard, Kept()).rule
    assert (placed.name, placed.priority) == ("main", -1)
    with pytest.raises(protection.CannotProtectError, match="overridden by the rule"):
        protection.place(rule, "main", Guard((glob, Rule("main", priority=2)), glob), Kept())
