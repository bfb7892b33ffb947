"""The gate before another server's tools, in an office that does no background work."""

import json
import sqlite3
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest

from bot.forge.errors import ForgeError
from bot.trust import judging
from tests.api.served import served
from tests.mcp import scripted
from tests.mcp.lab import Lab, noted
from tests.mcp.third_party import wait_until_offered


@pytest.fixture(scope="module")
def lab(new_office):
    return Lab(new_office("github"), "bea")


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


def test_a_server_that_never_speaks_does_not_keep_back_the_list_of_tools(lab, monkeypatch):
    monkeypatch.setattr("bot.mcp_servers.servers.LIST_SECONDS", 0.2)
    lab.configure(lab=scripted.entry(), other=scripted.entry(SILENT=1, timeout=1000))
    with in_this_process(lab) as ada:
        wait_until_offered(ada, "lab__act", "colleagues_list")
        assert "other__act" not in ada.names()
        assert "did not answer within 1 s. The call was not made." in str(ada.act(server="other"))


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


def test_doctor_names_each_server_that_is_missing_dead_or_short_of_a_tool(lab):
    def findings():
        done = lab.office.cli("doctor", "--json", "--no-trials")
        checks = json.loads(done.stdout)["checks"]
        return {check["text"]: check["status"] for check in checks if check["name"] == "mcp"}

    lab.configure(
        lab=scripted.entry(),
        other=scripted.entry(),
        git=scripted.entry(DIE="a-password-1234567890"),
        spare={"command": "no-such-program"},
    )
    with lab.office.serving():
        found = findings()
    assert found == {
        "the server git ended with status 1; it said: cannot sign in with [secret]": "problem",
        "the server lab lacks late, which office.yaml lists": "problem",
        "the server other answers, and office.yaml lists 1 of its 4 tools": "ok",
        "the server spare could not be started: its `command` or `cwd` is missing or may not be "
        "used; it said: [Errno 2] No such file or directory: 'no-such-program'": "warning",
        "the server time is not configured in POLICYBOT_MCP_SERVERS_FILE": "problem",
    }


def test_a_broken_file_stops_neither_the_server_nor_a_suspension(lab):
    lab.file.write_bytes(b"\xff{")
    with lab.serving():
        ada = lab.agent()
        assert "colleagues_list" in ada.names() and "not configured" in ada.act()["message"]
        assert lab.office.cli("suspend", lab.office.slug("bea")).returncode == 0
