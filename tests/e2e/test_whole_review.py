"""Requests for changes, open windows, the waiver and an upgrade, on one office."""

import secrets
from functools import cache

import pytest

from bot.office import admin, approvals, hr, mail
from bot.office.operation import Call, Caller
from bot.reconcile import passes
from bot.reconcile.one_pass import chore_ids
from bot.repo import packs
from bot.review import approvals as digests
from bot.review.first_digest import first_digest
from bot.reviewing import review_pulls
from bot.store import ledger
from bot.store.reviews import Reviewed
from bot.trust import by_operator
from bot.trust.who_can import who_can
from tests.e2e.authority import (
    forge_status,
    founded,
    look,
    merged,
    push_to,
    push_to_main,
)
from tests.e2e.github_office import on_both_forges
from tests.e2e.office import Office, reads, writes

EGRESS = {"net.egress": ["api.example.org"]}


@pytest.fixture(scope="module")
def firms(new_office):
    return cache(lambda kind: staffed(new_office(kind)))


@pytest.fixture
def firm(firms, forge_kind):
    return firms(forge_kind)


def staffed(office):
    office.add_repo("billing")
    office.add_repo("vault-tools")
    files = office.file(office.slug("hr"), "hr.propose", "mail.read")
    for name in ("lent", "asker", "leaver"):
        files |= office.file(office.slug(name), "approval.request")
    office.found(files)
    office.give("carol", "policy", "write")
    return office


def call(office, tool, model, by, **arguments):
    now = office.bot.in_force()
    caller = Caller(by, by in now.policy.agents, frozenset(), now.powers(by))
    return tool.run(Call(office.bot, now, caller), model(**arguments))


def ask_for_changes(office, number, by, text="Not billing", **more):
    body = {"event": "REQUEST_CHANGES", "body": text, **more}
    return by.call("POST", f"/repos/{office.policy}/pulls/{number}/reviews", json=body)


def ask(office, name, capability=None, **more):
    kind = "capability.window" if capability else "budget.override"
    fields = {"kind": kind, "reason": "close", "capability": capability, **more}
    return call(office, approvals.approval_request, approvals.Ask, office.slug(name), **fields)


def window(office, name, capability=None, **more):
    fields = {"id": ask(office, name, capability, **more)["id"], "decision": "approve"}
    return call(office, approvals.approval_decide, approvals.Decision, "alice", **fields)


def end(office, opened):
    return call(office, approvals.window_close, approvals.OneRequest, "alice", id=opened["id"])


@on_both_forges
def test_a_request_for_changes_holds_a_widening_through_a_push_and_past_a_merge(firm):
    office, ada = firm, firm.slug("held")
    number = office.propose(office.file(ada, writes("billing")))
    ask_for_changes(office, number, office.carol)
    assert look(office, number) == "success"

    ask_for_changes(office, number, office.alice)
    assert look(office, number) == "pending"
    assert "alice asked for changes" in office.admin.status(office.policy, number)["description"]
    push_to(office, number, office.file(ada, reads("billing")))
    assert look(office, number) == "pending"
    assert office.bob.merge(office.policy, number).status_code == 405

    forge_status(office, number)
    with office.trusting_any_status():
        merged(office, number, office.bob)
    office.catch_up()
    assert ada not in office.bot.in_force().policy.agents
    assert "approved nothing:** alice had asked for changes" in office.comment(number)
    office.land({f"agents/{ada}/personnel.yaml": None})


@on_both_forges
def test_a_request_for_changes_never_holds_a_narrowing(firm):
    office, leaver = firm, firm.slug("leaver")
    number = office.propose(office.file(leaver))
    review = ask_for_changes(office, number, office.alice)["id"]
    assert look(office, number) == "success"
    assert "is not held, but alice asked for changes" in office.comment(number)
    assert ("dismiss it and merge" in office.comment(number)) == office.on_github
    if office.on_github:
        assert office.bob.merge(office.policy, number).status_code == 405
        office.dismiss(office.bob, number, review)
    merged(office, number, office.bob)
    office.catch_up()
    assert office.bot.in_force().powers(leaver) == frozenset()
    assert "approved nothing" not in office.comment(number)


