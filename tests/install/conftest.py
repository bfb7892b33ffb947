"""Runs the demo as a user would, and finds whatever it leaves behind."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from bot.demo.process import wait_for
from tests.processes import live_processes

POLICYBOT = Path(sys.executable).with_name("policybot")


class Demo:
    """`policybot demo` in a session and a temporary folder of its own."""

    def __init__(self, program, args, folder, env):
        self.temp = folder / "temp"
        self.temp.mkdir()
        self.temp.chmod(0o755)
        self._log = folder / "output"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [program, "demo", *args],
                cwd=folder,
                env={**os.environ, "TMPDIR": str(self.temp), "TERM": "dumb", **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8")

    def wait_until_it_says(self, words):
        wait_for(lambda: words in self.output or self.process.poll() is not None, words, 300)
        assert words in self.output

    def processes(self):
        """The command lines of the live processes in the demo's session, by id."""
        found = {}
        for pid, command in live_processes():
            with suppress(ProcessLookupError):
                if os.getsid(pid) == self.process.pid:
                    found[pid] = command
        return found

    def assert_ends_cleanly(self, status):
        assert self.process.wait(300) == status, self.output
        assert "Traceback" not in self.output
        assert self.processes() == {}
        assert list(self.temp.iterdir()) == []


@pytest.fixture
def start_demo():
    # Not tmp_path: under root, Gitea runs as a user who cannot reach it.
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        started = []

        def start(*args, program=POLICYBOT, **env):
            started.append(Demo(program, args, Path(name), env))
            return started[-1]

        yield start
        for demo in started:
            demo.process.terminate()
            demo.process.wait()
