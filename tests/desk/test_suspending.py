"""An agent's page when its account is adopted, and when every agent is stopped."""

import pytest

from bot.trust import all_agents
from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office()
    ada, old = office.slug("ada"), office.slug("old")
    adopt = {old: org.human(office, "oldbot").login}
    office.found(office.file(ada) | office.file(old), leads=["alice"], adopt=adopt)
    with served(office) as running:
        yield running


@pytest.mark.parametrize(
    ("name", "account"), [("old", "the adopted account oldbot"), ("ada", "its account agent-ada")]
)
def test_suspend_and_resume_say_which_tokens_end_for_good(api, name, account):
    lead, path = Guest(api, api.office.alice), f"/agents/{api.office.slug(name)}"
    pages = lead.get(path), lead.post(f"{path}/suspend"), lead.post(f"{path}/resume")
    for page in pages:
        assert f"its office tokens and every access token of {account}" in page.text
        assert "for good" in page.text and "has not locked" not in page.text
    assert "Resumed by alice" in pages[2].text and "Suspended by" not in pages[2].text


def test_an_account_that_the_bot_could_not_lock_stays_on_the_page(api):
    office, new = api.office, api.office.slug("new")
    office.gitea.create_user(f"agent-{new}")
    office.land(office.file(new))
    lead = Guest(api, office.alice)
    page = lead.post(f"/agents/{new}/suspend").text
    assert "lock it by hand" in page and "every access token" not in page
    office.sweep()
    assert f"has not locked an account agent-{new}" in lead.get(f"/agents/{new}").text
    lead.post(f"/agents/{new}/resume")


def test_a_lead_keeps_one_agent_suspended_when_all_are_resumed(api):
    lead, ada = Guest(api, api.office.alice), api.office.slug("ada")
    all_agents.suspend_all(api.bot, "olga", "", seconds=60)
    page = lead.get(f"/agents/{ada}").text
    assert "Suspended with all agents by olga" in page and "Suspend…" in page
    page = lead.post(f"/agents/{ada}/suspend").text
    assert "Suspended by alice" in page and "Suspend…" not in page
    all_agents.resume_all(api.bot, "olga")
    assert api.bot.in_force().suspended == {ada}
    lead.post(f"/agents/{ada}/resume")
