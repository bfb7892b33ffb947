"""The planner and the receipts when all agents are one machine account."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.forge.gitea.planner import sharing
from bot.forge.gitea.planner.plan import plan
from bot.forge.gitea.planner.state import Machine, Observed, RepoProtection, RepoState, TeamAccess
from bot.forge.plans import NOT_GRANTED, NOT_REVOKED, REVOKE, Finding
from bot.forge.records import Bound, StoredRecords
from bot.forge.values import Repo, User
from bot.forge.wanted import Scope
from bot.reconcile.shared_receipt_lines import lines
from tests.planner import wanting
from tests.planner.wanting import agent

BOT, MACHINE = User(1, "policybot"), User(7, "agents")
OPEN = RepoProtection(writers=frozenset({"carol"}), branches=frozenset({"main"}))
ENTRY = {None: agent(), "read": agent(read=["billing"]), "write": agent(write=["billing"])}
LEVELS = st.sampled_from(list(ENTRY))


def wanted(office=(), suspended=(), **levels):
    agents = {slug: ENTRY[level] for slug, level in levels.items()}
    return wanting.wanted({"forge_access": "gateway", **dict(office)}, suspended, **agents)


def planned(want, held, stored=None, **fields):
    """A pass that is about ada's grant on billing alone."""
    grants, machine = {MACHINE.id: held} if held else {}, Machine(MACHINE)
    state = RepoState(
        "billing", "listed", Repo(10, "o", "billing"), frozenset({"ada"}), None, grants
    )
    accounts = sharing.accounts(machine, want, want.access_by_agent(want.policy.agents))
    repos = (replace(state, **{"protection": OPEN, **fields}),)
    scope, stored = Scope(grants=frozenset({("billing", "ada")})), stored or StoredRecords()
    observed = Observed(scope, BOT, "main", stored, tuple(accounts), repos, {}, (), machine=machine)
    return plan(want, observed)


def grant_changes(found):
    return [action for action in found.actions if action.kind.startswith("grant.")]


@given(LEVELS, LEVELS, LEVELS, LEVELS, st.sets(st.sampled_from(["ada", "bea", "cy"])))
def test_a_pass_for_one_agent_leaves_the_most_that_any_active_one_has(ada, bea, cy, held, stopped):
    levels = {"ada": ada, "bea": bea, "cy": cy}
    active = (level for slug, level in levels.items() if slug not in stopped)
    most = max(active, key=list(ENTRY).index, default=None)
    want = wanted(suspended=stopped, **levels)
    changes = grant_changes(planned(want, held))
    assert [getattr(change, "level", None) for change in changes] == [most] * (held != most)
    assert want.union().get("billing") == most


def test_a_stop_reads_no_protection_and_still_keeps_what_another_agent_needs():
    for bea, texts in (("write", []), ("read", ["lower agents to read on billing"])):
        found = planned(wanted(ada=None, bea=bea), "write", protection=None)
        assert [action.text for action in found.actions if action.phase == REVOKE] == texts


def test_write_is_withheld_without_protection_and_only_the_agent_in_scope_is_told():
    empty = replace(OPEN, has_branch=False)
    found = planned(wanted(ada="write", bea="write"), None, protection=empty)
    assert [action.text for action in found.actions] == ["grant agents read on billing"]
    (withheld,) = (finding for finding in found.findings if finding.kind == "withheld")
    assert withheld.text.startswith("ada is not given write on billing")


def test_a_grant_that_a_team_hides_is_lowered_once_whichever_agent_asks():
    team = TeamAccess("devs", "write", frozenset(), frozenset({"agents"}), "write")
    protection, want = replace(OPEN, teams=(team,)), wanted(ada=None, bea="read")
    (lower,) = grant_changes(planned(want, "write", protection=protection))
    stored = StoredRecords(masked={(10, lower.holder): "read"})
    assert not grant_changes(planned(wanted(ada="read"), "write", stored, protection=protection))


def test_on_direct_it_holds_nothing_and_a_finding_says_why():
    found = planned(wanted({"forge_access": "direct"}, ada="write"), "write")
    assert [action.text for action in found.actions] == ["remove agents from billing"]
    assert [finding.text for finding in found.findings] == [sharing.NEEDS_GATEWAY]


@pytest.mark.parametrize(("docs", "visited"), [(None, True), (10, True), (11, False)])
def test_a_name_that_left_the_list_is_looked_for_under_those_it_may_have_now(docs, visited):
    bound = {("repo", "old"): Bound(10), ("repo", "billing"): Bound(12)}
    stored = StoredRecords(bindings=bound | ({("repo", "docs"): Bound(docs)} if docs else {}))
    scope = sharing.with_other_names(Scope(grants=frozenset({("old", "ada")})), wanted(), stored)
    assert {repo for repo, _ in scope.grants} == {"old", *["docs"] * visited}


def receipt(before, after, *findings, current=None, login="agents"):
    return {x.text: x.outcome for x in lines(before, after, current or after, findings, login)}


def test_a_receipt_claims_no_grant_and_no_protection_while_the_account_waits():
    waits = Finding("withheld", "it waits", agent=NOT_GRANTED)
    assert receipt(wanted(), wanted(ada="write"), waits, login=None) == {
        "set up vault-ada, with CLAUDE.md written and protected": "withheld",
        "give ada write on billing, through the machine account": "withheld",
    }


@pytest.mark.parametrize(
    ("options", "findings", "outcome"),
    [
        ({}, [], "applied"),
        ({}, [Finding("withheld", "it waits", agent=NOT_GRANTED)], "applied"),
        ({}, [Finding("withheld", "a person's", agent=NOT_REVOKED)], "skipped"),
        ({}, [Finding("failed", "refused", "billing")], "failed"),
        ({"login": None}, [], "skipped"),
        ({"current": wanted(ada="read")}, [], "superseded"),
    ],
)
def test_a_removal_is_applied_only_if_the_pass_saw_to_it(options, findings, outcome):
    found = receipt(wanted(ada="read"), wanted(ada=None), *findings, **options)
    assert list(found.values()) == [outcome]


def test_adopting_an_account_asks_nothing_of_the_forge():
    assert receipt(wanted(ada="write"), wanted({"adopt": {"ada": "old"}}, ada="write")) == {}
