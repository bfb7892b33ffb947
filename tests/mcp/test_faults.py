"""Servers that are slow, dead or flooding, and what becomes of a server's processes."""

import json
import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

import httpx
import pytest

from bot.demo.server import free_port, wait_for
from tests.mcp import scripted
from tests.mcp.lab import noted, wait_until_noted
from tests.processes import live_processes

TOO_LARGE, FLOODED = "an answer of more than 4 MiB", "flooded the office"


def wait_until_ended(*pids):
    wait_for(lambda: dict(live_processes()).keys().isdisjoint(pids), f"{pids} to end", 30)


def most_memory(lab):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{lab.server.pid}/status").read_text())[1])


def test_a_slow_call_holds_up_nothing_else(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes), other=scripted.entry())
    go = notes.with_name("go")
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(ada.act, "wait", until=str(go)) for _ in range(5)]
        wait_until_noted(notes, 5)
        assert isinstance(ada.act(), int) and isinstance(ada.act(server="other"), int)
        assert not ada.call("colleagues_list")["result"]["isError"]
        assert len(ada.events("mcp.sent")) == 7 and ada.outcomes() == ["ok", "ok"]
        go.touch()
        assert {call.result() for call in slow} == {"the awaited answer"}


def test_a_call_whose_agent_hangs_up_is_still_put_on_record(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    go = notes.with_name("go")
    with pytest.raises(httpx.TimeoutException):
        ada.send("tools/call", 0.5, name="lab__act", arguments={"do": "wait", "until": str(go)})
    wait_until_noted(notes)
    go.touch()
    assert wait_for(ada.outcomes, "the record") == ["ok"]


def test_arguments_that_cannot_be_sent_leave_the_server_as_it_is(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    pid = ada.act()
    for value in (float("nan"), "\ud800", json.loads("[" * 300 + "]" * 300)):
        answer = ada.call("lab__act", value=value)
        assert "error" in answer or "The arguments hold" in str(answer)
    assert ada.act() == pid and len(noted(notes)) == 2


def test_a_call_past_its_time_fails_once_and_the_server_is_replaced(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes, timeout=4000))
    first = wait_for(lambda: isinstance(pid := ada.act(), int) and pid, "the server")
    late = ada.act("wait")

    assert late["error"] == "server-failed"
    assert "did not answer within 4 s. The call may have taken effect" in late["message"]
    assert ada.outcomes()[-1] == "failed" and noted(notes) == ["act", "act"]
    wait_until_ended(first)


def test_a_call_that_waited_most_of_its_time_costs_the_server_nothing(lab, ada, notes):
    ready = notes.with_name("ready")
    lab.configure(lab=scripted.entry(AWAIT=ready, timeout=14_000))
    with ThreadPoolExecutor() as pool:
        late = pool.submit(ada.act, "wait")
        time.sleep(10)
        ready.touch()
        pid = ada.act()

    assert ada.act() == pid
    assert late.result()["error"] == "server-failed"
    assert "was busy, and this call waited for most of its 14 s" in late.result()["message"]


def test_a_hung_server_is_replaced_though_every_call_to_it_waited_long(lab, ada, notes):
    ready = notes.with_name("ready")
    lab.configure(lab=scripted.entry(AWAIT=ready, timeout=5000))
    with ThreadPoolExecutor(80) as pool:
        first = pool.submit(ada.act, "wait")

        def is_replaced():
            pool.submit(ada.act, "wait")
            if first.done():
                ready.touch()
            return "lab did not answer within 5 s" in lab.server.log.read_text()

        assert wait_for(is_replaced, "the server to be given up", 40)


def test_a_server_that_dies_is_restarted_and_the_call_is_not_made_again(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    first = ada.act()
    assert "The server lab ended with status 3." in ada.act("die")["message"]
    second = ada.act()
    assert isinstance(second, int) and second != first and len(noted(notes)) == 3

    os.kill(second, signal.SIGKILL)
    wait_for(lambda: "ended with status 137" in lab.server.log.read_text(), "the log")
    assert ada.act() not in (first, second) and ada.outcomes() == ["ok", "failed", "ok", "ok"]


def test_servers_that_cannot_be_used_cost_an_agent_no_other_tool(lab, ada):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lab.configure(
            lab=scripted.entry(),
            other={"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"},
            git={"command": "no-such-program"},
            time=scripted.entry(ENDLESS_PAGES=1),
        )
        assert isinstance(ada.act(), int) and {"lab__act", "colleagues_list"} <= ada.names()
        for tool, why in {
            "other__act": "cannot be reached",
            "git__git_log": "could not be started",
            "time__convert_time": "lists more than 1,000 tools, 100 pages",
        }.items():
            assert why in str(refusal := ada.call(tool)) and "was not made" in str(refusal)


def test_what_a_server_says_as_it_dies_reaches_neither_an_agent_nor_the_log(lab, ada):
    lab.configure(lab=scripted.entry(DIE="the-password"))
    said = ada.act()["message"]
    wait_for(lambda: 'lab ended with status 1"' in lab.server.log.read_text(), "the log")
    assert "ended with status 1" in said
    assert "the-password" not in said + lab.server.log.read_text()


@pytest.mark.parametrize(
    "over, do, why",
    [
        ("stdio", "endless_line", TOO_LARGE),
        ("stdio", "endless_notifications", FLOODED),
        ("stdio", "endless_requests", FLOODED),
        ("stdio", "many_blocks", "more than 1,000 blocks"),
        ("http", "many_values", "more than 100,000 JSON values"),
        ("http", "endless_line", TOO_LARGE),
        ("http", "endless_body", TOO_LARGE),
        ("http", "endless_notifications", FLOODED),
        ("http", "gzip", "compressed"),
    ],
)
def test_a_flood_ends_in_a_clear_error_and_takes_little_memory(lab, ada, notes, over, do, why):
    with scripted.over_http() as (url, _):
        lab.configure(lab={"url": url} if over == "http" else scripted.entry(NOTES=notes))
        assert isinstance(ada.act(), int)
        before = most_memory(lab)
        assert why in ada.act(do)["message"]
        assert most_memory(lab) - before < 50 * 1024
        assert isinstance(ada.act(), int)


@pytest.mark.parametrize("order", [{}, {"ID_LAST": 1}])
def test_an_answer_that_is_too_large_fails_only_its_own_call(lab, ada, order):
    lab.configure(lab=scripted.entry(**order))
    pid = ada.act()
    assert len(ada.act("large", size=4_000_000)) == 4_000_000
    assert TOO_LARGE in ada.act("large", size=4_200_000)["message"]
    assert ada.act() == pid


def test_a_flood_on_stderr_reaches_no_log_and_stops_no_call(lab, ada, notes):
    lab.configure(lab=scripted.entry(NOTES=notes))
    assert ada.act("flood_stderr") == "flooding" and isinstance(ada.act(), int)
    pid = ada.act()
    lab.configure()
    wait_until_ended(pid)
    log = lab.server.log.read_text()
    assert "eeee" not in log and "Traceback" not in log


def test_a_server_and_its_children_end_with_the_bot_whether_it_is_stopped_or_killed(lab, notes):
    def end(how, port):
        with copy(lab).serving(port) as replica:
            pids = replica.agent().act("have_children")
            assert len(pids) == 3 and set(pids) <= dict(live_processes()).keys()
            os.kill(replica.server.pid, how)
            wait_until_ended(replica.server.pid, *pids)

    lab.configure(lab=scripted.entry(NOTES=notes), other=scripted.entry(SILENT=1))
    with ThreadPoolExecutor() as pool:
        list(pool.map(end, (signal.SIGTERM, signal.SIGKILL), (free_port(), free_port())))
