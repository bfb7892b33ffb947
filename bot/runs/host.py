"""What a run needs from this machine. Each lack gets a line that says what to install or set."""

import importlib.util
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from bot.errors import BotError
from bot.run_messages import RunPlan

MODEL_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
# An older client takes settings that it does not know without a word, and ignores them.
OLDEST_CLIENT = (2, 1, 358)
_INSTALL = "install policybot's extra `agents`, or name a client in POLICYBOT_CLAUDE_BIN"


def check_hidden(places: Mapping[str, Path], plan: RunPlan) -> None:
    state = Path(plan.host.state_dir).resolve()
    for variable, path in places.items():
        if not path.resolve().is_relative_to(state):
            raise BotError(
                f"{variable} lies outside host.state_dir, so an agent could read it; move "
                f"it into {state}"
            )


def client(named: str | None) -> str:
    if named:
        if found := shutil.which(named):
            return str(Path(found).absolute())
        raise BotError(f"POLICYBOT_CLAUDE_BIN names {named}, which is no program")
    spec = importlib.util.find_spec("claude_agent_sdk")
    if (
        spec
        and spec.origin
        and (bundled := Path(spec.origin).parent / "_bundled" / "claude").exists()
    ):
        return str(bundled)
    if found := shutil.which("claude"):
        return found
    raise BotError(f"Claude Code is not installed; {_INSTALL}")


def check_version(program: str, environment: dict[str, str]) -> None:
    try:
        done = subprocess.run(
            [program, "--version"],
            env=environment,
            capture_output=True,
            timeout=60,
            stdin=subprocess.DEVNULL,
        )
    except (OSError, subprocess.TimeoutExpired):
        raise BotError(f"{program} does not start; {_INSTALL}") from None
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", done.stdout)
    if not found or tuple(map(int, found.groups())) < OLDEST_CLIENT:
        raise BotError(
            f"{program} is not Claude Code {'.'.join(map(str, OLDEST_CLIENT))} or newer; {_INSTALL}"
        )


def model_keys() -> dict[str, str]:
    """One that was read from a file ends in a line break, and would not be masked without it."""
    return {name: key for name in MODEL_CREDENTIALS if (key := os.environ.get(name, "").strip())}


def model_credentials() -> dict[str, str]:
    if not (found := model_keys()):
        raise BotError(
            "there is no model credential; set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
        )
    return found


def check_sandbox(plan: RunPlan) -> None:
    here = {"linux": "linux", "darwin": "macos"}.get(sys.platform, sys.platform)
    if here != plan.host.os:
        raise BotError(
            f"office.yaml compiles for {plan.host.os}, and this is {here}; correct host.os"
        )
    if plan.host.sandbox and here == "linux":
        needed = {"bwrap": "bubblewrap", "socat": "socat"}
        if missing := [package for program, package in needed.items() if not shutil.which(program)]:
            raise BotError(f"the sandbox cannot start; install {' and '.join(missing)}")
        # Otherwise the run would start, and pay for a model whose every command fails.
        trial = shlex.split("bwrap --unshare-all --ro-bind / / --proc /proc /bin/sh -c :")
        path = {"PATH": os.environ.get("PATH", os.defpath)}
        done = subprocess.run(trial, env=path, capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = " ".join(done.stderr.split()) or f"bwrap ended with {done.returncode}"
            raise BotError(
                f"the sandbox cannot start ({reason}); allow this user to mount /proc and to "
                "create user namespaces"
            )


def local_addresses(plan: RunPlan) -> list[str]:
    """Each ip:port at which the forge or the office is this machine: the sandbox must be told."""
    found = []
    reached = [plan.office_url] if plan.by_gateway else [plan.forge_url, plan.office_url]
    for url in map(urlsplit, reached):
        port = url.port or (443 if url.scheme == "https" else 80)
        found += [
            f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"
            for ip in _own_addresses(url.hostname or "")
        ]
    return sorted(set(found))


def is_this_machine(host: str) -> bool:
    return any(_own_addresses(host))


def _own_addresses(host: str) -> Iterator[str]:
    try:
        candidates = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except OSError:
        return
    for family, _, _, _, address in candidates:
        # Only an address of this machine can be bound.
        try:
            with socket.socket(family) as probe:
                probe.bind(address)
        except OSError:
            continue
        yield str(address[0])
