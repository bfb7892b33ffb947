"""A forge restored from a backup hands out the ids of what was made since, to other people."""

import pytest
from sqlalchemy import update

from bot.service import bound, suspension
from bot.store.tables import Account, Anchor, Binding
from tests.e2e import forges, org
from tests.e2e.authority import next_second
from tests.e2e.office import writes


@pytest.fixture
def office(tmp_path):
    with forges.office_on_own_gitea(tmp_path) as own:
        own.add_repo("billing")
        yield own.found()


def vault_id(office, slug):
    return org.api(office, "GET", f"vault-{slug}")["id"]


@pytest.mark.parametrize("dated", [True, False], ids=["with creation times", "as released"])
def test_a_human_and_a_repo_with_the_ids_of_an_agent_and_its_vault_are_untouched(office, dated):
    ada, backup = office.slug("ada"), office.folder / "backup"
    forges.back_up(office.gitea, backup)
    hire = office.land(office.file(ada, writes("billing")))
    lost = org.account(office, f"agent-{ada}")["id"], vault_id(office, ada)
    if not dated:
        with office.bot.store.begin() as session:
            for table in (Account, Anchor, Binding):
                session.execute(update(table).values(created=None))
    forges.restore(office.gitea, backup)
    next_second()
    dan = office.gitea.create_user("dan")
    body = {"name": "diary", "private": True, "auto_init": True}
    diary = office.admin.call("POST", f"/orgs/{office.org}/repos", json=body)
    office.give("dan", "diary", "write")
    assert (org.account(office, "dan")["id"], diary["id"]) == lost
    tip = org.api(office, "GET", "diary", "/branches/main")["commit"]["id"]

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

    again = office.land(office.file(ada, writes("billing")))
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
    next_second()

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
    next_second()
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
