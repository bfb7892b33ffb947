import re

import pytest

from bot.demo.story import VAULT

OTHERS = re.compile("bookkeeper|webmaster|support")


def test_an_approver_who_is_no_lead_sees_everything_and_decides_nothing(visitor, tools):
    bob = visitor("bob")
    assert "A lead decides this." in bob.read("/")
    assert bob.page.get_by_role("button", name="Approve").count() == 0
    assert len(set(OTHERS.findall(bob.read("/access")))) == 3
    assert "Suspend" in bob.read("/agents/analyst")

    for state, path in (("pending", "/requests/{}"), ("open", "/requests/{}/close")):
        before = tools("alice").call("approvals_list", state=state)["approvals"]
        assert bob.post(path.format(before[0]["id"]), decision="approve").status_code == 403
        assert tools("alice").call("approvals_list", state=state)["approvals"] == before


@pytest.mark.parametrize("path", ["/", "/access", "/agents/analyst", "/ledger"])
def test_a_reader_of_one_vault_sees_that_agent_only(visitor, lead, path):
    carol = visitor("carol")
    assert "analyst" in carol.read(path)
    assert OTHERS.findall(carol.page.content()) == []
    assert OTHERS.findall(lead.send("GET", path).text)


def test_a_reader_finds_no_other_agent_by_its_address(visitor, lead):
    carol = visitor("carol")
    missing = carol.send("GET", "/agents/nobody")
    assert carol.send("GET", "/agents/support").text == missing.text
    for path in ("/agents/support", "/artifacts/1", "/artifacts/1/files/orders.csv"):
        assert carol.send("GET", path).status_code == 404
        assert lead.send("GET", path).status_code == 200
    for path, nothing in (
        ("/artifacts", "Nothing published yet"),
        ("/artifacts?agent=bookkeeper", "Nothing published yet"),
        ("/ledger?agent=bookkeeper", "No event matches"),
        ("/ledger?text=refund", "No event matches"),
        ("/access?q=bookkeeper", "No agent matches"),
    ):
        assert nothing in carol.read(path)
        assert nothing not in lead.send("GET", path).text


def test_a_reader_changes_nothing(visitor):
    carol = visitor("carol")
    carol.read("/agents/analyst")
    assert carol.page.locator("main form").count() == 0
    for path in ("/agents/analyst/suspend", "/agents/analyst/resume", "/requests/1/close"):
        assert carol.post(path).status_code == 403


def test_a_reader_whose_grant_is_removed_is_a_stranger_at_once(visitor, northwind):
    carol, grant = visitor("carol"), f"/repos/{VAULT}/collaborators/carol"
    northwind.alice.call("DELETE", grant)
    status = carol.send("GET", "/agents/analyst").status_code
    northwind.alice.call("PUT", grant, json={"permission": "read"})
    assert status == 403
