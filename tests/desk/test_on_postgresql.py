"""The desk in a browser, on PostgreSQL and the fake GitHub, where all agents share one App."""

import re

import pytest
from playwright.sync_api import expect

from bot.clock import now
from tests.api.company import EGRESS, ask
from tests.api.recorded import PlayedRun
from tests.api.served import served
from tests.desk.browsing import Visitor
from tests.desk.drafts import see_a_draft_become_ready
from tests.e2e.office import reads

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture(scope="module")
def api(new_office, postgres):
    office = new_office("github")
    office.env["POLICYBOT_DATABASE_URL"] = postgres.new_database()
    for repo in ("billing", "docs"):
        office.add_repo(repo)
    office.found()
    held = "approval.request", "vault.write", "artifact.publish", reads("billing", "docs")
    office.land(office.file(office.slug("ada"), *held))
    with served(office, POLICYBOT_CALLS_PER_MINUTE="100000") as running:
        assert running.bot.store.file is None
        yield running


@pytest.fixture(scope="module")
def lead(api, browser):
    return Visitor(browser, api.url).let_in(api.bot, api.office.alice)


def test_every_page_that_the_links_lead_to_opens(api, lead):
    run = PlayedRun(api.bot, api.office.slug("ada"))
    files = [{"path": "report.csv", "content": "a,b\n1,2\n"}]
    run.tools(api.url).call("artifact_publish", title="Report", files=files)
    run.finish(("Read", "notes.md", "ok"))

    due, seen = {"/", "/reviews/1"}, set()
    while due:
        seen.add(path := due.pop())
        # Laying out each page would take most of this test's time.
        page = lead.context.request.get(path)
        assert page.status == 200 and "<h1>" in page.text(), path
        links = re.findall(r'<a [^>]*href="(/[^"?#]*)', page.text())
        due |= {link for link in links if not re.search(r"/files/|\.csv$", link)} - seen
    pages = "/access /office /runs /runs/1 /artifacts /artifacts/1 /ledger /repos/billing"
    assert seen >= {*pages.split(), f"/agents/{api.office.slug('ada')}"}


def test_an_agents_page_shows_the_last_use_of_each_target(api, lead):
    ada = api.office.slug("ada")
    api.call_tool(api.agent_token("ada"), "forge_list_prs", {"repo": "billing"})
    lead.read(f"/agents/{ada}")
    uses = lead.page.locator(".rows > li", has_text="forge.read").locator(".uses li")
    expect(uses).to_have_text(
        [re.compile(rf"billing:\s+last used {now():%Y-}"), "docs: no use on record"]
    )
    assert uses.get_by_role("link", name="docs").get_attribute("href") == "/repos/docs"


def test_a_draft_on_github_is_ready_only_once_it_is_no_draft(api, lead):
    see_a_draft_become_ready(api.office, lead)


def test_a_lead_decides_searches_the_ledger_suspends_and_resumes(api, lead):
    ada, page, token = api.office.slug("ada"), lead.page, api.agent_token("ada")
    asked = ask(api, EGRESS).json()["id"]
    lead.read("/")
    page.get_by_role("button", name="Approve").dblclick()
    page.get_by_text(f"You approved request {asked}").wait_for()
    assert "already approved by alice" in lead.post(f"/requests/{asked}", decision="deny").text

    lead.read("/ledger")
    page.get_by_label("Search").fill("API.example.org")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    found = page.locator(".events .what").all_inner_texts()
    assert found and all("api.example.org" in text for text in found)

    lead.read(f"/agents/{ada}")
    page.get_by_text("Suspend…").click()
    warning = page.inner_text(".confirm form")
    assert "Tokens end for good: its office tokens." in warning
    assert "The App that all agents share keeps working" in warning and "locks" not in warning
    page.get_by_role("button", name=f"Suspend {ada}").click()
    page.get_by_text("Suspended by alice").wait_for()
    assert f"Window {asked} of {ada} ended" in lead.read(f"/agents/{ada}?ended={asked}")
    page.get_by_role("button", name="Resume").click()
    page.get_by_text("The suspension ended its office tokens for good").wait_for()
    assert api.get("/colleagues", token).status_code == 401
