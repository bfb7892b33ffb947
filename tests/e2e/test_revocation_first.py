"""A revocation queues behind nothing, and a role does not follow a login to its next owner."""

import pytest

from bot.demo.process import wait_for
from bot.forge.errors import ForgeError
from bot.forge.values import Hint
from bot.forge.wanted import EVERYTHING
from bot.reconcile import passes
from bot.reconcile.one_pass import chore_ids
from bot.store.chores import Chore
from bot.trust import judging
from bot.web.desk import viewer
from bot.worker import Worker
from tests.e2e.office import reads


def proposed_revocation(office):
    ada = office.slug("ada")
    office.add_repo("billing")
    office.found(office.file(ada, reads("billing")))
    return ada, office.propose(office.file(ada))


def test_a_revocation_goes_through_while_a_due_sweep_cannot_list_the_org(office, monkeypatch):
    ada, number = proposed_revocation(office)
    with office.bot.store.begin() as session:
        session.add(Chore(scope=EVERYTHING.as_json()))
    office.merge(number)
    judging.advance(office.bot)

    def failing():
        raise ForgeError("the list of users fails")

    monkeypatch.setattr(office.bot.forge, "users", failing)
    with pytest.raises(ForgeError):
        passes.reconcile(office.bot)

    assert office.grant(ada, "billing") is None
    assert len(chore_ids(office.bot)) == 1


def test_a_revocation_goes_through_while_reviews_are_stuck(office):
    ada, number = proposed_revocation(office)
    worker = Worker(office.bot)
    try:
        with office.bot.store.lock("review"):
            worker.start()
            office.merge(number)
            worker.hint(Hint(everywhere=True))
            wait_for(lambda: office.grant(ada, "billing") is None, "the revocation")
    finally:
        worker.stop(60)


def test_whoever_takes_a_leads_login_is_no_lead(office):
    login = office.slug("lead")
    first = office.gitea.create_user(login).call("GET", "/user")["id"]
    office.found(leads=[login])

    def decides(user_id):
        cookie = viewer.sign_in(office.bot, user_id)
        return viewer.viewer_of(office.bot, cookie).can("approval.decide")

    assert decides(first)
    office.admin.call("DELETE", f"/admin/users/{login}")
    second = office.gitea.create_user(login).call("GET", "/user")["id"]
    office.sweep()
    assert not decides(second)
