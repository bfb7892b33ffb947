"""policybot's commands in real child processes, forked from one that has done the imports.

The imports are most of what a short command costs. `run_bot` and `running_bot` stand in for those
of `bot.demo.server`, which a test of how the program starts must still use.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from multiprocessing.connection import wait
from pathlib import Path

from bot.demo.process import LOOPBACK, wait_until_healthy
from bot.demo.server import Server, environment

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded"])
_GRACE_SECONDS = 10
_LONGEST_COMMAND_SECONDS = 600
# Starting a child reaps those that have ended, and an exit status can be read only once.
_REAPING = threading.Lock()


def start(env, *args, stdout=None, stderr=None):
    """`policybot ARGS`, with its output in these files or else with the test's."""
    given = environment(env), list(map(str, args)), {1: stdout, 2: stderr}
    child = _CONTEXT.Process(target=_main, args=given, daemon=True)
    with _REAPING:
        child.start()
    return child


def run_bot(env, *args):
    with tempfile.TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        with _stopping(start(env, *args, stdout=stdout, stderr=stderr)) as child:
            assert _has_ended(child, _LONGEST_COMMAND_SECONDS), f"{args} did not end"
        said = [path.read_text(encoding="utf-8") for path in (stdout, stderr)]
    return subprocess.CompletedProcess(args, child.exitcode, *said)


@contextmanager
def running_bot(env, port, *args):
    with tempfile.TemporaryDirectory() as folder:
        url, log = f"http://{LOOPBACK}:{port}", Path(folder, "serve.log")
        with _stopping(start(env, "serve", "--port", port, *args, stdout=log, stderr=log)) as child:
            wait_until_healthy("policybot", f"{url}/healthz", log, lambda: _has_ended(child))
            yield Server(child.pid, url, log)


def _has_ended(child, seconds=0):
    return bool(wait([child.sentinel], seconds))


@contextmanager
def _stopping(child):
    try:
        yield child
    finally:
        if not _has_ended(child):
            child.terminate()
        if not _has_ended(child, _GRACE_SECONDS):
            child.kill()
        with _REAPING:
            child.join()


def _main(env, args, outputs):
    from bot.cli import main

    for number, path in outputs.items():
        if path:
            with path.open("ab") as file:
                os.dup2(file.fileno(), number)
    threading.Thread(target=_end_with_the_tests, daemon=True).start()
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["policybot", *args]
    main()


def _end_with_the_tests():
    multiprocessing.parent_process().join()
    os._exit(1)
