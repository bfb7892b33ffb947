"""An office whose bot only owns the org. Both tokens have just the scopes that the docs name."""

import pytest

from bot.errors import BotError
from bot.review import people
from bot.setup.doctor import examine
from bot.trust import judging
from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import reads, writes
from tests.e2e.test_init import init


@pytest.fixture(scope="module")
def api(new_office):
    """dora approves and leads. leo and hidden lead, and have no access to any repo."""
    office = new_office().share_account().use_personal_token()
    office.add_repo("billing")
    office.dora, office.leo, office.hidden = (
        org.human(office, name) for name in ("dora", "leo", "hidden")
    )
    org.edit_account(office, office.hidden.login, visibility="private")
    ada, bea = office.slug("ada"), office.slug("bea")
    powers = "hr.propose", "approval.request", {"mail.send": {"to": [bea]}}, reads("billing")
    office.found(
        office.file(ada, *powers) | office.file(bea, "mail.read"),
        approvers=["alice", "bob", office.dora.login],
        reviews={"medium": 1},
        leads=[person.login for person in (office.dora, office.leo, office.hidden)],
    )
    with served(office) as running:
        yield running


@pytest.fixture
def change_account(api):
    """Until the test ends."""
    changed = []

    def change(person, **fields):
        changed.append(person.login)
        org.edit_account(api.office, person.login, **fields)

    yield change
    for login in changed:
        org.edit_account(api.office, login, active=True, prohibit_login=False, visibility="public")


def tool(api, agent, name, /, **arguments):
    result = api.call_tool(api.agent_token(agent), name, arguments)
    assert not result.is_error, result.content
    return result.structured_content


def test_an_agents_proposal_is_approved_merged_and_applied(api):
    office, cat = api.office, api.office.slug("cat")
    hire = {"agent": cat, "name": "Cat", "role": "engineer", "reason": "Work"}
    number = tool(api, "ada", "hr_propose_hire", **hire, capabilities=[writes("billing")])["number"]
    assert office.state(number) == "pending"

    office.merge(number)

    assert not office.catch_up().failed
    assert cat in office.bot.in_force().policy.agents
    assert office.can_push(office.machine, "billing", f"{cat}/work")
    assert tool(api, "cat", "forge_open_pr", repo="billing", head=f"{cat}/work", title="Work")


def test_an_approval_counts_from_a_private_or_locked_account_and_not_from_a_deactivated_one(
    api, change_account
):
    office = api.office
    number = office.propose(office.file(office.slug("eve"), writes("billing")))
    assert office.state(number) == "pending"
    office.dora.approve(office.policy, number)

    # The forge shows an org's owner no lock, as `doctor` and the docs say.
    unseen = {"visibility": "private", "prohibit_login": True}
    for change, state in ((unseen, "success"), ({"active": False}, "pending")):
        change_account(office.dora, **change)
        assert not office.sweep().failed
        assert office.state(number) == state
        assert office.dora.login in org.rules(office, "policy")["main"]["merge_whitelist_usernames"]


def test_a_deactivated_approver_who_loses_her_grant_counts_for_nothing_and_fails_no_sweep(
    api, change_account
):
    office, dora = api.office, api.office.dora.login
    number = office.propose(office.file(office.slug("fay"), writes("billing")))
    office.dora.approve(office.policy, number)
    asked = {"kind": "capability.window", "capability": "mail.read", "reason": "Post"}
    request = {"id": tool(api, "ada", "approval_request", **asked)["id"]}
    token = api.user_token("approval.decide", login=dora)
    change_account(office.dora, active=False)
    org.api(office, "DELETE", "policy", f"/collaborators/{dora}")
    org.edit_rule(office, "policy", enable_push=True)

    withheld = org.said(org.sweep(office), "withheld")
    assert f"give {dora} write on policy, most likely because that account is deact" in withheld
    assert office.state(number) == "pending"
    rule = org.rules(office, "policy")["main"]
    assert not rule["enable_push"]
    assert sorted(rule["merge_whitelist_usernames"]) == ["alice", "bob"]
    assert not org.sweep(office).done
    assert api.call_tool(token, "approval_decide", request | {"decision": "approve"}).is_error
    assert not api.call_tool(token, "approval_decide", request | {"decision": "deny"}).is_error

    change_account(office.dora, active=True)
    assert not org.sweep(office).findings
    assert dora in org.rules(office, "policy")["main"]["merge_whitelist_usernames"]
    org.sweep(office)
    assert office.state(number) == "success"


