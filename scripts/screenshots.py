"""Retakes the manual's pictures, in the office that `policybot demo --keep` shows."""

import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from bot.demo import busy_day, story
from bot.demo.checking import review
from bot.demo.office import ORG, POLICY, DemoOffice
from bot.demo.run import set_up
from bot.demo.screen import Screen
from bot.demo.server import run_bot

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs/images"


def main() -> None:
    if not shutil.which("pngquant"):
        raise SystemExit("Install pngquant, which makes the pictures small.")
    screen = Screen()
    with ExitStack() as stack:
        office, server = set_up(stack, screen)
        story.play(office, screen)
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome")
        )
        page = browser.new_page(base_url=server.url, viewport={"width": 1340, "height": 1000})
        sign_in(page, office)
        take_review(page, office)
        busy_day.play(office, screen)
        put_an_agent_in_a_team(office)
        for name, path, width in (("desk", "/", 1000), ("access", "/access", 1440)):
            page.set_viewport_size({"width": width, "height": 1000})
            page.goto(path)
            page.screenshot(path=IMAGES / f"{name}.png", full_page=True)
    subprocess.run(["pngquant", "--force", "--ext", ".png", *IMAGES.glob("*.png")], check=True)


def sign_in(page: Page, office: DemoOffice) -> None:
    page.goto("/")
    page.get_by_role("link", name="Sign in with the forge").click()
    page.fill("#user_name", office.alice.login)
    page.fill("#password", office.alice.password)
    page.press("#password", "Enter")
    page.click("#authorize-app")
    page.wait_for_selector("form.me")


def take_review(page: Page, office: DemoOffice) -> None:
    """The hire is the README's own, so that the lines in the picture are those above it."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    ((path, text),) = re.findall(r"adds `(agents/\S+)`:\s+```yaml\n(.*?)```", readme, re.DOTALL)
    number = office.bob.open_pull(POLICY, {path: text}, "Hire a researcher")
    review(office.alice, number, "pending")
    page.goto(f"{office.gitea.url}/{POLICY}/pulls/{number}")
    comment = page.locator(".comment-container", has_text="Compiled settings")
    comment.screenshot(path=IMAGES / "review.png")
    office.bob.call("PATCH", f"/repos/{POLICY}/pulls/{number}", json={"state": "closed"})


def put_an_agent_in_a_team(office: DemoOffice) -> None:
    """So that the grid has access to show which the policy did not give."""
    editors = {"name": "editors", "units_map": {"repo.code": "write"}}
    team = office.alice.call("POST", f"/orgs/{ORG}/teams", json=editors)["id"]
    office.alice.call("PUT", f"/teams/{team}/repos/{story.HANDBOOK}")
    office.alice.call("PUT", f"/teams/{team}/members/agent-support")
    run_bot(office.bot_env, "apply")


if __name__ == "__main__":
    main()
