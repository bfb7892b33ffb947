"""policybot's own commands, run as child processes the way an operator would run them."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.demo.process import LOOPBACK, free_port, run, serving, wait_for
from bot.signals import temporary_folder, unwinding_on_signals

__all__ = ["Server", "environment", "free_port", "run_bot", "running_bot", "wait_for"]

# -P: a folder named "bot" in the working directory must not stand in for the installed package.
_POLICYBOT = (sys.executable, "-P", "-m", "bot")


@dataclass(frozen=True)
class Server:
    pid: int
    url: str
    log: Path


def run_bot(env: Mapping[str, str], *args: str | Path) -> subprocess.CompletedProcess[str]:
    """Run one command to its end, whatever its exit status."""
    return run([*_POLICYBOT, *args], env=environment(env))


@contextmanager
def running_bot(env: Mapping[str, str], port: int, *args: str) -> Iterator[Server]:
    """Run `policybot serve` for the length of the block. Its log goes with it."""
    url = f"http://{LOOPBACK}:{port}"
    with unwinding_on_signals() as stack:
        log = temporary_folder(stack, prefix="policybot-serve-") / "serve.log"
        command = [*_POLICYBOT, "serve", "--port", str(port), *args]
        with serving("policybot", command, f"{url}/healthz", log, env=environment(env)) as child:
            yield Server(child.pid, url, log)


def environment(env: Mapping[str, str]) -> dict[str, str]:
    """This process's variables with `env` on top, for a command of the bot."""
    # The user's own settings point at a real forge or database, and a proxy cannot reach loopback.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("POLICYBOT_") and not name.upper().endswith("_PROXY")
    }
    return {**inherited, **env}
