"""What the buttons and the pages around them say, also when one is pressed twice or too late."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import patch

import pytest
from playwright.sync_api import expect
from sqlalchemy.exc import OperationalError

from bot.clock import now
from bot.store.endings import end_access
from bot.trust import all_agents
from tests.api.company import EGRESS, ask, close, decide
from tests.api.served import served
from tests.desk.browsing import Visitor
from tests.desk.drafts import see_a_draft_become_ready
from tests.desk.plain import Guest
from tests.e2e import org

HTML = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture(scope="module")
def api(new_office):
    office = new_office()
    ada, old, idle = map(office.slug, ("ada", "old", "idle"))
    files = office.file(ada, "approval.request") | office.file(old)
    adopt = {old: org.human(office, "oldbot").login}
    office.found(files | office.file(idle, status="suspended"), adopt=adopt)
    with served(office, POLICYBOT_CALLS_PER_MINUTE="100000") as running:
        yield running


@pytest.fixture(scope="module")
def ada(api):
    return api.office.slug("ada")


@pytest.fixture(scope="module")
def alice(api):
    return Guest(api, api.office.alice)


@pytest.fixture(scope="module")
def lead(api, browser):
    visitor = Visitor(browser, api.url).let_in(api.bot, api.office.alice)
    yield visitor
    visitor.context.close()


@pytest.fixture(autouse=True)
def _no_request_or_window_stays(api, ada):
    yield
    with api.bot.store.begin() as session:
        end_access(session, [ada])


def open_window(api, **more):
    window = ask(api, EGRESS, **more).json()["id"]
    assert decide(api, window, "bob").is_success
    return window


def test_each_button_sent_twice_at_once_and_once_more_says_that_it_worked(api, ada, alice):
    first, second = (ask(api, EGRESS).json()["id"] for _ in range(2))
    for path, fields, said, kind in (
        (f"/requests/{first}", {"decision": "approve"}, "You approved", "approval.approved"),
        (f"/requests/{second}", {"decision": "deny"}, "You denied", "approval.denied"),
        (f"/requests/{first}/close", {}, f"Window {first} of", "capability.window.closed"),
        (f"/agents/{ada}/suspend", {"reason": "Odd"}, "Suspended by alice", "agent.suspended"),
        (f"/agents/{ada}/resume", {}, "Resumed by alice", "agent.resumed"),
    ):
        before = len(api.events(kind=kind))
        with ThreadPoolExecutor(2) as clicks:
            sent = [clicks.submit(alice.post, path, **fields) for _ in range(2)]
        for page in (*(click.result() for click in sent), alice.post(path, **fields)):
            assert (page.status_code, said in page.text) == (200, True), path
        assert "Not finished" not in page.text, path
        assert len(api.events(kind=kind)) == before + 1, path


def test_a_double_click_without_scripts_approves_twenty_minutes(api, browser):
    asked = ask(api, EGRESS, hours=1 / 3).json()["id"]
    lead = Visitor(browser, api.url, java_script_enabled=False).let_in(api.bot, api.office.alice)
    assert "asks for a window, for 20 minutes" in lead.read("/")
    lead.page.get_by_role("button", name="Approve").dblclick()
    expect(lead.page.get_by_role("status")).to_contain_text(f"You approved request {asked}")
    text = lead.read(f"/agents/{api.office.slug('ada')}")
    assert re.search(r"1\d minutes left", text) and "api.example.org: no use on record" in text
    # In the template, only a newline after a tag parts these words.
    assert "by tester on 20" in text
    lead.context.close()


def test_a_second_lead_learns_what_was_decided_by_whom_when_and_why(api, ada, alice):
    asked = ask(api, EGRESS).json()["id"]
    bobs, hers = (api.user_token("approval.decide", login=login) for login in ("bob", "alice"))
    route = f"/approvals/{asked}/decision"
    at = api.post(route, bobs, decision="deny", note="Not <b>today</b>").json()["decided_at"]
    told = f"Request {asked} of {ada} was already denied by bob on {at[:10]} {at[11:16]} UTC"

    for decision in ("approve", "deny"):
        page = alice.post(f"/requests/{asked}", decision=decision)
        assert page.status_code == 409 and "Already denied" in page.text
        assert told in page.text and "Not &lt;b&gt;today" in page.text
    reply = api.post(route, hers, decision="approve")
    assert reply.status_code == 409
    assert reply.json() == {
        "error": "conflict",
        "message": f'{told}, with the note: "Not <b>today</b>"',
        "state": "denied",
        "decided_by": "bob",
        "decided_at": at,
        "note": "Not <b>today</b>",
    }
    result = api.call_tool(hers, "approval_decide", {"id": asked, "decision": "approve"})
    assert result.is_error and told in result.content[0].text


def test_a_lead_who_comes_late_learns_who_ended_a_window_and_why_a_request_went(api, ada, alice):
    window, asked = open_window(api), ask(api, "office.read").json()["id"]
    close(api, window, "bob")
    assert re.search(r"ended on .* UTC: .*\bbob\b", close(api, window, "alice").json()["message"])
    assert re.search(r"ended on .* UTC: .*\bbob\b", alice.post(f"/requests/{window}/close").text)

    alice.post(f"/agents/{ada}/suspend")
    alice.post(f"/agents/{ada}/resume")
    assert re.search(
        r"was cancelled on .* suspended \(alice\)", decide(api, asked, "bob").json()["message"]
    )
    assert "Already cancelled" in alice.post(f"/requests/{asked}", decision="approve").text


def test_notes_on_other_cards_survive_a_decision(api, lead):
    first, second = (ask(api, EGRESS).json()["id"] for _ in range(2))
    lead.read("/")
    one, other = (lead.page.locator(f"article:has(#request-{n})") for n in (first, second))
    other.get_by_role("textbox").fill("Só <this> once")
    one.get_by_role("button", name="Deny").click()
    lead.page.get_by_text(f"You denied request {first}").wait_for()
    expect(other.get_by_role("textbox")).to_have_value("Só <this> once")


def test_the_countdown_ignores_the_devices_clock_and_catches_up_after_sleep(api, ada, lead):
    open_window(api, hours=2)
    page = lead.context.new_page()
    page.add_init_script("Date.now = () => 4e12 + performance.now() + (window.slept ?? 0)")
    page.goto(f"/agents/{ada}")
    clock = page.locator(".countdown")
    expect(clock).to_have_text(re.compile(r"^1:5\d:\d\d left"))

    # A device's steady clock may stand still for the hour that it sleeps.
    later = now() + timedelta(hours=1)
    with patch("bot.web.desk.rendering.now", return_value=later):
        page.evaluate("window.slept = 3.6e6")
        expect(clock).to_have_text(re.compile(r"^0:5\d:\d\d left"), timeout=30_000)
    page.close()


@pytest.mark.parametrize("path", ["/acess", "/agents", "/apiary", "/runs/1/x", "/requests/1"])
def test_a_mistyped_address_gives_a_browser_the_desks_page(api, alice, path):
    for client, has_links in ((alice.http, True), (api.http, False)):
        page = client.get(path, headers=HTML)
        assert page.status_code in (404, 405) and "There is no page at this address" in page.text
        assert ('href="/ledger"' in page.text) == has_links
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "error" in api.http.get(path).json()


@pytest.mark.parametrize("path", ["/api", "/api/v1/nothing", "/mcp/x", "/git/x", "/webhook"])
def test_programs_addresses_keep_their_answers(api, path):
    plain, browsing = api.http.get(path), api.http.get(path, headers=HTML)
    assert (browsing.status_code, browsing.json()) == (plain.status_code, plain.json())


def test_a_draft_on_gitea_is_ready_only_once_it_is_no_draft(api, lead):
    see_a_draft_become_ready(api.office, lead)


@pytest.mark.parametrize(
    ("name", "account"), [("old", "the adopted account oldbot"), ("ada", "its account agent-ada")]
)
def test_suspend_and_resume_say_which_tokens_end_for_good(api, alice, name, account):
    path = f"/agents/{api.office.slug(name)}"
    pages = alice.get(path), alice.post(f"{path}/suspend"), alice.post(f"{path}/resume")
    for page in pages:
        assert f"its office tokens and every access token of {account}" in page.text
        assert "for good" in page.text and "has not locked" not in page.text
    assert "Resumed by alice" in pages[2].text and "Suspended by" not in pages[2].text


def test_resume_does_not_promise_what_the_personnel_file_withholds(api, alice):
    path = f"/agents/{api.office.slug('idle')}"
    assert "so resuming gives nothing back" in alice.post(f"{path}/suspend").text
    assert "but its personnel file says suspended" in alice.post(f"{path}/resume").text


def test_an_account_that_the_bot_could_not_lock_stays_on_the_page(api, alice):
    office, new = api.office, api.office.slug("new")
    office.gitea.create_user(f"agent-{new}")
    office.land(office.file(new))
    page = alice.post(f"/agents/{new}/suspend").text
    assert "lock it by hand" in page and "every access token" not in page
    office.sweep()
    assert f"has not locked an account agent-{new}" in alice.get(f"/agents/{new}").text
    alice.post(f"/agents/{new}/resume")


def test_a_lead_keeps_one_agent_suspended_when_all_are_resumed(api, ada, alice):
    all_agents.suspend_all(api.bot, "olga", "", seconds=60)
    page = alice.get(f"/agents/{ada}").text
    assert "Suspended with all agents by olga" in page and "Suspend…" in page
    with patch("bot.store.suspensions.add", side_effect=OperationalError("", (), OSError("full"))):
        failed = alice.post(f"/agents/{ada}/suspend")
    assert failed.status_code == 503 and "not on record" in failed.text
    page = alice.post(f"/agents/{ada}/suspend").text
    assert "Suspended by alice" in page and "Suspend…" not in page
    all_agents.resume_all(api.bot, "olga")
    assert api.bot.in_force().suspended == {ada}
    alice.post(f"/agents/{ada}/resume")
