"""A forge restored from a backup hands out the ids of what was made since, to other people."""

import pytest

from bot.office import hr, mail
from bot.office.operation import RefusalError
from bot.store import ledger
from bot.trust import bound, suspension
from policy_schema.model.layout import MAIL_REPO
from tests.e2e import forges, org
from tests.e2e.office import writes
from tests.e2e.test_init import init
from tests.e2e.test_whole_review import call
from tests.release.stored import downgrade

pytestmark = pytest.mark.server

MAIL = "mail.send", "mail.read"


@pytest.fixture
def office(tmp_path):
    with forges.office_on_own_gitea(tmp_path) as own:
        own.add_repo("billing")
        yield own.found()


def vault_id(office, slug):
    return org.api(office, "GET", f"vault-{slug}")["id"]


def upgrade_from_the_release(office):
    """The release's tables, in which the bot has gone on working until now."""
    with office.bot.store.begin() as session:
        ledger.record(session, "review.posted", "#9 is valid")
    file = office.bot.store.file
    office.restart()
    downgrade(file)


@pytest.mark.parametrize("dated", [True, False], ids=["with creation times", "as released"])
def test_a_human_and_a_repo_with_the_ids_of_an_agent_and_its_vault_are_untouched(office, dated):
    ada, backup = office.slug("ada"), office.folder / "backup"
    forges.back_up(office.gitea, backup)
    hire = office.land(office.file(ada, writes("billing")))
    lost = org.account(office, f"agent-{ada}")["id"], vault_id(office, ada)
    forges.restore(office.gitea, backup)
    office.next_second()
    dan = office.gitea.create_user("dan")
    body = {"name": "diary", "private": True, "auto_init": True}
    diary = office.admin.call("POST", f"/orgs/{office.org}/repos", json=body)
    office.give("dan", "diary", "write")
    assert (org.account(office, "dan")["id"], diary["id"]) == lost
    tip = org.api(office, "GET", "diary", "/branches/main")["commit"]["id"]
    if not dated:
        upgrade_from_the_release(office)

    def assert_untouched():
        assert dan.api.get("/user").is_success
        assert dan.call("GET", f"/repos/{office.org}/diary")["permissions"]["push"]
        assert [u["login"] for u in org.api(office, "GET", "diary", "/collaborators")] == ["dan"]
        assert org.api(office, "GET", "diary", "/branches/main")["commit"]["id"] == tip
        assert org.rules(office, "diary") == {}
        assert dan.api.get(f"/repos/{office.org}/billing").status_code == 404

    now = office.bot.in_force()
    assert bound.account_of(office.bot, now, ada) is None
    assert bound.repo_bound_to(office.bot, now, "own", f"vault-{ada}") is None
    suspension.suspend(office.bot, ada, "tester", "")
    assert_untouched()
    org.sweep(office)
    assert_untouched()
    suspension.resume(office.bot, ada, "tester")

    again = office.propose(office.file(ada, writes("billing")))
    assert "applied" not in office.comment(again)
    office.merge(again)
    office.catch_up()
    assert office.bot.in_force().is_active(ada)
    org.trust(office)
    org.sweep(office)
    assert_untouched()
    assert again == hire
    assert "approved nothing" not in office.comment(again)
    assert f"applied: grant agent-{ada} write on billing" in office.comment(again)
    assert office.can_push(office.agent(ada), "billing", "topic")

    office.give("dan", "billing", "write")
    org.sweep(office)
    assert office.can_push(dan, "billing")
    org.assert_settled(office)


