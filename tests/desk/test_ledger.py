"""The Ledger page, as an auditor uses it."""

from bot.clock import now

MARKUP = "<b id=made>"


def test_a_hire_names_everyone_behind_it_and_links_to_its_pull_request(lead):
    page = lead.page
    lead.read("/ledger?text=HIRED+Agent-Analyst&kind=granted")

    (hire,) = page.locator(".events .what").all()
    assert hire.inner_text().endswith("proposed by hr; reviewed by pat; merged by alice")
    with page.expect_navigation() as followed:
        hire.get_by_role("link").click()
    assert followed.value.status == 200 and "Hire analyst" in page.inner_text("body")


def test_a_denial_says_what_was_asked_and_why_not_and_a_number_in_it_is_no_link(lead, tools):
    asked = tools("analyst").call(
        "approval_request",
        kind="capability.window",
        capability="mail.send",
        hours=1 / 3,
        reason="See #1",
    )
    tools("alice").call("approval_decide", id=asked["id"], decision="deny", note=f"Émile {MARKUP}")

    shown = lead.read("/ledger?text=émile&kind=approval")
    assert f"for 20 minutes is denied: Émile {MARKUP}" in shown and "reason: See #1" in shown
    assert "mail.send" in shown and lead.page.locator(".events .what a, #made").count() == 0


def test_dates_narrow_the_page_and_a_mistaken_one_is_explained_in_place(lead):
    page = lead.page
    lead.read("/ledger")
    page.get_by_label("To", exact=True).fill("2020-01-01")
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()
    assert "No event matches" in page.inner_text("main")
    assert "is hired" in lead.read(f"/ledger?text=hired&since=2020-01-01&until={now():%Y-%m-%d}")

    assert page.goto("/ledger?text=hired&since=03/04/2026").status == 422
    assert "as in 2026-03-04" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("From").input_value() == "03/04/2026"
