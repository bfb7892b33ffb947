"""The runner's own part, on a clock that the test moves."""

import socket
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import pygit2
import pytest

from bot.errors import BotError
from bot.run_messages import Renewal, RunRepo
from bot.runs import home, host, lease, scratch, watch
from bot.runs.office import OfficeAwayError


class Clock:
    def __init__(self):
        self.awake, self.asleep = 100.0, 0.0
        self.CLOCK_BOOTTIME, self.CLOCK_MONOTONIC = "boot", "awake"

    def monotonic(self):
        return self.awake

    def clock_gettime(self, which):
        return self.awake + self.asleep * (which == "boot")

    def sleep(self, seconds):
        self.awake += seconds


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    for module in (lease, watch):
        monkeypatch.setattr(module, "time", made)
    # No thread reports.
    monkeypatch.setattr(lease.Lease, "_keep", lambda self: None)
    return made


def leased(clock, away_for, warn=pytest.fail):
    """A lease of 30 s from an office that answers again after that many."""
    back = clock.awake + away_for

    def report(run_id, sent):
        if clock.awake < back:
            raise OfficeAwayError("it is away")
        return Renewal(seconds_left=30, stop=None, outcome=sent.outcome)

    run = SimpleNamespace(id=1, lease="l", lease_seconds=30)
    return lease.Lease(SimpleNamespace(report=report), run, warn)


def test_no_agent_starts_until_the_office_has_renewed_its_lease(clock):
    leased(clock, away_for=5).confirm()

    with pytest.raises(BotError, match="did not start: its runner lost the office"):
        leased(clock, away_for=25).confirm()


def test_a_lease_runs_out_while_the_machine_sleeps(clock):
    held = leased(clock, away_for=0)
    held.confirm()

    clock.asleep += 60

    assert "lost the office" in held.reason_to_stop


@pytest.mark.parametrize(
    ("away_for", "on_record", "said"),
    [(25, "finished", "trying for"), (35, None, "not on record")],
)
def test_the_last_report_is_tried_for_as_long_as_the_lease_lasts(clock, away_for, on_record, said):
    warnings = []

    assert leased(clock, away_for, warnings.append).end("finished") == on_record
    assert said in warnings[-1]


def test_the_cost_of_a_reply_is_asked_for_once_however_late_the_runner_gets_to_it(clock):
    client, reply = Mock(), {"type": "assistant", "message": {"content": [{"type": "thinking"}]}}
    usage = {"response": {"request_id": "get_usage"}}
    client.next.side_effect = [reply, None, usage, None, {"type": "result"}]
    client.live_for.side_effect = lambda _: clock.sleep(5)
    held = Mock(reason_to_stop=None)

    watch.Watch(None, held, None, ()).follow(client, 600)

    assert [call.args for call in client.control.call_args_list] == [("get_usage",)]


def test_a_run_that_wakes_after_its_lease_leaves_the_next_runs_folder_alone(tmp_path):
    frozen, folder = scratch.emptied(tmp_path), scratch.folder_for(tmp_path)
    frozen.__enter__()

    with scratch.emptied(tmp_path):
        frozen.__exit__(None, None, None)
        assert folder.is_dir()
    assert not folder.exists()


def test_a_fetch_from_a_silent_office_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(home, "_SILENT_SECONDS", 1)
    for name in ("server_timeout", "server_connect_timeout"):
        monkeypatch.setattr(pygit2.settings, name, 0)
    vault = RunRepo(owner="org", name="vault-ada", default_branch="main")

    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        # So that a fetch with no limit fails the test, and does not hang it.
        hang_up = threading.Timer(60, silent.close)
        hang_up.daemon = True
        hang_up.start()
        with pytest.raises(BotError, match=r"cannot update .* timed out"):
            home.prepare(tmp_path / "ada", home.Source(url, url, "token", url), vault, {}, print)


def test_a_model_key_from_a_file_loses_its_line_break(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key\n")

    assert host.model_credentials()["ANTHROPIC_API_KEY"] == "a-key"
