"""A widening on an owned repo needs one of its owners, and the missing reviews are requested."""

from bot.demo.server import wait_for
from bot.forge.errors import ForgeError
from bot.reviewing import ReviewQueue
from bot.store import reviews, steps
from tests.e2e import org
from tests.e2e.authority import (
    clone,
    edit_pull,
    look,
    merged,
    pull,
    push_to,
    push_to_main,
    unprotected,
)
from tests.e2e.office import reads, writes


def owned_by(office, *people, **fields):
    office.add_repo("billing")
    office.add_repo("docs")
    office.found(owners=[{"repos": ["billing"], "people": [p.login for p in people]}], **fields)
    office.give("carol", "policy", "write")


def review(office, person, number, event):
    path = f"/repos/{office.policy}/pulls/{number}/reviews"
    person.call("POST", path, json={"event": event, "body": "Words"})


def timeline(office, number, kind):
    events = office.admin.call("GET", f"/repos/{office.policy}/issues/{number}/timeline")
    return [event for event in events if event["type"] == kind]


def asked(office, number):
    requests = timeline(office, number, "review_request")
    return [event["assignee"]["login"] for event in requests if not event["removed_assignee"]]


def step_of(office, number):
    office.catch_up()
    with office.bot.store.begin() as session:
        return steps.of_pull(session, number)


def test_an_owners_review_is_needed_beside_the_count_and_lapses_as_an_approvers_does(office):
    pat, ada = org.human(office, "pat"), office.slug("ada")
    owned_by(office, pat, reviews={"medium": 1})
    number = office.propose(office.file(ada, reads("billing")))
    assert f"Waiting for {pat.login}: an owner of billing must approve." in office.comment(number)
    assert f"/pulls/{number}/files)" in office.comment(number)
    with office.bot.store.begin() as session:
        assert reviews.last_posted(session, number)["awaited"] == ["alice", pat.login]

    pat.approve(office.policy, number)
    assert look(office, number) == "pending"
    assert "needs 1 approving review.** Approved by pat" in office.comment(number)
    assert asked(office, number) == ["alice", pat.login]

    push_to(office, number, office.file(ada, writes("billing")))
    look(office, number)
    office.alice.approve(office.policy, number)
    assert look(office, number) == "pending"
    assert f"What {pat.login} approved has changed since" in office.comment(number)
    assert asked(office, number) == ["alice", pat.login, pat.login]

    review(office, pat, number, "REQUEST_CHANGES")
    look(office, number)
    assert f"held: {pat.login} asked for changes" in office.comment(number)
    assert len(asked(office, number)) == 3

    pat.approve(office.policy, number)
    assert look(office, number) == "success"
    merged(office, number)
    assert step_of(office, number).reviewers == ["alice", pat.login]
    assert office.grant(ada, "billing") == "write"

    # Elsewhere an owner has no say.
    other = office.propose(office.file(ada, writes("billing", "docs")))
    review(office, pat, other, "REQUEST_CHANGES")
    office.alice.approve(office.policy, other)
    assert look(office, other) == "success"


def test_an_owner_cannot_be_dropped_or_passed_over_on_the_way_to_their_repo(office):
    pat, ada = org.human(office, "pat"), office.slug("ada")
    owned_by(office, pat)
    typo = office.office_yaml(owners=[{"repos": ["billing"], "people": ["nobody-here"]}])
    assert "new owner nobody-here has no account" in office.comment(office.propose(typo))

    to_alice = office.office_yaml(owners=[{"repos": ["billing"], "people": ["alice"]}])
    both = office.propose(to_alice | office.file(ada, reads("billing")))
    office.alice.approve(office.policy, both)
    locking = {"login_name": pat.login, "source_id": 0, "prohibit_login": True}
    office.admin.call("PATCH", f"/admin/users/{pat.login}", json=locking)
    assert look(office, both) == "pending"
    assert "first name another owner" in office.comment(both)
    with unprotected(office):
        merged(office, both)
    assert step_of(office, both).unapproved == "it lacked the review of an owner of billing"
    assert not office.bot.in_force().is_active(ada)

    push_to_main(office, office.office_yaml() | dict.fromkeys(office.file(ada)))
    office.catch_up()
    waits = office.propose(office.file(ada, reads("billing"), "hr.propose"))
    queue = ReviewQueue(office.bot)
    queue.look_at(waits)
    list(queue.run())
    dropping = office.propose(to_alice)
    office.merge(dropping)
    assert step_of(office, dropping).unapproved is None

    # The effect is the same, and its owner is another: an approver, who serves for both.
    queue.policy_moved()
    assert [verdict.awaited for verdict in queue.run() if verdict.number == waits] == [("alice",)]
    office.alice.approve(office.policy, waits)
    assert look(office, waits) == "success"


