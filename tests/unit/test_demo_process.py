"""The demo's commands and servers leave nothing running, whenever a request to stop arrives."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from bot import signals
from bot.demo.process import LOOPBACK, free_port, run, serving, wait_for
from bot.signals import temporary_folder, unwinding_on_signals
from tests.processes import live_processes

# Like Gitea with git, it starts a helper in another process group, which outlives it for a moment.
SERVER = """
import http.server, subprocess, sys
helper = subprocess.Popen(
    ["sh", "-c", "read -r _; sleep 0.3; touch ended"],
    stdin=subprocess.PIPE, process_group=0, close_fds=False,
)
address = sys.argv[1], int(sys.argv[2])
http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler).serve_forever()
"""
# systemd sends this pair when a login ends.
TWO_SIGNALS = """
import signal
from bot.signals import unwinding_on_signals
pair = signal.SIGTERM, signal.SIGHUP
try:
    with unwinding_on_signals() as stack:
        stack.callback(print, "cleaned")
        signal.pthread_sigmask(signal.SIG_BLOCK, pair)
        for number in pair:
            signal.raise_signal(number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, pair)
except KeyboardInterrupt:
    print("interrupted")
"""
STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def test_stopping_a_server_waits_for_its_helpers_in_other_process_groups(tmp_path):
    port = free_port()
    command = [sys.executable, "-c", SERVER, LOOPBACK, str(port)]
    with serving("it", command, f"http://{LOOPBACK}:{port}", tmp_path / "log", cwd=tmp_path):
        assert not (tmp_path / "ended").exists()
    assert (tmp_path / "ended").exists()


@pytest.mark.parametrize("number", STOP)
@pytest.mark.parametrize("kind", ["command", "server"])
def test_a_child_is_stopped_by_a_signal_that_arrives_as_it_starts(
    kind, number, monkeypatch, tmp_path
):
    command, started = ["sleep", "60"], []

    class Signalled(subprocess.Popen):
        def __init__(self, args, **options):
            super().__init__(args, **options)
            started.append(self)
            if args == command:
                signal.raise_signal(number)

    monkeypatch.setattr(subprocess, "Popen", Signalled)
    with pytest.raises(KeyboardInterrupt):
        if kind == "command":
            run(command)
        else:
            with serving("it", command, f"http://{LOOPBACK}:{free_port()}", tmp_path / "log"):
                pass

    assert {each.args[0]: each.returncode for each in started} == {
        "/bin/sh": -signal.SIGKILL,
        "sleep": -signal.SIGTERM,
    }


def test_an_interrupted_command_takes_its_helpers_with_it(tmp_path):
    script = "sleep 60 & echo $! > helper; kill $PPID; wait"
    with pytest.raises(KeyboardInterrupt):
        run(["sh", "-c", script], cwd=tmp_path)

    helper = int((tmp_path / "helper").read_text())
    wait_for(lambda: helper not in dict(live_processes()), "the helper to end", 20)


def test_a_signal_during_clean_up_waits_for_its_end():
    done = []

    def clean_up():
        signal.raise_signal(signal.SIGTERM)
        done.append("all of it")

    with pytest.raises(KeyboardInterrupt), unwinding_on_signals() as stack:
        stack.callback(clean_up)

    assert done == ["all of it"]


def test_a_signal_just_before_clean_up_does_not_skip_it(monkeypatch):
    done = []
    with pytest.raises(KeyboardInterrupt), unwinding_on_signals() as stack:
        stack.callback(done.append, "all of it")
        monkeypatch.setattr(signals, "uninterrupted", lambda: signal.raise_signal(signal.SIGTERM))

    assert done == ["all of it"]


def test_a_folder_is_removed_by_a_signal_that_arrives_as_it_is_made(monkeypatch, tmp_path):
    mkdir = os.mkdir

    def signalled(*args):
        mkdir(*args)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(os, "mkdir", signalled)
    with pytest.raises(KeyboardInterrupt), unwinding_on_signals() as stack:
        temporary_folder(stack, dir=tmp_path)

    assert list(tmp_path.iterdir()) == []


def test_two_signals_at_once_are_one_quiet_interrupt():
    done = run([sys.executable, "-c", TWO_SIGNALS])

    assert (done.returncode, done.stdout, done.stderr) == (0, "cleaned\ninterrupted\n", "")


def test_an_interrupt_that_was_swallowed_can_be_repeated():
    with pytest.raises(KeyboardInterrupt), unwinding_on_signals():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)


def test_a_command_runs_from_any_thread_and_leaves_the_signal_handlers_as_they_were():
    command = ["sh", "-c", "echo out; echo err >&2; exit 3"]
    before = [signal.getsignal(number) for number in STOP]
    with ThreadPoolExecutor() as pool:
        both = [run(command), pool.submit(run, command).result()]

    assert [(it.returncode, it.stdout, it.stderr) for it in both] == [(3, "out\n", "err\n")] * 2
    assert [signal.getsignal(number) for number in STOP] == before
