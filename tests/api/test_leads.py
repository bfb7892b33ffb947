"""A lead approves only while the forge would let their account in."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from bot.clock import now
from bot.store.tokens import Token
from tests.api.served import served
from tests.desk.plain import Guest
from tests.e2e import org

FATES = {
    "deactivated": lambda office, login: org.edit_account(office, login, active=False),
    "locked": lambda office, login: org.edit_account(office, login, prohibit_login=True),
    "deleted": lambda office, login: office.admin.call("DELETE", f"/admin/users/{login}"),
    "replaced": lambda office, login: (
        office.admin.call("DELETE", f"/admin/users/{login}"),
        office.gitea.create_user(login),
    ),
}


@pytest.fixture(scope="module")
def staffed(new_office):
    office = new_office()
    leads = {name: org.human(office, name) for name in (*FATES, "renamed", "late")}
    files = office.file(office.slug("ada"), "approval.request")
    with served(office.found(files, leads=[lead.login for lead in leads.values()])) as api:
        yield api, leads


def ask(api):
    request = {"kind": "capability.window", "reason": "month end", "capability": "office.read"}
    return api.post("/approvals", api.agent_token("ada"), **request).json()["id"]


def approve(api, token):
    return api.post(f"/approvals/{ask(api)}/decision", token, decision="approve")


@pytest.mark.parametrize("fate", FATES)
def test_a_lead_whom_the_forge_turns_away_approves_nothing(staffed, fate):
    api, login = staffed[0], staffed[1][fate].login
    token = api.user_token("approval.decide", "token:admin", "agent:suspend", login=login)
    desk = Guest(api, staffed[1][fate])
    assert approve(api, token).is_success
    FATES[fate](api.office, login)
    before = api.events(kind="approval.approved")

    assert desk.post(f"/requests/{ask(api)}", decision="approve").status_code == 401
    assert desk.post(f"/agents/{api.office.slug('ada')}/suspend").status_code == 401
    refusal = approve(api, token)
    assert (refusal.status_code, refusal.json()["capability"]) == (403, "approval.decide")
    assert login in refusal.json()["message"]
    assert api.call_tool(token, "approval_decide", {"id": ask(api), "decision": "approve"}).is_error
    fresh = api.post("/tokens", token, user=login, capabilities=["approval.decide"])
    assert fresh.status_code == 403
    assert api.post(f"/agents/{api.office.slug('ada')}/resume", token).status_code == 403
    assert api.events(kind="approval.approved") == before


def test_a_renamed_lead_still_approves(staffed):
    api, lead = staffed[0], staffed[1]["renamed"]
    token, desk = api.user_token("approval.decide", login=lead.login), Guest(api, lead)
    rename = {"new_username": f"{lead.login}-2"}
    api.office.admin.call("POST", f"/admin/users/{lead.login}/rename", json=rename)
    assert approve(api, token).is_success
    assert "You approved" in desk.post(f"/requests/{ask(api)}", decision="approve").text


def test_a_token_from_before_the_leads_account_was_made_approves_nothing(staffed):
    api, login = staffed[0], staffed[1]["late"].login
    token, earlier = (
        api.user_token("approval.decide", login=login),
        now() - timedelta(days=1),
    )
    with api.bot.store.begin() as session:
        session.execute(update(Token).filter_by(login=login).values(created_at=earlier))
    assert "older than the account" in approve(api, token).json()["message"]
    assert approve(api, api.user_token("approval.decide", login=login)).is_success
