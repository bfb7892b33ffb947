"""A lead clicks Suspend in a real browser, while the real client is at work."""

import shutil

import httpx
from playwright.sync_api import sync_playwright

from tests.desk.browsing import FLAGS, Visitor
from tests.runs.rig import write
from tests.runs.test_runners import thinking


def test_a_click_on_suspend_stops_the_run_and_ends_its_tokens_for_good(rig):
    agent, office = rig.hire("clicked", "vault.write"), rig.office
    desk, vault = office.env["POLICYBOT_URL"], rig.vault(agent)
    program = shutil.which("chromium") or shutil.which("google-chrome")

    def statuses():
        asked = (
            (f"{desk}/api/v1/catalog", tokens["OFFICE_TOKEN"]),
            (f"{office.gitea.url}/api/v1/repos/{office.org}/vault-{agent}", tokens["FORGE_TOKEN"]),
        )
        return [
            httpx.get(
                url, headers={"Authorization": f"Bearer {token}"}, trust_env=False
            ).status_code
            for url, token in asked
        ]

    with sync_playwright() as playwright, thinking() as (thinks, is_there):
        started = rig.start(agent, [write(vault / "early.md"), thinks, write(vault / "late.md")])
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        lead = Visitor(browser, desk).let_in(office.bot, office.alice)
        is_there()
        tokens, page = rig.client_environment(agent), lead.page
        assert 401 not in statuses()
        assert "running" in lead.read(f"/agents/{agent}")

        page.get_by_text("Suspend…").click()
        page.get_by_role("button", name=f"Suspend {agent}").click()
        page.get_by_text("Suspended by alice").wait_for()
        ran = rig.finish(*started)
        rig.wait_until_gone(agent)
        assert "was stopped: the agent is suspended" in lead.read(f"/agents/{agent}")

        page.get_by_role("button", name="Resume").click()
        page.get_by_text("Resumed by alice").wait_for()

    assert (ran.status, "is suspended" in ran.stderr) == (1, True)
    assert (vault / "early.md").exists() and not (vault / "late.md").exists()
    assert statuses() == [401, 401]
    assert rig.run_tokens(agent) == []