def test_agents_that_swap_ids_in_a_restore_each_get_their_own_account(office):
    ada, bea, backup = office.slug("ada"), office.slug("bea"), office.folder / "backup"
    forges.back_up(office.gitea, backup)
    office.land(office.file(ada, writes("billing")))
    lost = org.account(office, f"agent-{ada}")["id"]
    forges.restore(office.gitea, backup)
    office.next_second()

    office.land(office.file(bea))
    office.land(office.file(ada, writes("billing")))
    org.sweep(office)

    assert org.account(office, f"agent-{bea}")["id"] == lost
    assert (office.grant(ada, "billing"), office.grant(bea, "billing")) == ("write", None)
    assert office.grant(ada, f"vault-{bea}") is None
    assert office.grant(bea, f"vault-{bea}") == "write"


def test_a_stranger_with_an_approvers_id_is_no_approver(office):
    backup = office.folder / "backup"
    forges.back_up(office.gitea, backup)
    lost = office.gitea.create_user("erin").call("GET", "/user")["id"]
    office.land(office.office_yaml(approvers=["alice", "bob", "erin"]))
    forges.restore(office.gitea, backup)
    office.next_second()
    mallory = office.gitea.create_user("mallory")
    assert mallory.call("GET", "/user")["id"] == lost

    org.sweep(office)

    assert "mallory" not in org.rules(office, "policy")["main"]["merge_whitelist_usernames"]
    assert mallory.api.get(f"/repos/{office.policy}").status_code == 404
    office.give("mallory", "policy", "read")
    number = office.propose(office.file(office.slug("ada"), "hr.propose"))
    mallory.approve(office.policy, number)
    office.catch_up()
    assert office.state(number) == "pending"


def test_an_agents_lost_proposal_is_not_the_pull_request_that_gets_its_number(office):
    me, backup = office.slug("hr"), office.folder / "backup"
    office.land(office.file(me, "hr.propose"))
    forges.back_up(office.gitea, backup)
    hire = {"agent": office.slug("new"), "name": "N", "role": "clerk", "reason": "Much to do"}
    lost = call(office, hr.hr_propose_hire, hr.Hire, me, **hire)["number"]
    forges.restore(office.gitea, backup)

    assert office.land({"README.md": "Ours\n"}) == lost

    assert call(office, hr.hr_agent_personnel, hr.PersonnelQuery, me)["proposals"] == []


def test_a_lost_mail_thread_does_not_open_the_one_that_gets_its_number(office):
    ada, bea, cy = map(office.slug, ("ada", "bea", "cy"))
    office.land({p: t for a in (ada, bea, cy) for p, t in office.file(a, *MAIL).items()})
    backup = office.folder / "backup"

    def send(by, to):
        return call(office, mail.mail_send, mail.NewMail, by, to=to, subject="Q3", body=by)["id"]

    def read(by, thread):
        return call(office, mail.mail_read, mail.OneThread, by, id=thread)["messages"][0]["body"]

    kept = send(ada, bea)
    forges.back_up(office.gitea, backup)
    lost = [send(ada, bea), send(ada, bea)]
    forges.restore(office.gitea, backup)
    office.next_second()
    private = send(bea, cy)
    office.admin.call("POST", f"/repos/{office.org}/{MAIL_REPO}/issues", json={"title": "Pay"})

    assert (read(ada, kept), read(cy, private)) == (ada, bea)
    for thread in lost:
        with pytest.raises(RefusalError, match="deleted on the forge"):
            read(ada, thread)


def test_init_leaves_a_webhook_that_got_the_id_of_its_own(office):
    backup, hooks = office.folder / "backup", f"/repos/{office.policy}/hooks"
    forges.back_up(office.gitea, backup)
    init(office)
    forges.restore(office.gitea, backup)
    config = {"url": "http://127.0.0.1:1/webhook", "content_type": "json"}
    theirs = office.admin.call("POST", hooks, json={"type": "gitea", "config": config})
    assert theirs["id"] == office.bot.in_force().policy_repo.hook_id

    init(office)

    urls = [hook["config"]["url"] for hook in office.admin.call("GET", hooks)]
    assert sorted(urls) == sorted([config["url"], f"{office.env['POLICYBOT_URL']}/webhook"])