def test_a_newcomer_counts_before_their_grant_and_a_deactivated_owner_is_withheld(office):
    office.share_account().add_repo("billing")
    pat, sam = org.human(office, "pat"), org.human(office, "sam")
    office.found()
    org.edit_account(office, sam.login, active=False)
    owners = [{"repos": ["billing"], "people": [pat.login, sam.login]}]
    office.merge(office.propose(office.office_yaml(owners=owners)))
    judging.advance(office.bot)
    assert people.able_account(office.bot, pat.login)

    withheld = org.said(org.sweep(office), "withheld")
    assert f"the owner {sam.login} read" in withheld and "take it out of office.yaml" in withheld
    assert people.able_account(office.bot, pat.login)
    assert not people.able_account(office.bot, sam.login)


def test_a_private_account_is_not_taken_for_a_missing_one(api, new_office):
    office, cause = api.office, "a private account is hidden from it"
    number = office.propose(office.office_yaml(approvers=["alice", office.hidden.login]))
    assert cause in office.comment(number) and "Correct the login" not in office.comment(number)
    (check,) = [c for c in examine(office.bot, trials=False, patience=0) if c.name == "people"]
    assert office.hidden.login in check.text and cause in check.text

    other = new_office().share_account()
    with pytest.raises(BotError, match=cause):
        init(other, other.office_yaml(approvers=[office.hidden.login]))
    other.found(approvers=["alice", office.hidden.login], apply=False)
    assert cause in org.said(other.sweep(), "withheld")


def test_a_lead_decides_unless_deactivated_or_hidden(api, change_account):
    office = api.office
    asked = {
        "kind": "capability.window",
        "capability": "vault.write",
        "hours": 1,
        "reason": "Notes",
    }
    request = tool(api, "ada", "approval_request", **asked)["id"]

    def decide(person):
        token = api.user_token("approval.decide", login=person.login)
        return api.call_tool(token, "approval_decide", {"id": request, "decision": "approve"})

    change_account(office.dora, active=False)
    assert "locked or deactivated" in decide(office.dora).content[0].text
    assert "is private and so hidden" in decide(office.hidden).content[0].text
    assert not decide(office.leo).is_error
    assert office.slug("ada") in office.bot.in_force().windows


def test_mail_goes_from_one_agent_to_another(api):
    ada, bea = map(api.office.slug, ("ada", "bea"))
    thread = tool(api, "ada", "mail_send", to=bea, subject="Invoices", body="Ready?")["id"]
    (message,) = tool(api, "bea", "mail_read", id=thread)["messages"]
    assert (message["from"], message["human"], message["body"]) == (ada, False, "Ready?")


def test_the_desk_shows_a_lead_all_and_a_vaults_reader_one_agent(api, change_account):
    office, (ada, bea) = api.office, map(api.office.slug, ("ada", "bea"))
    auditor = org.human(office, "auditor")
    org.add_team(office, "audit", [f"vault-{ada}"], [auditor.login], "read")
    change_account(auditor, visibility="private")
    lead, reader = Guest(api, office.dora), Guest(api, auditor)

    assert [reader.get(f"/agents/{agent}").status_code for agent in (ada, bea)] == [200, 404]
    assert Guest(api, office.carol).get("/").status_code == 403
    for path in ("/", "/access", "/office", "/ledger", f"/agents/{ada}"):
        page = lead.get(path)
        assert page.status_code == 200
        assert f"agent-{ada}" not in page.text and "locks its account" not in page.text
    change_account(office.dora, active=False)
    assert lead.get("/").status_code == 401


def test_the_machine_account_is_no_person_at_the_desk(api):
    office, ada = api.office, api.office.slug("ada")
    assert office.machine.api.get(f"/repos/{office.org}/vault-{ada}/raw/CLAUDE.md").is_success
    assert Guest(api, office.machine).get(f"/agents/{ada}").status_code == 403

    # The account on record is kept out without its token, and the token's without a record.
    successor = org.human(office, "successor")
    office.give(successor.login, f"vault-{ada}", "read")
    assert Guest(api, successor).get(f"/agents/{ada}").status_code == 200
    with served(office, POLICYBOT_AGENTS_TOKEN=successor.token) as replaced:
        for account in (office.machine, successor):
            assert Guest(replaced, account).get(f"/agents/{ada}").status_code == 403


def test_a_private_account_with_no_access_is_told_why_it_cannot_sign_in(api):
    with pytest.raises(AssertionError, match="Your account is private"):
        Guest(api, api.office.hidden)
