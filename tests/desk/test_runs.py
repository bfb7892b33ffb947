"""The pages of runs. The test plays the runner, on the demo's office, which is on `direct`."""

from contextlib import closing

import httpx
import pytest

from bot.connection import connect
from bot.demo.office import WORK
from bot.reconcile.ended_runs import lock_name
from bot.settings import Settings
from tests.api.recorded import PlayedRun
from tests.desk.test_agents_content import MARKUP


@pytest.fixture(scope="module")
def played(northwind):
    values = {k.removeprefix("POLICYBOT_").lower(): v for k, v in northwind.bot_env.items()}
    with closing(connect(Settings.model_validate(values))) as bot:
        # The server takes a run whose lock is free for killed.
        with bot.store.lock(lock_name("analyst")):
            run = PlayedRun(bot, "analyst", f"Report on week 2.\n{MARKUP}", machine=MARKUP)
            tools = run.tools(bot.settings.url)
            branch = {"new_branch": "analyst/week-2", "content": "MQ=="}
            northwind.alice.call("POST", f"/repos/{WORK}/contents/w2", json=branch)
            tools.call(
                "forge_open_pr", repo="northwind-office", head="analyst/week-2", title="Week 2"
            )
            tools.refusal("forge_list_prs", repo="payroll")
            run.report(*(("Read", f"reports/week-{n}.md", "ok") for n in range(150)))
            run.report((MARKUP, MARKUP, "denied"), outcome=f"failed: {MARKUP}", closing=MARKUP)
        with bot.store.lock(lock_name("hr")):
            return run, PlayedRun(bot, "hr").finish()


def test_a_person_finds_a_run_reads_it_on_a_phone_and_follows_its_links(lead, played):
    run, page = played[0], lead.context.new_page()
    page.set_viewport_size({"width": 390, "height": 800})
    for start in ("/agents/analyst", "/ledger?kind=run.denied", "/runs"):
        page.goto(start)
        assert page.locator("#made").count() == 0, start
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, start
        with page.expect_navigation():
            page.get_by_role("link", name=f"Run {run.id}").first.click()
        assert page.url == f"{lead.url}/runs/{run.id}"

    assert "forge.read northwind-handbook approved by alice" in page.inner_text("dl")
    assert "This run held a forge token" in page.inner_text("#pushes")
    assert "forge_list_prs" in page.inner_text("#denials")
    assert "150 ok, 1 denied" in page.inner_text("#calls")
    assert "week-149.md" not in page.inner_text("#calls")
    page.get_by_text("111 more").click()
    assert "week-149.md" in page.inner_text("#calls")
    assert page.inner_text("main").count(MARKUP) == 7 and page.locator("#made").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    commit = page.locator("dd a:has(code)").inner_text()
    for link, shows in (
        (commit, commit),
        ("personnel file", "role: analyst"),
        ("opened northwind-office#", "Week 2"),
    ):
        page.goto(f"/runs/{run.id}")
        with page.expect_navigation() as followed:
            page.get_by_role("link", name=link).click()
        assert followed.value.status == 200 and shows in page.inner_text("body"), link
    page.close()


def test_a_run_is_shown_to_exactly_those_who_may_see_its_agent(visitor, played):
    analysts, hrs = (f"/runs/{run.id}" for run in played)
    for login, statuses in {
        "alice": [200, 200, 200],
        "bob": [200, 200, 200],
        "carol": [200, 200, 404],
        "pat": [403, 403, 403],
        "dave": [403, 403, 403],
    }.items():
        replies = [visitor(login).send("GET", path) for path in ("/runs", analysts, hrs)]
        assert [reply.status_code for reply in replies] == statuses, login
        assert (f'"{hrs}"' in replies[0].text) == (statuses[2] == 200), login
    send = visitor("carol").send
    assert send("GET", hrs).text == send("GET", "/runs/99999").text == send("GET", "/runs/x").text
    assert send("GET", "/runs?agent=hr").text == send("GET", "/runs?agent=hrr").text
    assert httpx.get(visitor("carol").url + analysts, trust_env=False).status_code == 401
