"""What an org's admins do after the bot has been at work: rules, teams and renames."""

import time

import pytest

from tests.e2e import org
from tests.e2e.office import writes


@pytest.fixture
def ada(office):
    office.add_repo("billing")
    office.found(office.file(office.slug("ada"), writes("billing")), apply=False)
    return office.slug("ada")


@pytest.mark.parametrize("agent_stays", [True, False])
def test_a_rule_that_the_owners_make_in_place_of_the_bots_is_theirs(office, ada, agent_stays):
    office.give("bob", "billing", "write")
    org.sweep(office)
    if not agent_stays:
        office.land(office.office_yaml(repos=[]) | office.file(ada))
    org.api(office, "DELETE", "billing", "/branch_protections/main")
    time.sleep(1)  # The forge stamps a rule in whole seconds.
    only_bob = {"enable_push_whitelist": True, "push_whitelist_usernames": ["bob"]}
    org.add_rule(office, "billing", enable_push=True, **only_bob)

    org.sweep(office)

    assert office.can_push(office.bob, "billing")
    assert not office.can_push(office.carol, "billing")
    org.assert_settled(office)


@pytest.mark.parametrize("agent_stays", [True, False])
def test_a_team_on_the_owners_list_is_followed_and_then_put_back(office, ada, agent_stays):
    team, dan = org.add_team(office, "devs", ["billing"], ["bob"]), org.human(office, "dan")
    only_devs = {"enable_push_whitelist": True, "push_whitelist_teams": ["devs"]}
    org.add_rule(office, "billing", enable_push=True, **only_devs)
    org.sweep(office)

    def listed_after(method, login):
        office.admin.call(method, f"/teams/{team}/members/{login}")
        org.sweep(office)
        rule = org.rules(office, "billing")["main"]
        return sorted(rule["push_whitelist_usernames"]), rule["push_whitelist_teams"]

    assert listed_after("PUT", f"agent-{ada}") == (["bob"], [])
    if not agent_stays:
        office.land(office.file(ada))
    assert listed_after("PUT", dan.login) == (["bob", dan.login], [])
    assert listed_after("DELETE", f"agent-{ada}") == ([], ["devs"])
    assert office.can_push(dan, "billing")
    org.assert_settled(office)


def test_an_agent_that_is_taken_out_of_a_team_keeps_its_own_grants(office, ada):
    org.sweep(office)
    team = org.add_team(office, "devs", [], [f"agent-{ada}"])
    office.admin.call("DELETE", f"/teams/{team}/members/agent-{ada}")

    org.sweep(office)

    assert office.grant(ada, "billing") == office.grant(ada, f"vault-{ada}") == "write"
    org.assert_settled(office)


def test_a_renamed_approver_still_reviews_and_merges(office):
    ada, ann = office.slug("ada"), org.human(office, "ann")
    office.found(approvers=[ann.login])
    office.give("bob", "policy", "write")
    renamed = {"new_username": f"{ann.login}2"}
    office.admin.call("POST", f"/admin/users/{ann.login}/rename", json=renamed)
    assert f"is now called {ann.login}2" in org.said(org.sweep(office), "notice")

    number = office.propose(office.file(ada, "hr.propose"))
    assert office.state(number) == "pending"
    ann.approve(office.policy, number)
    office.catch_up()
    assert ann.merge(office.policy, number).is_success
    office.catch_up()

    assert office.bot.in_force().is_active(ada)


def test_a_renamed_main_is_reported_until_trust_follows_it(office, ada):
    org.api(office, "PATCH", "policy", "/branches/main", name="trunk")

    assert "`policybot trust` follows it to trunk" in org.said(office.sweep(), "failed")

    org.trust(office)
    org.sweep(office)
    assert office.state(office.propose(office.file(ada), base="trunk")) == "success"
