import json
import re
from pathlib import Path

import httpx
import pytest

ROUTES = [
    (route["method"], re.sub("{.*?}", "1", route["path"].replace("{agent}", "support")))
    for route in json.loads(
        (Path(__file__).parents[2] / "contracts/http-capability-map.json").read_text()
    )
    if route["surface"] == "signed-in"
]


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_route_needs_a_sign_in_and_no_bearer_token_will_do(lead, tools, method, path):
    for headers in (
        {},
        {"Cookie": "policybot_desk=made-up"},
        {"Authorization": f"Bearer {tools('alice').token}"},
    ):
        reply = httpx.request(method, lead.url + path, headers=headers, trust_env=False)
        assert reply.status_code == 401
        assert "Sign in with the forge" in reply.text
        assert "northwind" not in reply.text


@pytest.mark.parametrize("path", [path for method, path in ROUTES if method == "POST"])
def test_every_form_needs_the_viewers_own_csrf_token(lead, visitor, path):
    for fields in ({}, {"csrf": "é"}, {"csrf": visitor("bob").csrf}):
        reply = lead.send("POST", path, data={"decision": "approve", **fields})
        assert reply.status_code == 403
        assert "out of date" in reply.text


@pytest.mark.parametrize(("method", "path"), [r for r in ROUTES if r[1] != "/sign-out"])
def test_a_stranger_sees_and_does_nothing(visitor, method, path):
    dave = visitor("dave")
    reply = dave.post(path, decision="approve") if method == "POST" else dave.send(method, path)
    assert reply.status_code == 403
    assert "Nothing here for you" in reply.text
    assert "northwind" not in reply.text


def test_signing_in_returns_to_the_page_and_signing_out_ends_the_cookie(northwind, new_visitor):
    bob = new_visitor().sign_in(northwind.bob, "/ledger?text=mail&kind=")
    assert bob.page.url == f"{bob.url}/ledger?text=mail&kind="
    (cookie,) = [c for c in bob.context.cookies() if c["name"].startswith("policybot")]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")

    bob.page.get_by_role("button", name="Sign out").click()
    bob.page.get_by_role("link", name="Sign in with the forge").wait_for()
    bob.context.add_cookies([cookie])
    assert bob.send("GET", "/").status_code == 401


@pytest.mark.parametrize("form", ["http://{}/", "//{}/", "/\\{}/", "/\t/{}/"])
def test_next_never_leads_to_another_site(northwind, lead, form):
    forge = northwind.gitea.url.removeprefix("http://")
    lead.page.goto(f"/sign-in?{httpx.QueryParams(next=form.format(forge))}")
    assert lead.page.url == f"{lead.url}/"


def test_an_answer_to_a_sign_in_that_this_browser_did_not_start_is_refused(new_visitor):
    nobody = new_visitor()
    assert nobody.page.goto("/sign-in/callback?code=x&state=y").status == 401
    assert "Try again" in nobody.page.get_by_role("alert").inner_text()


def test_a_code_that_the_forge_refuses_signs_nobody_in(lead):
    with httpx.Client(base_url=lead.url, trust_env=False) as client:
        state = httpx.URL(client.get("/sign-in").headers["Location"]).params["state"]
        reply = client.get("/sign-in/callback", params={"code": "x", "state": state})
        assert reply.status_code == 401
        assert "policybot_desk" not in client.cookies