def test_a_proposing_agent_reads_the_reviewers_words_until_the_reviewer_approves(firm):
    office, me, new = firm, firm.slug("hr"), firm.slug("new")

    def propose(capability):
        fields = {"agent": new, "name": "N", "role": "r", "reason": "x"}
        return call(office, hr.hr_propose_hire, hr.Hire, me, **fields, capabilities=[capability])

    def inbox():
        return call(office, mail.mail_inbox, mail.MailFilter, me)

    number, path = propose(writes("billing"))["number"], f"agents/{new}/personnel.yaml"
    line = {"path": path, "new_position": 2, "body": "A real role, please"}
    ask_for_changes(office, number, office.alice, "Read is *enough*", comments=[line])
    ask_for_changes(office, number, office.carol, "Ask for hr.propose instead")
    look(office, number)

    (mine,) = call(office, hr.hr_agent_personnel, hr.PersonnelQuery, me)["proposals"]
    (asked,) = mine["changes_requested"]
    assert (mine["review"], asked["by"], asked["text"]) == ("pending", "alice", "Read is *enough*")
    assert asked["comments"] == [{"file": path, "line": 2, "text": "A real role, please"}]
    del mine["comments"], mine["earlier_comments"]
    assert inbox()["proposals"] == [mine]
    assert propose(reads("billing"))["changes_requested"][0]["by"] == "alice"

    office.alice.approve(office.policy, number)
    assert look(office, number) == "success"
    assert inbox() == {"threads": []}

    office.admin.call("DELETE", f"/repos/{office.policy}/issues/{number}")
    assert inbox() == {"threads": []}
    review_pulls(office.bot)
    assert (
        call(office, hr.hr_agent_personnel, hr.PersonnelQuery, me)["proposals"][0]["state"]
        == "closed"
    )
    with office.bot.store.begin() as session:
        assert not session.get_one(Reviewed, number).open


@on_both_forges
def test_removing_the_other_approver_waives_the_review_for_nothing_else(firm):
    office, ada = firm, firm.slug("rider")
    alone = office.office_yaml(approvers=["bob"])
    assert office.state(office.propose(alone)) == "success"

    number = office.propose(alone | office.file(ada, "hr.propose"))
    assert office.state(number) == "pending"
    assert "To remove alice without their review" in office.comment(number)
    forge_status(office, number)
    with office.trusting_any_status():
        merged(office, number, office.bob)
    office.catch_up()
    assert ada not in office.bot.in_force().policy.agents
    assert "lacked 1 approving review" in office.comment(number)
    office.land(office.office_yaml() | {f"agents/{ada}/personnel.yaml": None})


@on_both_forges
def test_an_open_window_counts_in_a_pull_requests_risk_as_of_its_merge(firm):
    office, lent = firm, firm.slug("lent")
    number = office.propose(office.file(lent, "approval.request", reads("billing")))
    assert office.state(number) == "success"
    passes.reconcile(office.bot)

    opened = window(office, "lent", EGRESS, hours=168)
    assert chore_ids(office.bot), "the server would not look at the pull request again"
    assert look(office, number) == "pending"
    assert "High risk" in office.comment(number)
    assert "with an open window" in office.comment(number)

    # By this machine's clock, which also times the window. The fake's would run ahead of it.
    Office.next_second(office)
    forge_status(office, number)
    with office.trusting_any_status():
        merged(office, number)
    end(office, opened)
    office.catch_up()
    assert office.grant(lent, "billing") is None

    Office.next_second(office)
    again = office.propose({"README.md": "Approves what waits\n"})
    merged(office, again)
    window(office, "lent", EGRESS)
    office.catch_up()
    assert office.grant(lent, "billing") == "read"


@on_both_forges
def test_a_request_is_judged_without_other_windows_and_rated_with_them(firm):
    office = firm
    short = window(office, "asker", writes("billing"), hours=1)
    long = ask(office, "asker", reads("billing"), hours=168)
    assert [c["text"] for c in long["changes"]] == ["can now clone and read billing"]
    assert ask(office, "asker", writes("billing"), hours=168)["risk"] == "medium"
    assert ask(office, "asker", EGRESS)["risk"] == "high"
    end(office, short)
    assert ask(office, "asker", EGRESS)["risk"] == "medium"

    risks = [ask(office, "asker", usd=usd)["risk"] for usd in (20, 200, 1_000_000)]
    assert risks == ["low", "medium", "high"]
    assert window(office, "asker", usd=20)["risk"] == "low"
    assert ask(office, "asker", usd=20)["risk"] == "medium"


def test_equal_overrides_add_up_and_a_write_window_names_the_rule_that_stays(firm):
    opened = [window(firm, "asker", usd=100) for _ in range(3)]
    assert [each["risk"] for each in opened] == ["medium", "medium", "high"]
    for each in opened:
        end(firm, each)
    assert "outlasts the window" in str(ask(firm, "asker", writes("billing"))["warnings"])


@on_both_forges
def test_trust_and_validate_count_an_open_window(office):
    ada = office.slug("ada")
    founded(office, files=office.file(ada, "approval.request"))
    window(office, "ada", EGRESS, hours=168)
    wider = office.file(ada, "approval.request", reads("billing"))
    assert call(office, admin.policy_validate, admin.Draft, "alice", files=wider)["risk"] == "high"

    commit = push_to_main(office, wider)
    offer = by_operator.offer(office.bot)
    assert offer.waiting.risk == "high"

    by_operator.accept(office.bot, offer, "olga")
    (held,) = who_can(office.bot, "billing", None)
    assert (held.proposed_by, held.waited_since, held.approved_by) == (None, commit[:7], "olga")


