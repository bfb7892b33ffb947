"""A real server on a real Gitea tells of all four things, and a failed revocation only once."""

import json
import os
import signal
from pathlib import Path

import httpx
import pytest

from bot.demo.mcp_client import Tools
from bot.demo.process import wait_for
from bot.errors import BotError
from bot.office import tokens
from bot.reconcile import ended_runs, passes, stops
from bot.store import accounts, chores, ledger
from bot.store.runs import RunRecord
from bot.trust import judging, suspension
from tests.e2e.office import reads
from tests.faults.proxy import Reply, passing, proxy_to
from tests.notify.inbox import SECRET


@pytest.fixture
def fault(office):
    """Its one item handles each request to the forge."""
    handler = [passing]
    proxy = office.cleanup.enter_context(proxy_to(office.gitea.url, lambda *r: handler[0](*r)))
    office.env["POLICYBOT_FORGE_URL"] = proxy.url
    return handler


def refusing(*methods):
    return lambda request, forward: (
        Reply(403, b"{}") if request.method in methods else forward(request)
    )


def test_people_are_told_of_what_needs_them(office, fault, new_inbox):
    inbox, broken, ada = new_inbox(), new_inbox(), office.slug("ada")
    broken.answer = lambda body: 403
    office.found(office.file(ada, "approval.request"), leads=["alice"])
    in_force, desk = office.bot.in_force(), office.env["POLICYBOT_URL"]
    with office.bot.store.begin() as session:
        agent = Tools(desk, tokens.for_agent(session, in_force, ada, "tester")[1])

    refused = office.cli("serve", POLICYBOT_NOTIFY=f"slak://{SECRET}")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "address 1" in refused.stderr and SECRET not in refused.stderr

    def told(count):
        wait_for(lambda: len(inbox.taken) >= count, f"message {count}")
        return inbox.messages[count - 1]

    office.env["POLICYBOT_NOTIFY"] = f"{broken.address},{inbox.address}"
    with office.serving() as server:
        agent.call("approval_request", kind="action", reason="<!channel> see evil.example")
        assert told(1).startswith(f"Request 1 from agent {ada} needs a decision")
        assert told(1).endswith(f". {desk}/#request-1")
        invalid = office.propose(office.file(ada, "no.such"))
        number = office.propose(office.file(office.slug("bea"), "hr.propose"))
        assert (office.state(invalid), office.state(number)) == ("failure", "pending")
        assert told(2).endswith(f"(ask alice). {office.gitea.url}/{office.policy}/pulls/{number}")

        checks = json.loads(office.cli("doctor", "--no-trials", "--json").stdout)["checks"]
        ours = [(check["status"], check["text"]) for check in checks if check["name"] == "notify"]
        assert ours[0] == ("problem", "address 1 (JSON) failed a test message: it answered 403")
        assert ours[1][0] == "warning"
        assert ours[2:] == [("ok", "address 2 (JSON) took a test message")]
        assert told(3).startswith("This is a test")
        counts, log = httpx.get(f"{desk}/metrics", trust_env=False).text, server.log.read_text()
        assert 'notifications_total{address="1",result="failed"}' in counts
        assert 'notifications_waiting{address="1"} 2.0' in counts
        assert log.count("could not notify address 1 (JSON): it answered 403") == 1
        assert SECRET not in f"{checks}{counts}{log}"

    # While no server runs.
    office.alice.approve(office.policy, number)
    fault[0] = refusing("PATCH", "DELETE")
    assert office.cli("suspend", ada).returncode == 1
    fault[0], broken.answer = passing, broken.hang
    tried = len(broken.tried)
    with office.serving() as server:
        assert told(4).startswith(f"Taking access away from agent {ada} failed")
        assert "is ready for an approver to merge" in told(5)
        office.admin.call("DELETE", f"/repos/{office.policy}/branch_protections/main")
        assert office.can_push(office.admin, "policy")
        assert "reached main without approval" in told(6)

        wait_for(lambda: len(broken.tried) > tried, "a send that hangs")
        os.kill(server.pid, signal.SIGINT)
        wait_for(lambda: not Path(f"/proc/{server.pid}").exists(), "its end", 10)
    assert len(inbox.taken) == 6


def test_a_revocation_that_fails_is_in_the_ledger_once_until_it_is_mended(office, fault):
    ada, bea = office.slug("ada"), office.slug("bea")
    for repo in ("billing", "docs"):
        office.add_repo(repo)
    office.found(office.file(ada, reads("docs")) | office.file(bea, reads("docs")))
    bot, seen = office.bot, []

    def new_failures():
        with bot.store.begin() as session:
            events = ledger.search(session, kind="revocation.failed")[len(seen) :]
        seen.extend(events)
        return sorted(event.agent for event in events)

    for _ in range(2):
        fault[0] = refusing("PATCH", "DELETE")
        assert suspension.suspend(bot, ada, "tester", "").failed
        assert passes.reconcile(bot).failed and passes.reconcile(bot, sweep=True).failed
        assert new_failures() == [ada]
        fault[0] = passing
        assert not suspension.resume(bot, ada, "tester").failed
    assert "could not lock the account" in seen[0].text

    # A grant that was made by hand, which only a sweep finds.
    office.give(f"agent-{ada}", "billing", "read")
    fault[0] = refusing("DELETE")
    assert office.cli("apply").returncode == 1 and passes.reconcile(bot, sweep=True).failed
    assert new_failures() == [ada]
    fault[0] = passing
    assert not office.sweep().failed

    with bot.store.begin() as session:
        (account,) = accounts.every(session, agent=bea)
    run = RunRecord(id=1, agent=bea, user_id=account.user_id, forge_token="policybot-run-1")
    fault[0] = refusing("GET")
    for _ in range(2):
        with pytest.raises(BotError):
            ended_runs.delete_forge_token(bot, run)
    assert new_failures() == [bea]

    fault[0] = passing
    office.merge(office.propose(office.file(ada) | office.file(bea)))
    judging.advance(bot)
    fault[0] = lambda request, forward: None
    for _ in range(2):
        with bot.store.begin() as session:
            (chore,) = chores.every(session)
        assert stops.take_away(bot, stops.asked_by(bot, chore)).failed
    assert new_failures() == [ada, bea]
