import re

import pytest
from playwright.sync_api import expect

from bot.demo.busy_day import WEBSITE
from bot.demo.office import ORG, POLICY, WORK
from bot.demo.process import wait_for
from bot.demo.server import run_bot

PAGES = [
    "/",
    "/access",
    "/agents/analyst",
    "/agents/bookkeeper",
    "/agents/nobody",
    "/artifacts",
    *(f"/artifacts/{n}" for n in (1, 2, 3)),
    "/ledger",
    "/office",
    "/repos/northwind-office",
    "/reviews/1",
    "/runs",
]


def test_needs_you_shows_each_kind_of_thing_that_waits(lead, northwind):
    text = lead.read("/")
    for words in (
        "support asks for a window, for 2 hours",
        "rates.example.org",
        "high risk",
        "support asks for more budget",
        "Refund $18",
        "status.example.org",
    ):
        assert words in text
    (pull,) = northwind.alice.call("GET", f"/repos/{POLICY}/pulls?state=open")
    link = lead.page.get_by_role("link", name="Review and merge")
    assert link.get_attribute("href") == pull["html_url"]


@pytest.mark.parametrize(("button", "state"), [("Approve", "approved"), ("Deny", "denied")])
def test_a_lead_decides_by_keyboard(lead, tools, button, state):
    asked = tools("support").call("approval_request", kind="action", reason=f"To be {state}")
    lead.read("/")
    card = lead.page.locator("article", has_text=f"To be {state}")
    lead.tab_to(card.get_by_role("textbox"))
    lead.page.keyboard.type("Só be it\n")  # Enter in the note decides nothing.
    lead.tab_to(card.get_by_role("button", name=button))
    lead.page.keyboard.press("Enter")

    expect(lead.page.get_by_role("status")).to_contain_text(f"You {state} request {asked['id']}")
    now = tools("support").call("approval_request", id=asked["id"])
    assert (now["state"], now["decided_by"], now["note"]) == (state, "alice", "Só be it")


def test_a_power_names_its_source_and_its_approver(lead, northwind):
    lead.read("/agents/bookkeeper")
    row = lead.page.locator("li", has_text="clone and read northwind-office")
    assert "Proposed by bob, approved by alice" in row.inner_text()
    source = row.locator("a.source").get_attribute("href")
    commit, path, line = re.search(r"/src/commit/(\w+)/(.+)#L(\d+)", source).groups()
    text = northwind.alice.api.get(f"/repos/{POLICY}/raw/{path}", params={"ref": commit}).text
    assert "forge.read" in text.splitlines()[int(line) - 1]


def test_a_window_is_marked_counts_down_hides_no_standing_power_and_can_be_ended(
    lead, visitor, tools
):
    page, wanted = lead.page, {"forge.write": {"repos": ["northwind-office"]}}
    asked = tools("bookkeeper").call(
        "approval_request", kind="capability.window", capability=wanted, hours=1, reason="A fix"
    )
    owner = visitor("pat")
    owner.read("/")
    assert lead.post(f"/requests/{asked['id']}", decision="approve").status_code == 403
    assert owner.post(f"/requests/{asked['id']}", decision="approve").status_code == 303
    wait_for(lambda: "changing" not in lead.read("/access?q=bookkeeper"), "the grant")
    assert page.locator("td .window").all_text_contents() == ["write, in a window"]

    assert "clone and read northwind-office" in lead.read("/agents/bookkeeper")
    clock = page.locator(".countdown")
    expect(clock).to_have_text(re.compile(r"0:5\d:\d\d left"))
    expect(clock).not_to_have_text(clock.inner_text())
    page.get_by_role("button", name="End now").click()
    expect(clock).to_have_count(0)
    assert not tools("bookkeeper").call("approval_request", id=asked["id"])["open"]


def test_suspend_locks_the_account_and_resume_opens_it(lead, northwind):
    def locked():
        return northwind.gitea.admin.call("GET", "/users/agent-webmaster")["prohibit_login"]

    page = lead.page
    lead.read("/agents/webmaster")
    page.get_by_text("Suspend…").click()
    page.get_by_label("Reason").fill("Odd commits")
    page.get_by_role("button", name="Suspend webmaster").click()
    page.get_by_text(re.compile("Suspended by alice .* Odd commits")).wait_for()
    page.get_by_text("Not finished").wait_for(state="detached")
    assert locked()

    page.get_by_role("button", name="Resume").click()
    page.get_by_text("Suspend…").wait_for()
    page.get_by_text("Not finished").wait_for(state="detached")
    assert not locked()


def test_what_is_withheld_shows_until_it_is_mended(lead, northwind):
    def shown():
        lead.read("/")
        return lead.page.locator("li", has=lead.page.locator(".badge", has_text="withheld"))

    run_bot(northwind.bot_env, "apply")
    assert WEBSITE in shown().inner_text()
    assert "Not applied" in lead.read("/agents/webmaster")
    assert "withheld" in lead.read("/access?q=webmaster")

    northwind.alice.commit(f"{ORG}/{WEBSITE}", {"index.html": "Tea"})
    wait_for(lambda: run_bot(northwind.bot_env, "apply") and not shown().count(), "the grant")
    assert "Not applied" not in lead.read("/agents/webmaster")
    assert "withheld" not in lead.read("/access?q=webmaster")


def test_the_ledger_is_searched_by_text_agent_and_kind(lead):
    page = lead.page
    lead.read("/ledger")
    page.get_by_label("Search").fill(WORK.removeprefix(f"{ORG}/").upper())
    page.get_by_label("Agent").fill("analyst")
    page.get_by_label("Kind").fill("grant")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    (event,) = page.locator(".events .what").all_inner_texts()
    assert "agent-analyst write on northwind-office" in event


def test_a_csv_file_is_a_table_and_an_image_loads(lead):
    lead.read("/artifacts/1")
    assert lead.page.get_by_role("cell", name="Rooibos, organic").count() == 1
    lead.read("/artifacts/2")
    assert lead.page.locator(".viewer img").evaluate("image => image.naturalWidth") == 560


@pytest.mark.parametrize("path", PAGES)
def test_a_page_fits_a_phone_and_keeps_to_its_content_security_policy(lead, path):
    page, complaints, requests = lead.context.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    policy = page.goto(path).headers["content-security-policy"]
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    width = page.evaluate("document.documentElement.scrollWidth")
    page.close()

    assert width <= 390
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    # Playwright itself tries to run a script in every frame.
    assert [c for c in complaints if "404" not in c and "frame is sandboxed" not in c] == []
    assert [url for url in requests if not url.startswith(f"{lead.url}/")] == []


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_pages_follow_the_systems_colour_scheme(lead, scheme):
    page = lead.context.new_page()
    page.emulate_media(color_scheme=scheme)
    page.goto("/")
    style = page.evaluate("({...getComputedStyle(document.body)})")
    page.close()

    paper, ink = (
        max(map(int, re.findall(r"\d+", style[part]))) for part in ("backgroundColor", "color")
    )
    assert (paper - ink if scheme == "light" else ink - paper) > 150


@pytest.mark.parametrize(
    "path",
    [
        f"/artifacts/{'0' * 9}{'9' * 30}",
        "/artifacts/1?file=../../CLAUDE.md",
        "/artifacts/1/files/..%2F..%2FCLAUDE.md",
        "/agents/%00",
    ],
)
def test_an_address_that_names_nothing_gets_a_page_that_says_so(lead, path):
    reply = lead.send("GET", path)
    assert (reply.status_code, "There is no such" in reply.text) == (404, True)
