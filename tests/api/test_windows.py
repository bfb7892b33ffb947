"""Windows and requests as office.yaml changes under them."""

from bot.trust.judging import advance
from tests.api.served import served
from tests.e2e import org
from tests.e2e.office import reads


def ask(api, capability):
    request = {"kind": "capability.window", "reason": "month end", "capability": capability}
    return api.post("/approvals", api.agent_token("ada"), **request).json()["id"]


def approve(api, request, login="alice"):
    token = api.user_token("approval.decide", login=login)
    return api.post(f"/approvals/{request}/decision", token, decision="approve")


def test_a_window_ends_when_its_repo_leaves_and_is_not_revived_by_its_return(office):
    ada = office.slug("ada")
    for repo in ("docs", "extra"):
        office.add_repo(repo)
    with served(office.found(office.file(ada, "approval.request"))) as api:
        for capability in (reads("docs", "extra"), "office.read"):
            assert approve(api, ask(api, capability)).is_success
    office.catch_up()
    assert office.grant(ada, "docs") == office.grant(ada, "extra") == "read"

    office.land(office.office_yaml(repos=["docs"]))
    assert office.grant(ada, "docs") is office.grant(ada, "extra") is None
    office.land(office.office_yaml())

    assert office.grant(ada, "extra") is None
    assert [power.capability for power in office.bot.in_force().windows[ada]] == ["office.read"]


def test_an_agents_former_account_cannot_decide_its_request_even_as_a_lead(office):
    ada, former = office.slug("ada"), org.human(office, "former").login
    with served(office.found(office.file(ada, "approval.request"), adopt={ada: former})) as api:
        request = ask(api, "office.read")
        office.merge(office.propose(office.office_yaml(adopt={}, leads=["alice", former])))
        advance(office.bot)

        assert "their own request" in approve(api, request, former).json()["message"]
        assert approve(api, request).is_success
