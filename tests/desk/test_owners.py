"""The desk of an office with owners, a role, a group and a rule."""

import re

import pytest

from bot.store.endings import end_access
from tests.api import company
from tests.api.company import EGRESS, ask, decide
from tests.api.served import served
from tests.desk.browsing import Visitor
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import reads, writes

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture(scope="module")
def made(new_office):
    return company.found(new_office())


@pytest.fixture(scope="module")
def running(made):
    with served(made.office, POLICYBOT_CALLS_PER_MINUTE="100000") as api:
        yield api


@pytest.fixture
def api(running):
    yield running
    with running.bot.store.begin() as session:
        end_access(session, list(running.bot.in_force().policy.agents))


@pytest.fixture(scope="module")
def at_desk(browser, running):
    return lambda person: Visitor(browser, running.url).let_in(running.bot, person)


def test_an_owner_sees_decides_and_ends_only_what_is_theirs(api, made, at_desk):
    office, pat = api.office, at_desk(made.pat)
    ada, eve, page = office.slug("ada"), office.slug("eve"), pat.page
    assert "Nothing needs you" in pat.read("/")
    assert page.locator(".bar nav a").all_inner_texts() == ["Needs you", "Office"]
    mine = ask(api, writes("billing")).json()["id"]
    others = [ask(api, entry, "eve").json()["id"] for entry in (reads("site"), "office.read")]
    assert decide(api, others[0], made.sam.login).is_success

    assert f"{ada} asks for a window, for 2 hours" in pat.read("/")
    assert eve not in page.content()
    assert page.locator("main a").count() == 0
    caveat = page.locator("details.standing li").first
    assert not caveat.is_visible()
    page.locator("details.standing summary").click()
    assert caveat.is_visible()
    for path in ("/access", f"/agents/{ada}", "/ledger", "/artifacts"):
        assert pat.send("GET", path).status_code in (403, 404)
    assert pat.post(f"/agents/{ada}/suspend").status_code in (403, 404)
    assert pat.post(f"/requests/{others[0]}/close").status_code == 404
    assert pat.post(f"/requests/{others[1]}", decision="deny").status_code == 404

    page.get_by_role("button", name="Approve").click()
    page.get_by_text(f"You approved request {mine}").wait_for()
    office.catch_up()
    assert office.grant(ada, "billing") == "write"
    page.get_by_role("button", name="End now").click()
    page.get_by_text(f"Window {mine} of {ada} ended on").wait_for()
    assert "Not finished" not in page.content()
    assert office.grant(ada, "billing") is None


def test_a_lead_sees_who_decides_and_what_can_no_longer_be_approved(api, made, at_desk):
    alice, ada = at_desk(api.office.alice), api.office.slug("ada")
    billing = ask(api, reads("billing")).json()["id"]
    ask(api, EGRESS)
    assert f"An owner of billing decides this: bob or {made.pat.login}." in alice.read("/")
    approve = alice.page.get_by_role("button", name="Approve")
    assert approve.is_enabled()

    assert decide(api, billing, made.pat.login).is_success
    assert re.search("Cannot be approved now.*billing-stays-in", alice.read("/"))
    assert approve.is_disabled()
    assert "End now" in alice.read(f"/agents/{ada}")


def test_an_owner_sees_the_pull_requests_that_wait_for_their_review(api, made):
    office, pat, sam = api.office, Guest(api, made.pat), Guest(api, made.sam)
    files = office.file(office.slug("ada"), "approval.request", reads("site"))
    number = office.propose(files)
    assert f"/pulls/{number}" in sam.get("/").text
    assert "needs your review" in sam.get("/").text
    assert f"/pulls/{number}" not in pat.get("/").text

    made.sam.approve(office.policy, number)
    office.catch_up()
    assert f"/pulls/{number}" not in sam.get("/").text


def test_the_office_page_shows_rules_owners_roles_and_groups(api, made, at_desk):
    office, alice = api.office, at_desk(api.office.alice)
    cleo, page = office.slug("cleo"), alice.page
    page.set_viewport_size({"width": 390, "height": 800})
    text = alice.read("/office")
    for words in (
        "Card data must not leave.",
        "No agent may hold forge.read (groups payments) together with net.egress.",
        f"Except {office.slug('eve')}",
        f"ledger\tbob, {made.pat.login}\t2 hours",
        "Keeps the <b>books</b>",
        f"Extended by {cleo}",
        "billing, ledger",
    ):
        assert words in text
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "owned by bob +1" in alice.read("/access?q=clerk")

    assert "Extends the role clerk" in alice.read(f"/agents/{cleo}")
    source = page.locator("a.source", has_text="through role clerk, group payments")
    link = source.get_attribute("href")
    commit, line = re.search(r"/src/commit/(\w+)/office.yaml#L(\d+)", link).groups()
    raw = office.admin.api.get(f"/repos/{office.policy}/raw/office.yaml", params={"ref": commit})
    lines = raw.text.splitlines()
    assert lines.index("roles:") < int(line) - 1 < lines.index("owners:")
    assert "personnel.yaml#L" in page.locator("li", has_text="docs").locator(
        "a.source"
    ).get_attribute("href")

    owners_page = Guest(api, made.sam).get("/office").text
    assert ("billing-stays-in" in owners_page, cleo in owners_page) == (True, False)
    reader = org.human(office, "reader")
    office.give(reader.login, f"vault-{cleo}", "read")
    guest = Guest(api, reader)
    assert guest.get("/office").status_code == 403
    assert "owned by" not in guest.get("/access").text


def test_an_owner_stays_one_through_a_rename_and_their_old_login_inherits_nothing(api, made):
    office, login = api.office, made.sam.login
    sam, request = Guest(api, made.sam), ask(api, reads("site")).json()["id"]
    office.admin.call("POST", f"/admin/users/{login}/rename", json={"new_username": f"{login}-2"})
    org.edit_account(office, f"{login}-2", email=f"{login}-2@example.invalid")
    newcomer = Guest(api, office.gitea.create_user(login))

    assert newcomer.post(f"/requests/{request}", decision="approve").status_code == 403
    assert "You approved" in sam.post(f"/requests/{request}", decision="approve").text
