"""The gate before another server's tools, in an office that does no background work."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest

from bot.demo.server import wait_for
from bot.forge.errors import ForgeError
from bot.gateway.tool_record import ToolRecord
from bot.office import tokens
from bot.trust import judging
from tests.api.served import served
from tests.mcp import scripted
from tests.mcp.lab import lab_on, noted
from tests.mcp.third_party import wait_until_offered


@pytest.fixture(scope="module")
def lab(new_github, tmp_path_factory):
    with lab_on(new_github(), tmp_path_factory.mktemp("office"), "bea") as made:
        yield made


@contextmanager
def in_this_process(lab, **env):
    with served(lab.office, **env) as api:
        lab.http = api.http
        yield lab.agent()


def test_a_tool_that_main_has_removed_is_gone_before_the_merge_is_judged(
    lab, tmp_path, monkeypatch
):
    def failing(*_):
        raise ForgeError("the statuses fail", 500)

    office, notes = lab.office, tmp_path / "notes"
    lab.configure(lab=scripted.entry(NOTES=notes))
    office.merge(office.propose(office.file(office.slug("bea"), {"mcp.use": ["lab/rich"]})))
    with in_this_process(lab) as ada, monkeypatch.context() as broken:
        bea, judged = lab.agent("bea"), office.bot.in_force().commit
        wait_until_offered(bea, "lab__act")
        broken.setattr(office.bot.forge, "statuses", failing)
        with pytest.raises(ForgeError):
            judging.advance(office.bot)

        assert office.bot.in_force().commit == judged
        assert bea.act()["error"] == "forbidden" and noted(notes) == []
        assert bea.events("run.denied")[-1]["target"] == "lab/act"
        assert {name for name in bea.names() if "__" in name} == {"lab__rich"}
        assert isinstance(ada.act(), int)
    office.catch_up()


def test_calls_count_against_the_allowance(lab, tmp_path):
    lab.configure(lab=scripted.entry(NOTES=tmp_path / "notes"))
    with in_this_process(lab, POLICYBOT_CALLS_PER_MINUTE="10") as ada:
        answers = [ada.act() for _ in range(11)]
    assert answers[-1]["error"] == "rate-limited" and len(noted(tmp_path / "notes")) == 10


def test_a_call_that_cannot_be_put_on_record_is_not_made_or_not_answered(
    lab, tmp_path, monkeypatch
):
    def ledger_fails(kind):
        with closing(sqlite3.connect(lab.office.bot.store.file)) as database:
            database.executescript(
                "DROP TRIGGER IF EXISTS fails; CREATE TRIGGER fails BEFORE INSERT ON ledger "
                f"WHEN new.kind = '{kind}' BEGIN SELECT json('broken'); END"
            )

    lab.configure(lab=scripted.entry(NOTES=tmp_path / "notes"))
    monkeypatch.setattr("bot.office.gate.log", Mock())  # Its tracebacks take seconds to draw.
    with in_this_process(lab) as ada:
        ledger_fails("mcp.sent")
        assert "The database failed" in ada.act()["message"] and noted(tmp_path / "notes") == []
        ledger_fails("mcp.called")
        assert "its answer is withheld" in ada.act()["message"]
        assert len(ada.events("mcp.sent")) == len(noted(tmp_path / "notes")) == 1
        ledger_fails("nothing")


def test_a_server_that_has_yet_to_speak_keeps_no_tool_from_the_list(lab, monkeypatch, tmp_path):
    monkeypatch.setattr("bot.mcp_servers.servers.LIST_SECONDS", 0.1)
    late, silent = scripted.entry(AWAIT=tmp_path / "go"), scripted.entry(SILENT=1, timeout=1000)
    lab.configure(lab=late, other=silent)
    with in_this_process(lab) as ada, ThreadPoolExecutor() as pool:
        never = pool.submit(ada.act, server="other")
        tools = ada.tools()
        assert {"colleagues_list", "lab__late", "other__act"} <= tools.keys()
        assert "had not answered" in tools["lab__rich"]["description"]
        assert "lab__neighbour" not in tools and "time__convert_time" not in tools

        (tmp_path / "go").touch()
        assert ada.call("lab__rich")["result"] == scripted.RICH_RESULT
        assert ada.tools()["lab__rich"]["title"] and "lab__late" not in ada.names()
        assert "did not answer within 1 s. The call was not made." in str(never.result())


def test_a_server_that_keeps_dying_is_started_less_and_less_often(lab, notes, monkeypatch):
    monkeypatch.setattr("bot.mcp_servers.servers._PAUSES", (0, 0.1, 60))
    lab.configure(lab=scripted.entry(NOTES=notes, DIE="at once"))
    with in_this_process(lab) as ada:
        last = r"ended with status 1, and is tried again in \d\d s"
        assert any(re.search(last, ada.act()["message"]) for _ in range(1000))
        assert "is tried again" in ada.act()["message"]
    assert len(noted(notes)) == 3 and ada.events("mcp.sent") == []


def test_a_file_that_was_never_readable_costs_an_agent_no_other_tool(lab):
    lab.file.write_bytes(b"\xff{")
    with in_this_process(lab) as ada:
        assert "colleagues_list" in ada.names() and "not configured" in ada.act()["message"]


def test_one_look_at_the_database_serves_all_calls_that_wait(lab, notes, monkeypatch):
    looks, losses, go = [], ToolRecord.losses, notes.with_name("go")
    monkeypatch.setattr("bot.gateway.tools._LOOK_SECONDS", 0.05)
    monkeypatch.setattr(ToolRecord, "losses", lambda *given: looks.append(given) or losses(*given))
    lab.configure(lab=scripted.entry(NOTES=notes))
    with in_this_process(lab) as ada, ThreadPoolExecutor() as pool:
        revoked = lab.agent()
        kept, cut = (pool.submit(each.act, "wait", until=str(go)) for each in (ada, revoked))
        try:
            wait_for(lambda: any(len(uses) == 2 for _, *uses in looks), "a look at both")
            with lab.office.bot.store.begin() as session:
                tokens.revoke(session, revoked.token_id, "tester")
            assert cut.result()["error"] == "unauthorized"
        finally:
            go.touch()
        assert kept.result() == "the awaited answer"


def test_the_review_names_a_granted_server_that_is_not_configured_outside_the_digest(lab):
    office, new = lab.office, lab.office.slug("new")
    lab.configure(lab=scripted.entry(), git={"type": "sse", "url": "http://127.0.0.1:1/private"})
    number = office.propose(office.file(new, {"mcp.use": ["lab/act", "other/act", "git/git_log"]}))
    comment, status = office.comment(number), office.admin.status(office.policy, number)

    assert "MCP server other is not configured in" in comment
    assert "MCP server git is not configured correctly" in comment
    assert "MCP server lab is not" not in comment and "/private" not in comment
    lab.configure(lab=scripted.entry(), other=scripted.entry(), git=scripted.entry())
    office.catch_up()
    assert "is not configured" not in office.comment(number)
    assert office.admin.status(office.policy, number)["description"] == status["description"]
