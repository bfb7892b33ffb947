"""The planner alone: from what is wanted and what was seen to writes, in their order."""

from dataclasses import replace

import pytest

from bot.forge.gitea.planner.plan import plan
from bot.forge.gitea.planner.state import (
    AgentAccount,
    Observed,
    RepoProtection,
    RepoState,
    TeamAccess,
)
from bot.forge.gitea.values import Allowlist, Rule, TagRule
from bot.forge.plans import Finding
from bot.forge.records import AccountRecord, Bound, StoredRecords
from bot.forge.values import STATUS, ForgeToken, Repo, User
from bot.forge.wanted import EVERYTHING
from tests.planner.wanting import agent, wanted

BOT, ALICE = User(1, "policybot", admin=True), User(2, "alice", created=5)
ADA = User(7, "agent-ada", restricted=True)
RECORD = AccountRecord("agent-ada", "ada", ADA.id, "nonce", confined=True)
BILLING, VAULT, POLICY = (
    Repo(10, "o", "billing"),
    Repo(11, "o", "vault-ada"),
    Repo(12, "o", "policy"),
)
OPEN = RepoProtection(writers=frozenset({"carol"}), branches=frozenset({"main"}))
READER, WRITER = wanted(ada=agent(read=["billing"])), wanted(ada=agent(write=["billing"]))
NOTHING, FIRED = wanted(ada=agent()), wanted(ada=agent(status="terminated"))
GRANT_WRITE, GRANT_READ = "grant agent-ada write on billing", "grant agent-ada read on billing"


def billing(held=None, **fields):
    state = RepoState("billing", "listed", BILLING, grants={ADA.id: held} if held else {})
    return replace(state, **{"protection": OPEN, **fields})


def planned(want, *repos, stored=None, approvers=(), findings=(), **account):
    seen = replace(AgentAccount(RECORD, ADA, want.access_of("ada")), **account)
    stored = stored or StoredRecords()
    return plan(
        want, Observed(EVERYTHING, BOT, "main", stored, (seen,), repos, dict(approvers), findings)
    )


def texts(found):
    return [action.text for action in found.actions]


def said(found, kind):
    return " ".join(finding.text for finding in found.findings if finding.kind == kind)


def test_a_hire_gets_an_account_then_a_vault_then_protection_and_only_then_grants():
    found = planned(WRITER, billing(), RepoState("vault-ada", "vault", None), user=None)
    assert [action.kind for action in found.actions] == [
        "account.created",
        "vault.created",
        "vault.seeded",
        *["protection.set"] * 3,
        *["grant.given"] * 2,
    ]


def test_write_comes_behind_a_rule_and_a_tag_rule_that_list_the_humans_who_could_write():
    protect, tags, grant = planned(WRITER, billing()).actions
    humans, rule = Allowlist(True, frozenset({"carol"})), protect.change.rule
    assert (rule.name, rule.push, rule.merge, rule.approve) == ("main", humans, humans, humans)
    assert [each.allowed for each in tags.rules] == [humans]
    assert grant.text == GRANT_WRITE


def test_what_was_planned_needs_nothing_more_once_it_is_on_the_forge():
    protect, tags, _ = planned(WRITER, billing()).actions
    rule = protect.change.rule
    closed = replace(OPEN, rules=(rule,), effective=rule, tag_rules=tags.rules)
    stored = StoredRecords(rules={BILLING.id: {"main": protect.record}})
    found = planned(WRITER, billing("write", protection=closed), stored=stored)
    assert (found.actions, found.findings) == ((), ())


def test_read_makes_no_rule():
    assert texts(planned(READER, billing())) == [GRANT_READ]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"repo": replace(BILLING, archived=True)}, "is archived"),
        ({"repo": replace(BILLING, mirror=True)}, "is a mirror"),
        ({"protection": replace(OPEN, has_branch=False)}, "has no branch main yet"),
        (
            {"protection": replace(OPEN, rules=(Rule("release", unprotected_files="*.md"),))},
            "clear the unprotected file patterns",
        ),
        (
            {
                "protection": replace(
                    OPEN, teams=(TeamAccess("ops", "admin", frozenset(), frozenset({"agent-ada"})),)
                )
            },
            "an admin through the team ops",
        ),
        (
            {
                "protection": replace(
                    OPEN, tag_rules=(TagRule("*", Allowlist(True, frozenset({"agent-ada"}))),)
                )
            },
            "lets it make a tag named main",
        ),
    ],
)
def test_write_that_cannot_be_protected_is_withheld_and_read_is_given(change, reason):
    found = planned(WRITER, billing(**change))
    assert GRANT_READ in texts(found) and GRANT_WRITE not in texts(found)
    assert reason in said(found, "withheld")


