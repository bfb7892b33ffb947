"""Windows under rules and owners, and `who-can` through roles and groups."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import patch

import pytest

from bot.errors import BotError
from bot.office import approvals
from bot.office.operation import Call, Caller, RefusalError
from bot.store import requests
from bot.store.endings import end_access
from bot.trust import by_operator
from bot.trust.judging import advance
from tests.api import company
from tests.api.company import EGRESS, PAYMENTS, ask, close, decide, listed
from tests.api.served import served
from tests.e2e import org
from tests.e2e.office import reads, writes


@pytest.fixture(scope="module")
def running(new_office):
    made = company.found(new_office())
    with served(made.office, POLICYBOT_CALLS_PER_MINUTE="100000") as api:
        yield api, made.pat.login, made.sam.login


@pytest.fixture
def scene(running):
    yield running
    with running[0].bot.store.begin() as session:
        end_access(session, list(running[0].bot.in_force().policy.agents))


def refusal(reply):
    return reply.status_code, reply.json()["message"]


def test_only_its_owners_decide_a_window_and_a_lead_can_end_it(scene):
    api, pat, _ = scene
    asked = ask(api, PAYMENTS).json()
    assert (asked["hours"], asked["owned_repos"]) == (2, ["billing", "ledger"])
    assert asked["deciders"] == ["bob", pat] == listed(api, "alice")[asked["id"]]["deciders"]
    assert api.events(kind="approval.requested")[-1]["data"]["deciders"] == ["bob", pat]

    for decision in ("approve", "deny"):
        status, message = refusal(decide(api, asked["id"], "alice", decision))
        assert (status, f"Ask bob or {pat}." in message) == (403, True)
    assert decide(api, asked["id"], pat).json()["open"]
    api.office.catch_up()
    assert api.office.grant(asked["agent"], "ledger") == "read"
    assert not close(api, asked["id"], "alice").json()["open"]
    assert api.office.grant(asked["agent"], "ledger") is None


def test_a_request_that_is_too_long_or_has_no_decider_says_what_would_work(scene):
    api, pat, sam = scene
    status, message = refusal(ask(api, writes("BILLING"), hours=2.5))
    assert (status, "on billing lasts at most 2 hours" in message) == (422, True)
    assert ask(api, reads("site"), hours=168).json()["deciders"] == [sam]
    assert ask(api, reads("billing", "docs")).json()["deciders"] == ["bob"]
    assert ask(api, reads("docs")).json()["deciders"] == ["alice", "bob"]

    status, message = refusal(ask(api, reads("billing", "ledger", "site", "docs")))
    assert status == 422
    for part in (
        f"billing and ledger, which bob or {pat}",
        f"site, which {sam}",
        "docs, which a lead",
    ):
        assert part in message


def test_an_owner_who_is_no_lead_learns_nothing_of_other_requests(scene):
    api, pat, sam = scene
    mine = ask(api, reads("billing")).json()["id"]
    others = [ask(api, e).json()["id"] for e in (reads("site"), reads("billing", "docs"), "shell")]
    assert decide(api, others[0], sam).is_success
    with api.bot.store.begin() as session:
        for _ in range(201):
            fields = {"agent": "gone", "kind": "action", "reason": "x", "state": "denied"}
            requests.add(session, requests.ApprovalRequest(**fields, entry=None, powers=[]))

    assert list(listed(api, pat)) == [mine]
    assert listed(api, pat, state="open") == {}
    assert max(listed(api, pat, state="all")) == mine
    for other in (*others, 99_999):
        for decision in ("approve", "deny"):
            reply = decide(api, other, pat, decision)
            assert refusal(reply) == (404, f"There is no request {other}.")
        assert refusal(close(api, other, pat)) == (404, f"There is no open window {other}.")

    token = api.user_token("approval.decide", login=pat)
    names = {tool.name for tool in api.list_tools(token)}
    assert names == {"approvals_list", "approval_decide", "window_close"}
    assert api.call_tool(token, "approval_decide", {"id": others[2], "decision": "deny"}).is_error
    assert not api.call_tool(token, "approval_decide", {"id": mine, "decision": "approve"}).is_error
    assert not close(api, mine, pat).json()["open"]
    assert "an owner ended it" in api.events(kind="capability.window.closed")[-1]["text"]
    with pytest.raises(BotError, match="not a lead or an owner"):
        api.user_token("approval.decide", login="carol")


def test_a_rule_refuses_a_window_at_the_request_and_at_the_approval(scene):
    api, pat, _ = scene
    status, message = refusal(ask(api, EGRESS, "cleo"))
    assert status == 409
    for words in ("billing-stays-in", "Card data must not leave", "`except`"):
        assert words in message

    billing, egress = (ask(api, entry).json()["id"] for entry in (writes("billing"), EGRESS))
    assert listed(api, pat)[billing]["obstacle"] is None
    assert decide(api, egress, "alice").is_success
    obstacle = listed(api, pat)[billing]["obstacle"]
    assert "billing-stays-in" in obstacle
    assert "other windows have ended" in obstacle
    assert refusal(decide(api, billing, pat)) == (409, obstacle)
    assert refusal(ask(api, reads("ledger")))[0] == 409
    close(api, egress, "alice")
    assert decide(api, billing, pat).is_success

    for entry in (PAYMENTS, EGRESS):
        assert decide(api, ask(api, entry, "eve").json()["id"], "bob").is_success


def test_who_can_names_the_role_the_group_and_the_owners(scene):
    api, pat, _ = scene
    office, token = api.office, api.user_token("policy:read")

    def who_can(what):
        return api.get("/who-can", token, what=what).json()

    found = who_can("billing")
    (held,) = found["holders"]
    assert (held["file"], held["via"]) == ("office.yaml", "role clerk, group payments")
    assert held["approved_by"] == "tester"
    text = office.admin.api.get(f"/repos/{office.policy}/raw/office.yaml").text.splitlines()
    assert text.index("roles:") < held["line"] - 1 < text.index("owners:")
    assert found["owners"] == [{"repo": "billing", "people": ["bob", pat], "max_window_hours": 2}]
    assert (who_can("docs")["holders"][0]["via"], who_can("docs")["owners"]) == (None, [])

    for what in ("payments", "group:payments", "clerk", "role:clerk"):
        assert [held["target"] for held in who_can(what)["holders"]] == ["billing", "ledger"]
    for slip, meant in (("paymnts", "payments"), ("role:clerc", "role:clerk")):
        assert f"did you mean {meant}?" in who_can(slip)["message"]

    printed = office.cli("who-can", "payments")
    assert f"office.yaml:{held['line']} (role clerk, group payments)" in printed.stdout
    assert f"ledger is owned by bob, {pat}. Windows last at most 2 hours." in printed.stderr
    assert json.loads(office.cli("who-can", "billing", "--json").stdout) == found


def test_pending_requests_follow_the_owners_and_groups_in_force(office):
    made = company.found(office)
    pat, sam = made.pat.login, made.sam.login
    with served(office) as api:
        entries = reads("billing"), PAYMENTS, reads("billing", "docs"), reads("site")
        long, grouped, mixed, site = (ask(api, entry).json()["id"] for entry in entries)
        sams = api.user_token("approval.decide", login=sam)
        assert decide(api, ask(api, EGRESS, "eve").json()["id"], "alice").is_success
        assert decide(api, ask(api, reads("ledger"), "eve").json()["id"], pat).is_success
        owners = [{"repos": ["billing"], "people": [pat], "max_window_hours": 1}]
        rules = {"billing-stays-in": {"never": [PAYMENTS, "net.egress"]}}
        changed = {"owners": owners, "repo_groups": {"payments": ["ledger"]}, "rules": rules}
        office.land(office.office_yaml(**changed))

        assert office.slug("eve") not in api.bot.in_force().windows
        assert "at most 1 hour " in refusal(decide(api, long, pat))[1]
        assert "changed what this request means" in refusal(decide(api, grouped, "alice"))[1]
        assert listed(api, "alice")[mixed]["deciders"] == []
        assert "Nobody could decide" in refusal(decide(api, mixed, "alice"))[1]
        assert decide(api, mixed, "alice", "deny").is_success
        assert api.post(f"/approvals/{site}/decision", sams, decision="approve").status_code == 403
        assert decide(api, site, "alice").is_success

        org.edit_account(office, pat, prohibit_login=True)
        short = ask(api, reads("billing")).json()["id"]
        assert "locked or deactivated" in refusal(decide(api, short, pat))[1]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_approvals_and_merges_at_once_cannot_together_break_a_rule(office, postgres, database):
    if database == "postgres":
        office.env["POLICYBOT_DATABASE_URL"] = postgres.new_database()
    ada, write = office.slug("ada"), requests.decide
    rules = {"apart": {"never": ["mail.read", "office.read"]}}
    office.found(office.file(ada, "approval.request"), rules=rules, apply=False)
    both = threading.Barrier(2)

    def after_the_checks(*arguments):
        # If nothing kept the other out, both would be here, each having passed its checks.
        with suppress(threading.BrokenBarrierError):
            both.wait(1)
        return write(*arguments)

    with served(office) as api, ThreadPoolExecutor(2) as pool:
        asked = [ask(api, entry).json()["id"] for entry in ("mail.read", "office.read")]
        token = api.user_token("approval.decide")
        with patch.object(requests, "decide", after_the_checks):
            replies = list(
                pool.map(
                    lambda n: api.post(f"/approvals/{n}/decision", token, decision="approve"), asked
                )
            )
        assert sorted(reply.status_code for reply in replies) == [200, 409]
        for number in asked:
            close(api, number, "alice")

        # The call began before the merge came into force.
        late = approvals.Decision(id=ask(api, "mail.read").json()["id"], decision="approve")
        call = Call(api.bot, api.bot.in_force(), Caller("alice", False, frozenset()))
        office.merge(office.propose(office.file(ada, "approval.request", "office.read")))
        advance(office.bot)
        with pytest.raises(RefusalError, match="apart"):
            approvals.approval_decide.run(call, late)
        assert api.bot.in_force().windows == {}


def test_trust_says_which_windows_it_ends(office):
    ada = office.slug("ada")
    rules = {"apart": {"never": ["mail.read", "office.read"]}}
    office.found(office.file(ada, "approval.request"), rules=rules, apply=False)
    with served(office) as api:
        assert decide(api, ask(api, "mail.read").json()["id"], "alice").is_success
    with office.unprotected():
        office.alice.commit(office.policy, office.file(ada, "approval.request", "office.read"))

    offered = by_operator.offer(office.bot)
    assert "ends its open window for" in offered.waiting.warnings[0].text
    by_operator.accept(office.bot, offered, "tester")
    assert office.bot.in_force().windows == {}
