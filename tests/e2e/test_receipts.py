"""A receipt says "applied" only of what the forge shows, whatever hides or renames its subject."""

import pytest
from sqlalchemy import delete

from bot.forge.errors import ForgeError
from bot.store.chores import Chore
from bot.trust import judging, suspension
from policy_schema.model.layout import personnel_path
from tests.e2e import org
from tests.e2e.office import writes


@pytest.fixture
def ada(office):
    office.add_repo("billing")
    return office.slug("ada")


def refuse(*_):
    raise ForgeError("the forge answered 500", 500)


def test_a_grant_dropped_along_with_its_repos_rename_goes_at_once(office, ada, monkeypatch):
    bea = office.slug("bea")
    office.found(office.file(ada, writes("billing")) | office.file(bea, writes("billing")))
    org.api(office, "PATCH", "billing", name="finance")
    files = office.file(ada) | office.file(bea, writes("finance"))
    with monkeypatch.context() as broken:
        broken.setattr(office.bot.forge, "revoke", refuse)
        number = office.land(office.office_yaml(repos=["finance"]) | files)
    assert f"failed: remove agent-{ada} from billing" in office.comment(number)

    office.catch_up()

    assert (office.grant(ada, "finance"), office.grant(bea, "finance")) == (None, "write")
    assert f"applied: remove agent-{ada} from billing" in office.comment(number)


def test_an_account_adopted_by_another_agent_loses_what_the_first_held(office, ada):
    bea, account = office.slug("bea"), org.human(office, "triage")
    office.found(office.file(ada, writes("billing")), adopt={ada: account.login})
    files = {personnel_path(ada): None} | office.file(bea)

    number = office.land(office.office_yaml(adopt={bea: account.login}) | files)

    seen = {
        repo: account.api.get(f"/repos/{office.org}/{repo}").status_code
        for repo in ("billing", f"vault-{ada}", f"vault-{bea}")
    }
    assert list(seen.values()) == [404, 404, 200]
    assert f"superseded: lock {account.login}" in office.comment(number)
    assert f"applied: remove {account.login} from billing" in office.comment(number)


def test_firing_an_agent_whose_suspension_failed_looks_at_the_forge(office, ada, monkeypatch):
    office.found(office.file(ada, writes("billing")))
    for write in ("revoke", "set_locked"):
        monkeypatch.setattr(office.bot.forge, write, refuse)
    assert suspension.suspend(office.bot, ada, "tester", "").failed
    assert office.sweep().failed

    number = office.land(office.file(ada, status="terminated"))

    assert "applied:" not in office.comment(number)
    assert f"failed: lock agent-{ada}" in office.comment(number)


def test_an_account_that_the_bot_never_took_over_is_not_said_to_be_locked(office, ada):
    office.gitea.create_user(f"agent-{ada}")
    office.give(f"agent-{ada}", "billing", "write")
    office.found(office.file(ada, writes("billing")))
    assert "did not lock it" in org.said(
        suspension.suspend(office.bot, ada, "tester", ""), "notice"
    )

    number = office.land(office.file(ada, status="terminated"))

    assert "applied:" not in office.comment(number)
    assert f"skipped: lock agent-{ada}" in office.comment(number)
    assert office.grant(ada, "billing") == "write"


def assert_left_alone(office, number, login):
    assert f"skipped: lock {login}" in office.comment(number)
    assert "applied: remove" not in office.comment(number)


@pytest.mark.parametrize("role", ["leads", "approvers"])
def test_an_account_that_goes_to_a_person_is_not_said_to_be_locked(office, ada, role):
    account = org.human(office, "triage")
    office.found(office.file(ada, writes("billing")), adopt={ada: account.login})
    people = office.office_yaml(adopt={}, **{role: ["alice", account.login]})

    number = office.land(people | office.file(ada, status="terminated"))

    assert_left_alone(office, number, account.login)
    assert account.api.get(f"/repos/{office.org}/billing").is_success


def test_nor_is_one_that_was_renamed_for_that_person(office, ada):
    office.found(office.file(ada, writes("billing")))
    office.admin.call("POST", f"/admin/users/agent-{ada}/rename", json={"new_username": ada})

    number = office.land(office.office_yaml(leads=[ada]) | office.file(ada, status="terminated"))

    assert_left_alone(office, number, f"agent-{ada}")
    assert not org.account(office, ada)["prohibit_login"]


@pytest.mark.parametrize("admin", [False, True])
def test_an_account_that_is_no_longer_adopted_is_said_to_be_locked_only_if_it_is(
    office, ada, admin
):
    office.gitea.create_user(ada, admin=admin)
    office.found(office.file(ada, writes("billing")), adopt={ada: ada})
    number = office.propose(office.office_yaml(adopt={}) | office.file(ada, status="terminated"))
    office.merge(number)
    judging.advance(office.bot)
    # Without its chore the merge is left to a sweep, which forgets the account before the receipt.
    with office.bot.store.begin() as session:
        session.execute(delete(Chore))

    office.sweep()

    assert org.account(office, ada)["prohibit_login"] != admin
    assert f"{'skipped' if admin else 'applied'}: lock {ada}" in office.comment(number)
