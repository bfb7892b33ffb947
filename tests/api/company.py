"""An office with a group, a role, owners and a rule. alice and bob lead; bob also owns."""

from dataclasses import dataclass
from typing import Any

from tests.e2e import org
from tests.e2e.office import reads

EGRESS = {"net.egress": ["api.example.org"]}
PAYMENTS = {"forge.read": {"groups": ["payments"]}}


@dataclass
class Company:
    office: Any
    # pat owns billing and ledger, with bob; sam owns site. Neither leads.
    pat: Any
    sam: Any


def found(office):
    """ada and eve hold no repo. cleo reads the payments group through her role, and docs."""
    for repo in ("billing", "ledger", "site", "docs"):
        office.add_repo(repo)
    pat, sam = org.human(office, "pat"), org.human(office, "sam")
    files = office.file(office.slug("cleo"), reads("docs"), "approval.request", extends="clerk")
    for name in ("ada", "eve"):
        files |= office.file(office.slug(name), "approval.request")
    rule = {"why": "Card data must not leave.", "never": [PAYMENTS, "net.egress"]}
    office.found(
        files,
        repo_groups={"payments": ["billing", "ledger"]},
        roles={"clerk": {"description": "Keeps the <b>books</b>", "capabilities": [PAYMENTS]}},
        owners=[
            {"groups": ["payments"], "people": [pat.login, "bob"], "max_window_hours": 2},
            {"repos": ["site"], "people": [sam.login]},
        ],
        rules={"billing-stays-in": rule | {"except": [office.slug("eve")]}},
    )
    return Company(office, pat, sam)


def ask(api, capability, agent="ada", **more):
    request = {"kind": "capability.window", "reason": "month end", "capability": capability}
    return api.post("/approvals", api.agent_token(agent), **request, **more)


def decide(api, request, login, decision="approve"):
    token = api.user_token("approval.decide", login=login)
    return api.post(f"/approvals/{request}/decision", token, decision=decision)


def listed(api, login, **query):
    reply = api.get("/approvals", api.user_token("approval.decide", login=login), **query)
    return {request["id"]: request for request in reply.json()["approvals"]}


def close(api, window, login):
    return api.post(f"/approvals/{window}/close", api.user_token("approval.decide", login=login))
