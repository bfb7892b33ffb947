import re

import pytest
from fastapi import APIRouter
from fastapi.responses import Response

from bot.office.tokens import USER_CAPABILITIES
from bot.web.api import classed
from policy_schema import CATALOG
from scripts.api_contracts import application, route_map
from tests.api.served import bearer, contract

ROUTES = contract("http-capability-map")
TOOLS = contract("mcp-capability-map")


def test_the_live_openapi_document_and_the_map_hold_the_same_routes(api):
    live = {
        (method.upper(), path, route.get("x-capability"), route["x-surface"], "security" in route)
        for path, methods in api.http.get("/openapi.json").json()["paths"].items()
        for method, route in methods.items()
    }
    assert live == {
        (*row.values(), row["surface"] == "bearer") for row in ROUTES if "hidden" not in row
    }


def test_routes_hidden_from_the_document_are_served(api):
    def is_routed(method, path):
        reply = api.http.request(method, re.sub(r"\{.*?\}", "1", path))
        return reply.status_code != 405 and '"message":"Not Found"' not in reply.text

    assert not is_routed("GET", "/nothing/is/here")
    assert {is_routed(r["method"], r["path"]) for r in ROUTES if "hidden" in r} == {True}


def test_every_bearer_route_has_a_sample_and_every_tool_a_route():
    samples = contract("http-capability-routes")
    assert [(s["method"], s["path"], s["capability"]) for s in samples] == [
        (r["method"], r["path"], r["capability"]) for r in ROUTES if r["surface"] == "bearer"
    ]
    assert sorted(s["tool"] for s in samples if "tool" in s) == list(TOOLS)
    assert [s["path"] for s in samples if not s["capability"]] == ["/mcp"]


def test_the_agents_tools_are_the_catalogs():
    pairs = {(tool, name) for tool, needed in TOOLS.items() for name in needed}
    assert {pair for pair in pairs if pair[1] not in USER_CAPABILITIES} == {
        (tool, name) for name, capability in CATALOG.items() for tool in capability.tools
    }


def test_a_bearer_token_does_not_stand_in_for_the_webhooks_signature(api):
    token = api.user_token(*USER_CAPABILITIES)
    assert [r["path"] for r in ROUTES if r["surface"] == "hmac"] == ["/webhook"]
    assert api.http.post("/webhook", json={}, headers=bearer(token)).status_code == 401


def with_page(**options):
    app, router = application(), APIRouter()
    router.add_api_route("/extra/{name:path}", lambda name: Response(), **options)
    app.include_router(router, prefix="/new")
    return app


def test_a_new_route_joins_the_map_even_if_hidden_from_the_document():
    app = with_page(include_in_schema=False, openapi_extra=classed("signed-in"))
    row = {"method": "GET", "path": "/new/extra/{name}", "capability": None}
    assert row | {"surface": "signed-in", "hidden": True} in route_map(app)


@pytest.mark.parametrize(
    "options", [{}, {"include_in_schema": False}, {"openapi_extra": classed("open")}]
)
def test_an_unclassed_route_stops_the_generator(options):
    with pytest.raises(ValueError, match=r"/new/extra.* is unclassed"):
        route_map(with_page(**options))


def test_a_mounted_application_stops_the_generator():
    app = application()
    app.mount("/files", Response())
    with pytest.raises(ValueError, match="/files is unclassed"):
        route_map(app)