def test_nothing_is_given_where_the_protection_could_not_be_read():
    found = planned(WRITER, billing(protection=None))
    assert texts(found) == []
    assert "could not be read" in said(found, "failed")


@pytest.mark.parametrize(
    ("want", "held", "expected"),
    [
        (NOTHING, "read", "remove agent-ada from billing"),
        (READER, "write", "lower agent-ada to read on billing"),
        (WRITER, "admin", "lower agent-ada to write on billing"),
    ],
)
def test_a_removal_needs_no_reading_of_the_protection(want, held, expected):
    assert texts(planned(want, billing(held, protection=None))) == [expected]


def test_a_grant_on_a_repo_that_the_policy_does_not_list_goes():
    found = planned(WRITER, billing("write", kind="other", protection=None))
    assert texts(found) == ["remove agent-ada from billing"]


@pytest.mark.parametrize("want", [FIRED, wanted(), replace(WRITER, suspended=frozenset({"ada"}))])
def test_an_agent_that_leaves_is_locked_first_and_loses_its_tokens_and_grants(want):
    vault = RepoState("vault-ada", "vault", VAULT, grants={ADA.id: "read"})
    assert texts(planned(want, billing("read"), vault, tokens=(ForgeToken(1, "run"),))) == [
        "lock the account agent-ada",
        "delete 1 forge token of agent-ada",
        "remove agent-ada from billing",
        "remove agent-ada from vault-ada",
    ]


def test_only_a_lock_of_the_bots_own_is_lifted():
    locked = replace(ADA, locked=True)
    ours = planned(NOTHING, user=locked, record=RECORD._replace(locked=True))
    theirs = planned(NOTHING, user=locked)
    assert (texts(ours), texts(theirs)) == (["unlock the account agent-ada"], [])
    assert "only an admin unlocks it" in said(theirs, "withheld")


def test_an_account_with_an_obstacle_is_given_nothing_and_loses_what_it_has():
    found = planned(WRITER, billing("write"), obstacle="it is a site admin")
    assert texts(found) == ["remove agent-ada from billing"]
    assert "it is a site admin" in said(found, "withheld")


def test_a_visit_about_another_agent_gives_this_one_nothing():
    assert texts(planned(WRITER, billing(agents=frozenset({"bea"})))) == []


def test_a_vault_with_wrong_files_is_rewritten_protected_and_given_back_in_that_order():
    want = wanted(ada=agent(instructions="Be brief."))
    vault = RepoState(
        "vault-ada", "vault", VAULT, grants={ADA.id: "write"}, protection=RepoProtection()
    )
    files, protect, grant = planned(want, vault).actions
    assert files.instructions == "Be brief."
    assert "CLAUDE.md" in protect.change.rule.protected_files.split(";")
    assert grant.text == "grant agent-ada write on vault-ada"


def test_a_grant_that_a_team_hides_is_lowered_once():
    team = TeamAccess("devs", "write", frozenset(), frozenset({"agent-ada"}), "write")
    seen = billing("write", protection=replace(OPEN, teams=(team,)))
    assert texts(planned(READER, seen)) == ["lower agent-ada to read on billing"]
    stored = StoredRecords(masked={(BILLING.id, "ada"): "read"})
    assert texts(planned(READER, seen, stored=stored)) == []


@pytest.mark.parametrize(("created", "mergers"), [(ALICE.created, {"alice"}), (4, set())])
def test_the_policy_repo_is_merged_only_by_the_approvers_that_were_bound(created, mergers):
    found = planned(
        NOTHING,
        RepoState("policy", "policy", POLICY, protection=RepoProtection()),
        approvers={"alice": ALICE},
        stored=StoredRecords(bindings={("person", "alice"): Bound(ALICE.id, created=created)}),
    )
    *admitted, main, _ = found.actions
    assert {action.login for action in admitted} == {"policybot", *mergers}
    rule = main.change.rule
    assert (rule.can_push, rule.merge.users, rule.checks) == (False, mergers, {STATUS})
    assert bool(said(found, "withheld")) == (not mergers)


def test_a_failed_read_stays_a_finding_and_leads_to_no_write():
    failure = Finding("failed", "billing: the forge failed", "billing")
    found = planned(WRITER, findings=(failure,))
    assert (found.actions, found.findings) == ((), (failure,))
