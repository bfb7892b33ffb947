"""The office that `policybot demo --keep` leaves, its server and one browser, shared by all.

A test that changes something puts it back, or adds only what no other test counts.
"""

import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

from bot.demo import busy_day, story
from bot.demo.office import tools_for
from bot.demo.run import set_up
from bot.demo.screen import Screen
from bot.web.desk import entrance, switches, waiting
from tests.desk.browsing import FLAGS, Visitor


# Not for the session: while Playwright's event loop runs, other tests could start none.
@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="package")
def northwind(browser, quick_demo):
    with quick_demo(), ExitStack() as stack:
        office, _ = set_up(stack, Screen())
        story.hire(office, Screen())
        busy_day.play(office, Screen())
        yield office


@pytest.fixture(scope="package")
def tools(northwind):
    """An agent's tools, or alice's."""
    return lambda name: tools_for(northwind, *story.LEAD if name == "alice" else ("--agent", name))


@pytest.fixture(scope="package")
def new_visitor(browser, northwind):
    return lambda: Visitor(browser, northwind.bot_env["POLICYBOT_URL"])


@pytest.fixture(scope="package")
def visitor(northwind, new_visitor):
    """alice leads, bob approves, pat owns a repo, carol reads a vault, dave is a stranger."""

    @cache
    def signed_in(login):
        person = getattr(northwind, login, None) or northwind.gitea.create_user(login)
        return new_visitor().sign_in(person)

    return signed_in


@pytest.fixture
def patient(monkeypatch):
    """On a busy machine, a desk in this process must not take a slow forge for one that hangs."""
    monkeypatch.setattr(entrance, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(switches, "PATIENCE_SECONDS", 60)
    monkeypatch.setattr(waiting, "REQUEST_SECONDS", 60)
    monkeypatch.setattr(waiting, "LONGEST_SECONDS", 60)


@pytest.fixture
def lead(visitor):
    return visitor("alice")


@pytest.fixture
def publish(tools):
    def publishing(agent, files, title="A test", **fields):
        files = [{"path": path, "content": content} for path, content in files.items()]
        return tools(agent).call("artifact_publish", title=title, files=files, **fields)["id"]

    return publishing
