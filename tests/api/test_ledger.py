"""The ledger through the API."""

from bot.store import ledger, requests
from bot.store.requests import ApprovalRequest


def test_a_suspension_records_what_it_cancels_and_a_further_one_its_reason(api):
    eve = api.office.slug("eve")
    operator = api.user_token("agent:suspend", "audit:read")
    asked = {"kind": "action", "reason": "Refund", "entry": None, "powers": []}
    with api.bot.store.begin() as session:
        requests.add(session, request := ApprovalRequest(agent=eve, **asked))
        start = ledger.last_id(session)

    for reason in ("Looping.", "Looping.", "Leaked a key."):
        api.post(f"/agents/{eve}/suspend", operator, reason=reason)
    api.post(f"/agents/{eve}/resume", operator)

    def events(kind):
        return api.get("/ledger", operator, after=start, kind=kind).json()["events"]

    first, again, resumed = events("agent")
    assert (events("agent.suspended"), resumed["kind"]) == ([first], "agent.resumed")
    assert again["text"] == f"{eve}, already suspended, is suspended again: Leaked a key."
    (cancelled,) = (e for e in events("cancelled") if e["data"]["request"] == request.id)
    assert (cancelled["actor"], cancelled["details"]) == ("alice", "reason: Refund")
    assert cancelled["text"] == (
        f"request {request.id} of {eve} for an action is cancelled: the agent was suspended"
    )


def test_dates_filter_by_route_and_by_tool_and_a_cut_list_says_so(api):
    token = api.user_token("audit:read")
    latest = api.get("/ledger", token, limit=1).json()
    at = latest["events"][0]["at"]

    assert latest["more"]
    assert (
        api.get("/ledger", token, since=at, until=at, limit=1).json()["events"] == latest["events"]
    )
    earlier = api.call_tool(token, "ledger_search", {"until": "2020-01-01"})
    assert earlier.structured_content == {"events": [], "more": False}
    refused = api.get("/ledger", token, since="03/04/2026")
    assert refused.status_code == 422 and "as in 2026-03-04" in refused.json()["message"]
