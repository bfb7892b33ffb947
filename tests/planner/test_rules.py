"""The rule for a granted repo, held against a model of how the forge reads a rule."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.forge.gitea.planner import allowlists, tags
from bot.forge.gitea.planner.state import RepoProtection, TeamAccess
from bot.forge.gitea.values import Allowlist, Rule, TagRule
from bot.forge.records import RuleRecord

HUMANS, AGENTS = frozenset("abc"), frozenset(["agent-x", "agent-y"])


def some(names):
    return st.frozensets(st.sampled_from(sorted(names)))


def teams(name):
    levels = st.sampled_from(["read", "write"])
    return st.builds(TeamAccess, st.just(name), levels, some(HUMANS), some(AGENTS))


lists = st.builds(Allowlist, st.booleans(), some(HUMANS | AGENTS), some(["red", "blue"]))
rules = st.builds(Rule, st.just("main"), st.booleans(), lists, st.booleans(), lists, lists)
guards = st.builds(
    RepoProtection,
    effective=st.none() | rules,
    writers=some(HUMANS),
    teams=st.tuples(teams("red"), teams("blue")),
)


def admitted(rule, what, protection):
    """Who can push, merge or give a counting approval, if every agent holds write."""
    members = {team.name: team.humans | team.agents for team in protection.teams}
    writers = AGENTS.union(
        protection.writers, *(t.humans for t in protection.teams if t.level == "write")
    )
    if rule and what == "push" and not rule.can_push:
        return set()
    if rule is None or not (listed := getattr(rule, what)).enabled:
        return writers
    named = listed.users.union(*(members[team] for team in listed.teams))
    return named if what == "approve" else named & writers


def closed(protection, record):
    rule = protection.effective or allowlists.in_place_of_none("main")
    return allowlists.closed_to_agents(rule, protection, record, AGENTS)


def keys_push(rule):
    return rule is None or (rule.can_push and (rule.deploy_keys or not rule.push.enabled))


@settings(max_examples=200)
@given(guards)
def test_the_rule_admits_no_agent_and_exactly_the_humans_that_it_did(protection):
    rule, record = closed(protection, RuleRecord())
    for what in allowlists.ALLOWLISTS:
        assert (
            admitted(rule, what, protection)
            == admitted(protection.effective, what, protection) - AGENTS
        )
    assert keys_push(rule) == keys_push(protection.effective)
    again = closed(replace(protection, effective=rule), record)
    assert again == (rule, record)


@settings(max_examples=200)
@given(guards, some(HUMANS), some(AGENTS))
def test_a_listed_team_keeps_its_meaning_as_members_and_agents_come_and_go(
    protection, humans, agents
):
    rule, record = closed(protection, RuleRecord())
    red, blue = protection.teams
    later = replace(protection, teams=(replace(red, humans=humans, agents=agents), blue))
    rule, _ = closed(replace(later, effective=rule), record)
    for what in allowlists.ALLOWLISTS:
        assert admitted(rule, what, later) == admitted(protection.effective, what, later) - AGENTS


def test_a_glob_on_one_of_the_bots_own_repos_is_outranked():
    glob = Rule("*", can_push=True, priority=1)
    protection = RepoProtection((glob,), glob)
    placed = allowlists.place(allowlists.for_vault("main", protection), "main", protection).rule
    assert (placed.name, placed.priority) == ("main", -1)


@given(st.text("ab.+()|{}]$-/", min_size=1, max_size=6), st.text("ab.+/", min_size=1, max_size=6))
def test_a_tag_rule_covers_the_names_of_its_branch_and_no_other(branch, other):
    (rule,) = tags.needed(RepoProtection(branches=frozenset([branch])))
    matches = re.compile(rule.pattern[1:-1]).search
    assert all(matches(prefix + branch) for prefix in ("", "origin/", "upstream/"))
    assert bool(matches(other)) == (other == branch)


@pytest.mark.parametrize(
    ("pattern", "ours"),
    [("v*", 1), ("*", 0), ("/.*/", 0), ("{v*,*main}", 0), ("/^v/", 1), ("main", 1), ("/(/", 1)],
)
def test_a_name_under_the_owners_tag_rule_is_left_to_it(pattern, ours):
    theirs = TagRule(pattern, Allowlist(True, frozenset("a")), 1)
    needed = tags.needed(RepoProtection(tag_rules=(theirs,), branches=frozenset(["main"])))
    assert len(needed) == ours
    assert pattern != "main" or not re.search(needed[0].pattern[1:-1], "main")
