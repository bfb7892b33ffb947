"""Replicas share a database and nothing else."""

import threading

import httpx

from bot.demo.server import wait_for
from bot.office import tokens
from bot.reviewing import review_pulls
from bot.trust import judging
from bot.trust.who_can import who_can
from tests.e2e.office import reads
from tests.faults.proxy import proxy_to
from tests.faults.scene import PATIENCE


def test_a_delivery_to_both_gives_one_comment_and_one_status(office, start_replica, postgres):
    posting, release = [], threading.Event()

    def hold_comments(request, forward):
        if request.method == "POST" and request.path.endswith("/comments"):
            posting.append(request)
            release.wait(PATIENCE)
        return forward(request)

    def second_is_stopped():
        url = office.env["POLICYBOT_DATABASE_URL"]
        return len(posting) > 1 or postgres.is_awaited(url, "review", "comment")

    proxy = office.cleanup.enter_context(proxy_to(office.gitea.url, hold_comments))
    office.cleanup.callback(release.set)
    office.env["POLICYBOT_FORGE_URL"] = proxy.url
    office.found()
    replicas = start_replica(), start_replica()
    number = office.bob.open_pull(office.policy, office.file(office.slug("ada"), "mail.read"))

    replicas[0].deliver(number)
    wait_for(lambda: posting, "the first to post its comment")
    replicas[1].deliver(number)
    wait_for(second_is_stopped, "the second to go as far as it can")
    release.set()
    wait_for(lambda: all(r.has_reviewed() for r in replicas), "both to review it")

    assert len(office.admin.comments(office.policy, number)) == 1
    head = office.admin.head(office.policy, number)
    statuses = office.admin.call("GET", f"/repos/{office.policy}/statuses/{head}")
    assert [status["status"] for status in statuses] == ["success"]
    assert not any('"error"' in replica.server.log.read_text() for replica in replicas)


def test_a_token_a_proposal_and_a_window_begun_on_one_go_on_at_the_other(office, start_replica):
    hr, ada = office.slug("hr"), office.slug("ada")
    office.add_repo("docs")
    office.found(office.file(hr, "hr.propose", "approval.request"), leads=["alice"])
    one, two = start_replica(), start_replica()
    now = office.bot.in_force()
    with office.bot.store.begin() as session:
        _, lead = tokens.for_user(session, now, "alice", tokens.USER_CAPABILITIES, "tester")
        _, agent = tokens.for_agent(session, now, hr, "tester")
    minted = two.tools(lead).call("token_create", user="bob", capabilities=["policy:read"])

    hire = {"agent": ada, "name": "Ada", "role": "analyst", "reason": "Work"}
    number = two.tools(agent).call("hr_propose_hire", **hire)["number"]
    revised = one.tools(agent).call("hr_propose_hire", **hire, capabilities=[reads("docs")])
    assert (revised["number"], revised["updated"]) == (number, True)
    assert office.alice.merge(office.policy, number).is_success
    two.deliver(number)
    wait_for(lambda: office.grant(ada, "docs") == "read", "the hire's grant")
    for at in (None, "HEAD", "main"):
        (held,) = one.tools(minted["token"]).call("who_can", what="docs", at=at)["holders"]
        assert (held["agent"], held["proposed_by"], held["approved_by"]) == (ada, hr, "alice")

    window = {"kind": "capability.window", "capability": reads("docs"), "reason": "A look"}
    asked = one.tools(agent).call("approval_request", **window)["id"]
    two.tools(lead).call("approval_decide", id=asked, decision="approve")
    wait_for(lambda: office.grant(hr, "docs") == "read", "the window's grant")
    one.tools(lead).call("window_close", id=asked)
    wait_for(lambda: office.grant(hr, "docs") is None, "the window's end")

    two.tools(lead).call("token_revoke", id=minted["id"])
    reply = httpx.get(
        f"{one.server.url}/api/v1/hr/personnel",
        headers={"Authorization": f"Bearer {minted['token']}"},
        trust_env=False,
    )
    assert reply.status_code == 401


def other_bot(office):
    return office.connect(POLICYBOT_DATA_DIR=str(office.folder / "other"))


def test_a_mirror_that_is_behind_answers_for_the_commit_that_another_judged(office):
    ada = office.slug("ada")
    office.found()
    other = other_bot(office)
    judging.advance(other)
    office.land(office.file(ada, "mail.read"))

    for revision, holders in (("main", [ada]), ("HEAD", [ada]), ("HEAD~1", [])):
        assert [held.agent for held in who_can(other, "mail.read", revision)] == holders


def test_a_squash_is_approved_by_one_that_never_saw_the_head_which_was_reviewed(office):
    ada = office.slug("ada")
    office.found()
    number = office.propose(office.file(ada, "mail.read"))
    office.merge(number, "squash")
    branch = office.admin.call("GET", f"/repos/{office.policy}/pulls/{number}")["head"]["ref"]
    office.admin.call("DELETE", f"/repos/{office.policy}/branches/{branch}")

    review_pulls(other_bot(office))

    assert office.bot.in_force().is_active(ada)


def test_a_commit_that_only_another_judged_is_fetched_after_a_force_push(office):
    office.found()
    office.admin.call("DELETE", f"/repos/{office.policy}/branch_protections/main")
    clone = office.admin.clone(office.policy, office.folder / "clone")
    judged = clone.commit({"notes.txt": "gone soon\n"})
    assert clone.push("HEAD:refs/heads/main").returncode == 0
    assert judging.advance(office.bot).commit == judged
    assert clone.push("+HEAD~1:refs/heads/main").returncode == 0

    other = other_bot(office)

    assert judging.advance(other).commit != judged
    assert other.mirror.has(judged)