@on_both_forges
def test_a_power_that_waited_keeps_its_proposer_and_its_risk(office):
    me = office.slug("hr")
    founded(office, files=office.file(me, "hr.propose"))
    more = {"agent": me, "add": [reads("billing")], "reason": "To look"}
    own = call(office, hr.hr_propose_change, hr.PersonnelChange, me, **more)["number"]
    with office.unprotected():
        merged(office, own)
    office.catch_up()
    assert who_can(office.bot, "billing", None) == []

    typo = office.propose({"README.md": "A typo\n"})
    assert office.state(typo) == "pending"
    assert "proposes to widen its own powers" in office.comment(typo)
    office.merge(typo)
    office.catch_up()

    (held,) = who_can(office.bot, "billing", None)
    assert (held.proposed_by, held.waited_since, held.pull) == (me, f"#{own}", typo)
    with office.bot.store.begin() as session:
        (event,) = ledger.search(session, agent=me, kind="power.granted", limit=1)
    assert (event.data["proposer"], event.data["waited_since"]) == (me, f"#{own}")


def test_the_approval_of_an_account_that_was_since_shut_does_not_count(office, gitea):
    dana = gitea.create_user(office.slug("dana"))
    founded(office, approvers=["bob", dana.login])
    number = office.propose(office.file(office.slug("ada"), "hr.propose"))
    dana.approve(office.policy, number)
    for active, locked, state in (
        (False, False, "pending"),
        (True, True, "pending"),
        (True, False, "success"),
    ):
        fields = {"login_name": dana.login, "active": active, "prohibit_login": locked}
        office.admin.call("PATCH", f"/admin/users/{dana.login}", json=fields)
        assert look(office, number) == state


def test_ending_a_window_says_whether_the_forge_followed(firm):
    office, asker = firm, firm.slug("asker")
    first, second = (window(office, "asker", reads(repo)) for repo in ("billing", "vault-tools"))
    passes.reconcile(office.bot)

    ended = end(office, first)
    assert (ended["open"], ended["failed"], len(ended["actions"])) == (False, False, 1)
    assert office.grant(asker, "billing") is None

    refused = office.connect(POLICYBOT_FORGE_TOKEN=office.carol.token)
    lead = Call(refused, refused.in_force(), Caller("alice", False, frozenset()))
    ended = approvals.window_close.run(lead, approvals.OneRequest(id=second["id"]))
    assert (ended["open"], ended["failed"]) == (False, True)
    assert ended["findings"][0]["kind"] == "failed"
    assert office.grant(asker, "vault-tools") == "read"
    passes.reconcile(office.bot)
    assert office.grant(asker, "vault-tools") is None


@pytest.mark.parametrize("merged_before", [True, False])
def test_what_was_approved_under_the_first_release_comes_into_force(
    firm, monkeypatch, merged_before
):
    """tests/release_digests holds `first_digest` to what the release itself computed."""
    office, ada = firm, firm.slug(f"old{merged_before:d}")
    with monkeypatch.context() as release:
        release.setattr(digests, "digest_of", first_digest)
        number = office.propose(office.file(ada, "hr.propose", budget={"daily_usd": 5}))
        office.alice.approve(office.policy, number)
        assert look(office, number) == "success"
    posted = office.admin.status(office.policy, number)["description"]
    if not merged_before:
        office.next_second()
        assert [look(office, number), look(office, number)] == ["success", "success"]
        assert office.admin.status(office.policy, number)["description"] != posted
    merged(office, number)
    office.catch_up()
    assert office.bot.in_force().is_active(ada)


def test_the_orgs_own_repo_with_a_vaults_name_is_granted_and_left_as_it_is(firm):
    office, ada = firm, firm.slug("tooler")
    office.land(office.file(ada, writes("vault-tools")))
    assert office.grant(ada, "vault-tools") == "write"
    assert not office.can_push(office.agent(ada), "vault-tools")
    assert office.can_push(office.carol, "vault-tools")
    office.sweep()
    assert not office.sweep().done
    assert office.admin.api.get(f"/repos/{office.org}/vault-tools/raw/CLAUDE.md").status_code == 404

    hire = office.propose(office.file("tools"))
    assert office.state(hire) == "failure"
    assert "another slug" in office.comment(hire)


@on_both_forges
def test_a_pull_request_that_is_too_large_is_refused_with_the_fix(firm, monkeypatch):
    monkeypatch.setattr(packs, "MOST_BYTES", 2**20)
    number = firm.propose({"dump.bin": secrets.token_bytes(3 * 2**20)})
    assert firm.state(number) == "failure"
    assert "Take the large files out" in firm.comment(number)
    assert number in [verdict.number for verdict in review_pulls(firm.bot)]


@on_both_forges
def test_a_file_moved_far_down_is_an_error_and_no_firing(firm):
    office, asker = firm, firm.slug("asker")
    ((path, text),) = office.file(asker, "approval.request").items()
    moved = {path: None, f"agents/eu/finance/ap/{asker}/personnel.yaml": text}
    number = office.propose(moved)
    assert office.state(number) == "failure"
    assert f"Move it to `{path}`" in office.comment(number)
