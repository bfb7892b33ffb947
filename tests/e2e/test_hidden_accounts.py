"""Accounts that the forge's search and list leave out are stopped like any other."""

import pytest

from bot.forge.errors import ForgeError
from bot.trust import suspension
from tests.e2e import forges, org
from tests.e2e.office import writes


@pytest.fixture(scope="module", params=["search on", "search off"])
def office(request, new_office, tmp_path_factory):
    if request.param == "search on":
        yield founded(new_office())
    else:
        settings = "[service.explore]\nDISABLE_USERS_PAGE = true"
        with forges.office_on_own_gitea(tmp_path_factory.mktemp("office"), settings) as own:
            yield founded(own)


def founded(office):
    office.add_repo("billing")
    return office.found(reviews={"high": 0})


def adopted_bot(office, name):
    slug = office.slug(name)
    robot = forges.account_of_type_bot(office.gitea, slug)
    office.fields["adopt"] = {**office.fields.get("adopt", {}), slug: slug}
    office.land(office.office_yaml() | office.file(slug, writes("billing")))
    assert reaches(office, robot)
    return slug, robot


def reaches(office, person):
    return person.api.get(f"/repos/{office.org}/billing").is_success


def rename(office, login):
    office.admin.call("POST", f"/admin/users/{login}/rename", json={"new_username": f"{login}2"})


def test_an_account_of_type_bot_is_suspended_and_fired_under_any_name(office):
    slug, robot = adopted_bot(office, "robot")
    assert not suspension.suspend(office.bot, slug, "tester", "").failed
    assert not reaches(office, robot)

    rename(office, slug)
    assert not suspension.resume(office.bot, slug, "tester").failed
    robot = office.gitea.act_as(f"{slug}2")
    assert reaches(office, robot)

    # With its old name taken, only its repos lead to it.
    squatter = office.gitea.create_user(slug)
    office.land(office.file(slug, status="terminated"))
    assert not reaches(office, robot)
    assert org.account(office, robot.login)["prohibit_login"]
    assert squatter.api.get("/user").is_success
    org.assert_settled(office)


def test_a_hire_is_revoked_and_suspended_and_its_deletion_is_no_failure(office):
    slug = office.slug("ada")
    office.land(office.file(slug, writes("billing")))
    office.land(office.file(slug))
    assert office.grant(slug, "billing") is None

    assert not suspension.suspend(office.bot, slug, "tester", "").failed
    assert org.account(office, f"agent-{slug}")["prohibit_login"]

    office.admin.call("DELETE", f"/admin/users/agent-{slug}")
    org.sweep(office)
    org.assert_settled(office)


def test_an_account_that_cannot_be_looked_up_holds_up_no_other_agents_sweep(office, monkeypatch):
    slug, robot = adopted_bot(office, "stuck")
    other = office.slug("bea")
    office.land(office.file(other, writes("billing")))
    org.api(office, "DELETE", "billing", f"/collaborators/agent-{other}")

    def refuse(*_):
        raise ForgeError("the forge answered 500", 500)

    with monkeypatch.context() as broken:
        broken.setattr(office.bot.forge, "user_by_id", refuse)
        number = office.land(office.file(slug))
        assert f"the account of {slug}" in org.said(office.sweep(), "failed")
    assert office.grant(other, "billing") == "write"
    assert reaches(office, robot)
    assert "applied:" not in office.comment(number)

    office.catch_up()
    assert not reaches(office, robot)
