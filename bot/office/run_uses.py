"""Which powers a run's calls to the client's own tools have used. Pure.

The office's tools and git are noted where they are served.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile
from urllib.parse import urlsplit

from bot.run_messages import ToolCall
from policy_schema import Power
from policy_schema.catalog.powers import covering, forge_grants, holds

_EDITS = "Edit", "MultiEdit", "NotebookEdit", "Write"
_ON_FILES = *_EDITS, "Read", "Glob", "Grep", "Bash"
_BETWEEN_COMMANDS = re.compile(r"[;&|\n()`]")
# What may stand before a command: the shell's own words, a variable, a wrapper and its options.
_BEFORE_A_COMMAND = re.compile(
    r"[!{]|if|then|elif|else|while|until|do|time|timeout|nice|nohup|\w+=.*|-.*|[\d.]+[smhd]?"
)
_CLONE = re.compile(r"(?:\bwork/|\bcd +|-C +)(?=([\w.*-]+))")
_ADDRESS = re.compile(r"https?://[^\s\"'<>;|&()]+", re.IGNORECASE)


def used_by(calls: Iterable[ToolCall], held: frozenset[Power]) -> set[Power]:
    found: set[Power] = set()
    for call in calls:
        if call.outcome in ("denied", "refused"):
            continue
        if call.tool in _EDITS:
            found.add(Power("vault.write"))
        elif call.tool == "WebFetch":
            found.update(_hosts(call.target))
        elif call.tool == "Bash":
            found.update(_commands(call.target, held))
        if call.tool in _ON_FILES:
            found.update(_clones(call.target, held))
    return {power for power in found if holds(held, power)}


def _commands(line: str, held: frozenset[Power]) -> Iterator[Power]:
    for part in _BETWEEN_COMMANDS.split(line):
        words = list(dropwhile(_BEFORE_A_COMMAND.fullmatch, part.split()))
        # The granted command, and none of its arguments.
        yield from held & covering(Power("shell", " ".join(words[:20])))
        if words[:1] == ["git"]:
            # Git writes in the clone, which lies in the vault.
            yield Power("vault.write")
        elif words[:1] in (["curl"], ["wget"]):
            yield from _hosts(part)


def _hosts(text: str) -> Iterator[Power]:
    for address in _ADDRESS.findall(text):
        with suppress(ValueError):
            yield Power("net.egress", (urlsplit(address).hostname or "").removesuffix("."))


def _clones(text: str, held: frozenset[Power]) -> Iterator[Power]:
    """A run is given its clones, so it reads them with no fetch of its own."""
    if named := [name.lower() for name in _CLONE.findall(text)]:
        for repo in map(str.lower, forge_grants(held)):
            if any(fnmatchcase(repo, pattern) for pattern in named):
                yield Power("forge.read", repo)
