"""An agent's page when its account is adopted, and when every agent is stopped."""

import pytest

from bot.trust import all_agents
from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office()
    ada, old = office.slug("ada"), office.slug("old")
    adopt = {old: org.human(office, "oldbot").login}
    office.found(office.file(ada) | office.file(old), leads=["alice"], adopt=adopt)
    with served(office) as running:
        yield running


def test_a_lead_is_told_that_an_adopted_account_needs_a_new_token(api):
    lead = Guest(api, api.office.alice)
    for name, is_adopted in (("old", True), ("ada", False)):
        path = f"/agents/{api.office.slug(name)}"
        assert ("Every access token" in lead.get(path).text) == is_adopted
        assert ("needs a new token" in lead.post(f"{path}/suspend").text) == is_adopted
        assert "Suspended by" not in lead.post(f"{path}/resume").text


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
