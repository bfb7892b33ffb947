"""The desk while the forge is down, hangs or refuses, and while the database takes no write."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import httpx
import pytest
from sqlalchemy.exc import OperationalError

from bot.demo.process import wait_for
from bot.office import approvals
from bot.reconcile import passes
from bot.trust import suspension
from bot.web.desk import entrance, needs_you, switches, waiting
from tests.api.served import Api, served
from tests.desk.browsing import Visitor
from tests.desk.plain import Guest
from tests.e2e import org
from tests.e2e.office import reads
from tests.faults.proxy import Proxy, Reply, passing, proxy_to

BEHIND = "the forge has yet to follow"
SILENT = "The forge is not answering"


@dataclass
class Scene:
    api: Api
    proxy: Proxy
    lead: Guest
    ada: str

    def ask(self):
        request = {"kind": "capability.window", "reason": "month end", "capability": reads("docs")}
        return self.api.post("/approvals", self.api.agent_token("ada"), **request).json()["id"]

    def open_window(self):
        window = self.ask()
        assert self.lead.post(f"/requests/{window}", decision="approve").status_code == 200
        self.catch_up()
        assert self.api.office.grant(self.ada, "docs") == "read"
        return window

    def catch_up(self):
        assert not passes.reconcile(self.api.office.bot).failed

    def is_locked(self):
        return org.account(self.api.office, f"agent-{self.ada}")["prohibit_login"]

    def latest(self, kind):
        (event,) = self.api.events(kind=kind, limit=1)
        return event["actor"], event["data"].get("request")

    @contextmanager
    def forge(self, fault):
        """A forge that hangs answers nothing for as long as the block lasts."""
        back = threading.Event()

        def handle(request, forward):
            if fault == "refuses":
                return Reply(403, b'{"message": "no"}') if request.is_write else forward(request)
            if fault == "hangs":
                back.wait()
                return forward(request)
            return None

        self.proxy.handle = handle
        try:
            with pytest.MonkeyPatch.context() as patch:
                if fault == "hangs":
                    patch.setattr(entrance, "PATIENCE_SECONDS", 0.1)
                    patch.setattr(switches, "PATIENCE_SECONDS", 0.1)
                yield
        finally:
            self.proxy.handle = passing
            back.set()


@pytest.fixture(scope="module")
def shared(new_office):
    office = new_office()
    office.add_repo("docs")
    ada = office.slug("ada")
    office.found(office.file(ada, "approval.request"), leads=["alice"])
    with proxy_to(office.gitea.url) as proxy:
        env = {"POLICYBOT_FORGE_URL": proxy.url, "POLICYBOT_FORGE_TIMEOUT": "3600"}
        with served(office, **env) as api:
            yield Scene(api, proxy, Guest(api, office.alice), ada)


@pytest.fixture
def scene(shared, patient):
    yield shared
    if shared.ada in shared.api.bot.in_force().suspended:
        assert shared.lead.post(f"/agents/{shared.ada}/resume").status_code == 200
    shared.catch_up()


@pytest.mark.parametrize("fault", ["is down", "hangs", "refuses"])
def test_suspend_is_recorded_and_the_page_says_so_until_the_forge_follows(scene, fault):
    token, path = scene.api.agent_token("ada"), f"/agents/{scene.ada}"
    with scene.forge(fault):
        page = scene.lead.post(f"{path}/suspend", reason="Odd commits")
        assert page.status_code == 200
        assert "Suspended by alice" in page.text and BEHIND in page.text
        assert fault == "hangs" or "is still active on the forge" in page.text
        assert (SILENT in page.text) == (fault != "refuses")
        assert BEHIND in scene.lead.get(path).text
        assert scene.api.get("/colleagues", token).status_code == 401
        assert not scene.is_locked()
    scene.catch_up()
    assert scene.is_locked()
    page = scene.lead.get(page.url)
    assert BEHIND not in page.text and "Not finished" not in page.text


@pytest.mark.parametrize("fault", ["is down", "hangs", "refuses"])
def test_end_now_is_recorded_and_does_not_look_finished_before_it_is(scene, fault):
    window = scene.open_window()
    with scene.forge(fault):
        page = scene.lead.post(f"/requests/{window}/close")
        assert BEHIND in page.text and "End now" not in page.text
        assert fault == "hangs" or "Not finished" in page.text
        assert scene.latest("capability.window.closed") == ("alice", window)
        assert scene.api.office.grant(scene.ada, "docs") == "read"
    scene.catch_up()
    assert scene.api.office.grant(scene.ada, "docs") is None
    assert BEHIND not in scene.lead.get(page.url).text


def test_a_stop_that_the_forge_took_looks_finished(scene):
    page = scene.lead.post(f"/requests/{scene.open_window()}/close")
    assert scene.api.office.grant(scene.ada, "docs") is None
    assert "Powers" in page.text and BEHIND not in page.text
    page = scene.lead.post(f"/agents/{scene.ada}/suspend")
    assert scene.is_locked()
    assert "Suspended by alice" in page.text
    assert BEHIND not in page.text and SILENT not in page.text


@pytest.mark.parametrize("fault", ["is down", "hangs"])
def test_a_lead_finds_the_way_to_a_stop_denies_and_signs_out(scene, fault):
    request, lead = scene.ask(), Guest(scene.api, scene.api.office.alice)
    cookies = dict(lead.http.cookies)
    with scene.forge(fault):
        for path, button in (
            ("/", "Deny"),
            ("/access", "Filter"),
            (f"/agents/{scene.ada}", "Susp"),
        ):
            page = lead.get(path).text
            assert SILENT in page and button in page
        assert (
            f"You denied request {request}"
            in lead.post(f"/requests/{request}", decision="deny").text
        )
        assert "Sign in with the forge" in lead.post("/sign-out").text
    lead.http.cookies = cookies
    assert lead.get("/").status_code == 401


def test_nothing_widens_and_no_record_is_shown_without_the_forges_word(scene):
    api, lead, request = scene.api, scene.lead, scene.ask()
    token = api.user_token("approval.decide")
    with scene.forge("is down"):
        assert lead.post(f"/requests/{request}", decision="approve").status_code == 502
        decision = f"/approvals/{request}/decision"
        assert api.post(decision, token, decision="approve").status_code == 502
        assert api.post(decision, token, decision="deny").json()["state"] == "denied"
        assert lead.get("/ledger").status_code == 502
    lead.post(f"/agents/{scene.ada}/suspend")
    with scene.forge("is down"):
        assert lead.post(f"/agents/{scene.ada}/resume").status_code == 502
    assert scene.ada in api.bot.in_force().suspended


def test_no_page_and_no_form_waits_for_a_forge_that_hangs(scene, monkeypatch):
    lead, request = scene.lead, scene.ask()
    state = httpx.URL(lead.get("/sign-in?moved=1").headers["Location"]).params["state"]
    paths = "/office", "/runs", "/ledger", "/artifacts", "/reviews/1"
    with scene.forge("hangs"), monkeypatch.context() as patch:
        patch.setattr(waiting, "REQUEST_SECONDS", 0.1)
        for path in paths:
            page = lead.get(path)
            assert (page.status_code, SILENT in page.text) == (502, True), path
        assert "took too long" in lead.get(f"/sign-in/callback?code=1&state={state}").text
        page = lead.post(f"/requests/{request}", decision="approve")
        assert (page.status_code, "Nothing was changed" in page.text) == (502, True)
    assert "You denied" in lead.post(f"/requests/{request}", decision="deny").text


def test_reloads_share_one_question_to_the_forge(scene):
    with scene.forge("hangs"), patch.object(entrance, "viewer_of", wraps=entrance.viewer_of) as ask:
        with patch.object(waiting, "LONGEST_SECONDS", 0.1), ThreadPoolExecutor(12) as tabs:
            assert {page.status_code for page in tabs.map(scene.lead.get, ["/runs"] * 24)} == {502}
        assert "Suspend…" in scene.lead.get(f"/agents/{scene.ada}").text
    assert scene.lead.get("/runs").status_code == 200
    assert ask.call_count <= 2


def test_needs_you_does_without_main_if_git_hangs(scene):
    mirror, back = scene.api.bot.mirror, threading.Event()
    with (
        patch.object(needs_you, "FETCH_SECONDS", 0.05),
        patch.object(mirror, "has", return_value=False),
        patch.object(mirror, "fetch_branch", side_effect=lambda _: back.wait()) as fetch,
    ):
        pages = [scene.lead.get("/").text for _ in range(6)]
        back.set()
    assert all("what waits there is not shown" in page for page in pages)
    assert fetch.call_count == 1


def test_a_resumption_that_is_on_record_is_shown_while_its_pass_waits(scene):
    path, bot = f"/agents/{scene.ada}", scene.api.bot
    scene.lead.post(f"{path}/suspend")
    # As a sweep does that is stuck on the forge.
    with bot.store.lock("reconcile"), patch.object(switches, "PATIENCE_SECONDS", 0.1):
        page = scene.lead.post(f"{path}/resume")
        assert "Resumed by alice" in page.text and BEHIND in page.text
        assert scene.is_locked()
    wait_for(lambda: BEHIND not in scene.lead.get(path).text, "the pass")
    assert not scene.is_locked()


def test_an_approval_that_is_late_is_not_said_to_have_failed(scene):
    request, go = scene.ask(), threading.Event()
    with (
        patch("bot.office.gate.confirm_lead", side_effect=lambda _: go.wait()),
        patch.object(switches, "PATIENCE_SECONDS", 0.5),
        patch.object(switches, "LONGEST_SECONDS", 0.5),
    ):
        page = scene.lead.post(f"/requests/{request}", decision="approve")
        go.set()
    assert (page.status_code, "Still working" in page.text) == (202, True)
    assert "You approved" in scene.lead.post(f"/requests/{request}", decision="approve").text
    with scene.forge("is down"):
        assert "You approved" in scene.lead.post(f"/requests/{request}", decision="approve").text
    scene.lead.post(f"/requests/{request}/close")


def test_not_finished_follows_the_forge_and_not_the_address(scene, browser):
    path, lead = f"/agents/{scene.ada}", Visitor(browser, scene.api.url)
    lead.let_in(scene.api.bot, scene.api.office.alice)
    assert "Not finished" not in lead.read("/?unfinished=1") + lead.read(f"{path}?unfinished=1")
    with scene.forge("refuses"):
        scene.lead.post(f"{path}/suspend")
        assert "is still active on the forge" in lead.read(f"{path}?followed=1")
    scene.catch_up()
    lead.page.get_by_text("Not finished").wait_for(state="detached")
    lead.context.close()


def test_an_outage_lets_in_no_reader_and_nobody_whom_the_forge_turned_away(scene):
    office, path = scene.api.office, f"/agents/{scene.ada}"
    person = org.human(office, "reader")
    office.give(person.login, f"vault-{scene.ada}", "read")
    reader, approver = Guest(scene.api, person), Guest(scene.api, office.bob)
    assert reader.get(path).status_code == 200
    org.edit_account(office, "bob", active=False)
    status = approver.get(path).status_code
    org.edit_account(office, "bob", active=True)
    assert status == 401
    with scene.forge("is down"):
        assert reader.get(path).status_code == 502
        assert approver.post(f"{path}/suspend").status_code == 502
        assert reader.post("/sign-out").status_code == 401
    assert not scene.api.bot.in_force().suspended


@pytest.mark.parametrize("way", ["desk", "api", "mcp"])
def test_with_a_locked_database_the_account_is_locked_and_the_reply_says_what_is_missing(
    scene, way, monkeypatch
):
    monkeypatch.setattr(suspension, "SECOND_PATIENCE", 0.1)
    api, token = scene.api, scene.api.user_token("agent:suspend")
    with closing(sqlite3.connect(api.bot.store.file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        if way == "desk":
            page = scene.lead.post(f"/agents/{scene.ada}/suspend")
            assert page.status_code == 503 and "not on record" in page.text
        elif way == "api":
            assert api.post(f"/agents/{scene.ada}/suspend", token).json()["failed"]
        else:
            result = api.call_tool(token, "agent_suspend", {"agent": scene.ada})
            assert result.structured_content["failed"]
        assert scene.is_locked()
    org.edit_account(api.office, f"agent-{scene.ada}", prohibit_login=False)


def test_with_a_locked_database_a_window_is_not_said_to_have_ended(scene):
    window, api = scene.open_window(), scene.api
    locked = OperationalError("", (), sqlite3.OperationalError("database is locked"))
    with patch.object(approvals, "close_window", side_effect=locked):
        reply = api.post(f"/approvals/{window}/close", api.user_token("approval.decide"))
    assert reply.status_code == 503
    assert api.office.grant(scene.ada, "docs") == "read"

    assert not api.post(f"/approvals/{window}/close", api.user_token("approval.decide")).json()[
        "failed"
    ]
    assert api.office.grant(scene.ada, "docs") is None


def test_without_any_database_the_reply_says_that_the_agent_is_still_active(scene):
    api, path = scene.api, f"/agents/{scene.ada}/suspend"
    token, gone = api.user_token("agent:suspend"), OperationalError("", (), OSError("no route"))
    with patch.object(api.bot.store, "begin", side_effect=gone):
        for reply in (api.post(path, token), scene.lead.post(path)):
            assert reply.status_code == 503 and "the agent is still active" in reply.text