def test_an_owner_consents_to_what_they_wrote_and_to_nothing_else(office):
    pat, ada, bea = org.human(office, "pat"), office.slug("ada"), office.slug("bea")
    owned_by(office, pat, roles={"clerk": {"capabilities": ["mail.read"]}})
    office.give(pat.login, "policy", "write")

    def pushed(number, count):
        wait_for(lambda: len(timeline(office, number, "pull_push")) == count, "its record", 30)
        return look(office, number)

    shared = office.propose(office.file(ada, reads("billing")), by=pat)
    assert office.state(shared) == "success"
    push_to(office, shared, office.file(ada, writes("billing")))
    assert pushed(shared, 2) == "pending"
    assert "someone else has pushed to it" in office.comment(shared)

    # The forge keeps no record of a push to a closed pull request.
    reopened = office.propose(office.file(ada, reads("billing")), by=pat)
    edit_pull(office, reopened, state="closed")
    push_to(office, reopened, office.file(ada, writes("billing")))
    edit_pull(office, reopened, state="open")
    pat.commit(office.policy, {"a.md": "a"}, pull(office, reopened)["head"]["ref"])
    assert pushed(reopened, 2) == "pending"
    for number in (shared, reopened):
        edit_pull(office, number, state="closed")

    own = office.propose(office.file(ada, reads("billing"), extends="clerk"), by=pat, branch="own")
    push_to_main(office, office.file(bea, reads("billing")))
    assert look(office, own) == "pending"
    assert "no consent to the part that comes from main" in office.comment(own)
    push_to_main(office, office.file(bea, reads("docs")))
    assert look(office, own) == "success"

    # A role that nobody extends yet can grow without its repo's owners.
    office.land(office.office_yaml(roles={"clerk": {"capabilities": [writes("billing")]}}))
    assert look(office, own) == "pending"
    work = clone(office, pat)
    work.git("checkout", "own")
    work.git("rebase", "origin/main")
    assert work.push("+own").returncode == 0
    head = work.git("rev-parse", "HEAD").stdout.strip()
    wait_for(lambda: head in timeline(office, own, "pull_push")[-1]["body"], "its record", 30)
    assert look(office, own) == "success"
    merged(office, own)
    assert step_of(office, own).unapproved is None
    assert office.grant(ada, "billing") == "write"


def test_each_person_is_asked_once_and_a_request_holds_nothing_up(office, monkeypatch):
    pat, sam, ada = org.human(office, "pat"), org.human(office, "sam"), office.slug("ada")
    owned_by(office, pat, sam)
    path = f"/repos/{office.policy}"
    office.give(sam.login, "policy", "read")
    office.admin.call("DELETE", f"{path}/collaborators/{pat.login}")
    hire = office.file(ada, "hr.propose", reads("billing"))

    number = office.propose(hire, title="WIP: Hire")
    assert asked(office, number) == []
    edit_pull(office, number, title="Hire")
    with monkeypatch.context() as patch:
        patch.setattr(office.bot.forge, "request_review", failing)
        assert look(office, number) == "pending"
    look(office, number)
    assert asked(office, number) == ["alice", sam.login]

    office.give(pat.login, "policy", "read")
    taking_off = {"reviewers": ["alice"]}
    office.bob.call("DELETE", f"{path}/pulls/{number}/requested_reviewers", json=taking_off)
    review(office, sam, number, "COMMENT")
    push_to(office, number, {"a.md": "a"})
    office.restart()
    look(office, number)
    assert asked(office, number) == ["alice", sam.login, pat.login]

    # A firing that is heard of meanwhile goes ahead of the requests.
    other = office.bob.open_pull(office.policy, hire)
    queue, read = ReviewQueue(office.bot), office.bot.forge.review_history
    with monkeypatch.context() as patch:
        patch.setattr(
            office.bot.forge, "review_history", lambda *a: queue.look_at(number) or read(*a)
        )
        queue.look_at(other)
        list(queue.run())
    assert asked(office, other) == []
    list(queue.run())
    assert len(asked(office, other)) == 3

    rule = {"block_on_official_review_requests": True}
    office.admin.call("PATCH", f"{path}/branch_protections/main", json=rule)
    assert asked(office, office.propose(hire)) == []


def failing(*_):
    raise ForgeError("the forge answered 502", 502)


def test_an_owner_who_uses_a_role_has_not_consented_to_its_growth_that_waits(office):
    pat, ada = org.human(office, "pat"), office.slug("ada")
    owned_by(office, pat, roles={"clerk": {"capabilities": ["mail.read"]}})
    office.give(pat.login, "policy", "write")
    push_to_main(office, office.office_yaml(roles={"clerk": {"capabilities": [writes("billing")]}}))
    office.catch_up()

    number = office.propose(office.file(ada, extends="clerk"), by=pat)
    office.alice.approve(office.policy, number)
    assert look(office, number) == "pending"
