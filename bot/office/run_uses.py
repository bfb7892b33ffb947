"""Which powers a run's calls to the client's own tools have used. Pure.

The office's tools and git are noted where they are served.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import dropwhile
from urllib.parse import urlsplit

from bot.last_use import CUT_COMMAND
from bot.run_messages import ToolCall
from policy_schema import Power
from policy_schema.catalog.powers import covering, forge_grants, holds
from policy_schema.catalog.profiles import IN_VENV

_EDITS = "Edit", "MultiEdit", "NotebookEdit", "Write"
_ON_FILES = *_EDITS, "Read", "Glob", "Grep", "Bash"
_BETWEEN_COMMANDS = re.compile(r"[;&|\n()`]")
# What may stand before a command: the shell's own words, a variable, a wrapper and its options.
_BEFORE_A_COMMAND = re.compile(
    r"[!{]|if|then|elif|else|while|until|do|\w+=.*|-.*|[\d.]+[smhd]?|(?:SIG)?(?:KILL|TERM|INT)"
    r"|time|timeout|nice|nohup|stdbuf|xargs|env|command|builtin|exec|noglob"
)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_CLONE = re.compile(r"(?:\bwork/|\bcd +|-C +)[\"']?(?=([\w.*-]+))")
_ADDRESS = re.compile(r"https?://[^\s\"'<>;|&()]+", re.IGNORECASE)


def used_by(calls: Iterable[ToolCall], held: frozenset[Power]) -> set[Power]:
    found: set[Power] = set()
    for call in calls:
        if call.outcome in ("denied", "refused"):
            continue
        # A runner reports each target on one line, with its line breaks and tabs spelled out.
        target = call.target.replace(r"\\n", " ").replace(r"\n", "\n").replace(r"\t", " ")
        if call.tool in _EDITS:
            found.add(Power("vault.write"))
        elif call.tool == "WebFetch":
            found.update(_hosts(target))
        elif call.tool == "Bash":
            found.update(_commands(target, held))
        if call.tool in _ON_FILES:
            found.update(_clones(target, held))
    return {power for power in found if power == CUT_COMMAND or holds(held, power)}


def _commands(line: str, held: frozenset[Power]) -> Iterator[Power]:
    if line.endswith("…"):
        yield CUT_COMMAND
    for part in _BETWEEN_COMMANDS.split(line):
        words = [word.strip("\"'") for word in _WORD.findall(part)]
        if not (words := list(dropwhile(_BEFORE_A_COMMAND.fullmatch, words))):
            continue
        # A run lets the `python` profile activate an environment, and name its programs by path.
        program = IN_VENV if words[0] in ("source", ".") else words[0].rpartition("/")[2]
        for spelling in (words[0], program):
            # The granted command, and none of its arguments.
            yield from held & covering(Power("shell", " ".join([spelling, *words[1:20]])))
        if program == "git":
            # Git writes in the clone, which lies in the vault.
            yield Power("vault.write")
        elif program in ("curl", "wget"):
            yield from _hosts(part)


def _hosts(text: str) -> Iterator[Power]:
    for address in _ADDRESS.findall(text):
        with suppress(ValueError):
            host = (urlsplit(address).hostname or "").removesuffix(".")
            yield Power("net.egress", host.encode("idna").decode())


def _clones(text: str, held: frozenset[Power]) -> Iterator[Power]:
    """A run is given its clones, so it reads them with no fetch of its own."""
    if named := [name.lower() for name in _CLONE.findall(text)]:
        for repo in map(str.lower, forge_grants(held)):
            if any(fnmatchcase(repo, pattern) for pattern in named):
                yield Power("forge.read", repo)
