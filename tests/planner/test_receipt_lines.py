"""What a receipt says of a merge, given what the pass after it found."""

import pytest

from bot.forge.plans import ELSEWHERE, PROTECTION, Finding, about_owner
from bot.reconcile.receipt_lines import lines
from tests.planner.wanting import agent, wanted

NOBODY, IDLE = wanted(), wanted(ada=agent())
READER, WRITER = wanted(ada=agent(read=["billing"])), wanted(ada=agent(write=["billing"]))
PROTECT, GRANT = "protect the default branch of billing", "grant agent-ada write on billing"
LOCK, REMOVE = "lock agent-ada and delete its tokens", "remove agent-ada from billing"
LEAVE_VAULT = "remove agent-ada from vault-ada"


def receipt(before, after, *findings, current=None, owned=("agent-ada",)):
    found = lines(before, after, current or after, findings, owned)
    return {line.text: line.outcome for line in found}


def test_a_hire_lists_its_account_vault_protection_and_grant():
    assert list(receipt(NOBODY, WRITER).items()) == [
        ("set up the account agent-ada", "applied"),
        ("set up vault-ada, with CLAUDE.md written and protected", "applied"),
        (PROTECT, "applied"),
        (GRANT, "applied"),
    ]


def test_a_firing_lists_all_that_goes():
    assert receipt(WRITER, NOBODY) == dict.fromkeys([LOCK, LEAVE_VAULT, REMOVE], "applied")


def test_a_change_that_asks_nothing_of_the_forge_has_no_line():
    assert receipt(WRITER, wanted(ada=agent(write=["billing"], name="B"))) == {}


def test_a_read_grant_claims_no_protection():
    assert receipt(IDLE, READER) == {"grant agent-ada read on billing": "applied"}


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        (Finding("failed", "why"), {PROTECT: "failed", GRANT: "failed"}),
        (Finding("failed", "why", "billing"), {PROTECT: "failed", GRANT: "failed"}),
        (Finding("failed", "why", "billing", PROTECTION), {PROTECT: "failed", GRANT: "applied"}),
        (Finding("withheld", "why", "billing", "ada"), {GRANT: "withheld"}),
        (Finding("notice", "why", "billing", PROTECTION), {GRANT: "applied"}),
        (Finding("notice", "why", "billing", "ada"), {PROTECT: "applied", GRANT: "applied"}),
        (Finding("failed", "why", "docs"), {PROTECT: "applied", GRANT: "applied"}),
        (Finding("failed", "why", "billing", "bea"), {PROTECT: "applied", GRANT: "applied"}),
        (Finding("failed", "why", ELSEWHERE), {PROTECT: "applied", GRANT: "applied"}),
    ],
)
def test_a_finding_answers_the_lines_about_its_repo_and_agent(finding, expected):
    assert receipt(IDLE, WRITER, finding) == expected


def test_a_failure_outweighs_what_is_withheld_and_gives_its_reason():
    findings = [Finding(kind, f"it {kind}", "billing", "ada") for kind in ("withheld", "failed")]
    (line,) = lines(IDLE, READER, READER, findings, ["agent-ada"])
    assert (line.outcome, line.reason) == ("failed", "it failed")


def test_a_removal_is_not_withheld_by_an_obstacle_to_granting_but_is_by_observing():
    obstacle, observing = Finding("withheld", "gone", "billing"), Finding("withheld", "observing")
    assert receipt(WRITER, IDLE, obstacle) == {REMOVE: "applied"}
    assert receipt(WRITER, IDLE, observing) == {REMOVE: "withheld"}


def test_a_failure_on_the_account_fails_only_its_lock():
    found = receipt(WRITER, NOBODY, Finding("failed", "why", agent="ada"))
    assert found == {LOCK: "failed", LEAVE_VAULT: "applied", REMOVE: "applied"}


def test_what_a_later_change_or_a_suspension_overrides_is_superseded():
    suspended = wanted(suspended=["ada"], ada=agent(write=["billing"]))
    assert receipt(IDLE, WRITER, current=suspended) == {GRANT: "superseded"}
    assert receipt(WRITER, IDLE, current=READER) == {REMOVE: "superseded"}


def test_an_account_that_was_never_the_bots_is_not_said_to_be_locked():
    assert set(receipt(WRITER, NOBODY, owned=()).values()) == {"skipped"}


def test_an_account_that_another_agent_adopts_is_not_said_to_be_locked():
    before = wanted({"adopt": {"ada": "robot"}}, ada=agent(write=["billing"]))
    after = wanted({"adopt": {"bea": "robot"}}, bea=agent())
    found = receipt(before, after, owned=["robot"])
    assert found["lock robot and delete its tokens"] == "superseded"
    assert found["remove robot from billing"] == "applied"


@pytest.mark.parametrize(
    ("findings", "outcome"),
    [([], "applied"), ([Finding("failed", "why", "policy", PROTECTION)], "failed")],
)
def test_new_approvers_have_a_line_about_the_policy_repo(findings, outcome):
    after = wanted({"approvers": ["alice", "bob"]})
    assert receipt(NOBODY, after, *findings) == {"let alice, bob merge in policy": outcome}


@pytest.mark.parametrize(
    ("finding", "outcome"),
    [
        (Finding("withheld", "no account", "policy", about_owner("pat")), "withheld"),
        (Finding("withheld", "another owner", "policy", about_owner("sam")), "applied"),
        (Finding("withheld", "an approver", "policy", PROTECTION), "applied"),
        (Finding("failed", "not read", "policy", PROTECTION), "failed"),
        (Finding("failed", "not read", "policy"), "failed"),
    ],
)
def test_each_new_owner_has_a_line_of_their_own(finding, outcome):
    owned = wanted({"owners": [{"repos": ["billing"], "people": ["Pat"]}]})
    assert receipt(NOBODY, owned, finding) == {"let the owner pat read policy": outcome}
    assert set(receipt(NOBODY, owned, current=NOBODY).values()) == {"superseded"}
    assert receipt(owned, NOBODY) == {}
