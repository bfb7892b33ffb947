"""The pages alone, on a copy of the database that is filled by hand. Nothing is applied."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from threading import Thread

import pytest
import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect
from sqlalchemy import delete, select

from bot.clock import now
from bot.connection import connect
from bot.demo.process import LOOPBACK, free_port, wait_for
from bot.office.gate import Gate
from bot.settings import Settings
from bot.store import ledger, policy_format
from bot.store.readings import ReadingRow
from bot.store.runs import RunRecord
from bot.store.steps import Step
from bot.store.tokens import Token
from bot.web.desk.rendering import Desk
from bot.web.desk.routes import routes
from policy_schema import Policy, Power
from policy_schema.model.models import McpServer


@pytest.fixture(scope="module")
def large(northwind, visitor, tmp_path_factory):
    visitor("alice")  # Her sign-in is copied too, and a cookie holds on every port.
    folder = tmp_path_factory.mktemp("large")
    with (
        closing(sqlite3.connect(northwind.folder / "data/policybot.db")) as original,
        closing(sqlite3.connect(folder / "policybot.db")) as copy,
    ):
        original.backup(copy)
    values = {k.removeprefix("POLICYBOT_").lower(): v for k, v in northwind.bot_env.items()}
    with closing(connect(Settings.model_validate(values | {"data_dir": folder}))) as bot:
        fill(bot)
        app, port = FastAPI(), free_port()
        app.include_router(routes(Desk(Gate(bot))))
        server = uvicorn.Server(uvicorn.Config(app, LOOPBACK, port, log_config=None))
        thread = Thread(target=server.run)
        thread.start()
        wait_for(lambda: server.started, "the pages")
        yield f"http://{LOOPBACK}:{port}"
        server.should_exit = True
        thread.join()


def fill(bot):
    held = bot.in_force()
    models = [held.policy.agents[slug] for slug in ("support", "bookkeeper")]
    agents = {f"a{n:03}": replace(models[n % 2], slug=f"a{n:03}") for n in range(1000)}
    sentry = McpServer(description="<b>Errors</b>\nin production", tools=("get", "list", "drop"))
    office = held.office.model_copy(update={"mcp_servers": {"sentry": sentry}})
    tools = {Power("mcp.use", "sentry/get"), Power("mcp.use", "sentry/list")}
    agents["a002"] = replace(agents["a002"], powers=agents["a002"].powers | tools)
    many = [f"repo-{n:02}" for n in range(42)]
    office = office.model_copy(update={"repos": (*office.repos, *many)})
    reading = {Power("forge.read", repo) for repo in many}
    agents["a004"] = replace(agents["a004"], powers=agents["a004"].powers | reading)
    with bot.store.begin() as session:
        session.get(Step, held.step).policy = policy_format.pack(Policy(office, agents))
        # The demo's agents are gone, and their accounts with them.
        session.execute(delete(ReadingRow).filter_by(kind="account"))
        for n in range(120):
            ledger.record(session, "mail.sent", f"parcel {n}", agent="a000")
        run = {"agent": "a000", "by": "alice", "user_id": 1}
        run["token_id"] = session.scalar(select(Token.id))
        session.add(RunRecord(**run, ended_at=now(), outcome="finished", cost_usd=1.25))
        session.add(RunRecord(**run, ended_at=now(), outcome="was killed"))
        session.add(RunRecord(**run))


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).click()


def test_the_pages_show_who_holds_the_tools_of_an_mcp_server(lead, large):
    assert "1 of 1,000 agents" in lead.read(f"{large}/access?holds=mcp:sentry")
    said = "Can call the MCP tools sentry/get and sentry/list"
    assert lead.page.get_by_title(said).inner_text() == "2 tools"
    assert lead.page.locator('[data-column="mcp:sentry"] li').all_inner_texts() == ["get", "list"]
    assert said in lead.read(f"{large}/agents/a002")
    shown = " ".join(lead.read(f"{large}/office").split())
    assert "sentry <b>Errors</b> in production get held by a002" in shown
    assert "drop held by nobody" in shown


def test_the_grid_pages_and_filters_a_thousand_agents(lead, large):
    page = lead.page
    slugs = page.locator("tbody th a").all_inner_texts
    assert "1,000 agents, page 1 of 20" in lead.read(f"{large}/access")
    assert slugs() == [f"a{n:03}" for n in range(50)]

    page.get_by_label("Holds").select_option("repo:northwind-office")
    page.get_by_role("searchbox").fill("A9")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert slugs() == [f"a{n}" for n in range(901, 1000, 2)]

    lead.read(f"{large}/access")
    follow(page, "northwind-handbook")
    assert "Page 1 of 10" in page.inner_text("main")
    follow(page, "In the grid")
    follow(page, "Next")
    assert "500 of 1,000 agents, page 2 of 10" in page.inner_text("main")
    assert slugs() == [f"a{n}" for n in range(100, 200, 2)]
    assert "page 20 of 20" in lead.read(f"{large}/access?page=99")
    assert "No agent matches" in lead.read(f"{large}/access?show=inactive")


def test_a_search_of_the_ledger_pages_without_gaps_or_repeats(lead, large):
    page = lead.page
    lead.read(f"{large}/ledger?text=parcel")
    seen = page.locator(".what").all_inner_texts()
    while page.get_by_role("link", name="Older").count():
        follow(page, "Older")
        seen += page.locator(".what").all_inner_texts()
    assert seen == [f"parcel {n}\nabout a000" for n in reversed(range(120))]


def test_the_column_that_was_asked_for_is_on_screen_among_many(lead, large):
    cell = lead.page.locator('[data-column="repo:repo-41"]')
    lead.read(f"{large}/access?q=a004")
    expect(cell).not_to_be_in_viewport()
    lead.read(f"{large}/access?holds=repo:repo-41")
    expect(cell).to_be_in_viewport(ratio=0.99)


def test_an_agents_page_shows_its_runs_and_spend(lead, large):
    assert "$1.25 today, of $5 (a hard stop)" in lead.read(f"{large}/agents/a000")
    cells = lead.page.locator(".list td:not(:first-child)").all_inner_texts()
    assert cells == ["running", "", "was killed", "unknown", "finished", "$1.25"]
