"""The operator's file of servers, in the form of `.mcp.json`.

Any value in it may be a secret, so no fault quotes one. A fault in an entry stops only that server.
"""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bot.errors import BotError
from bot.mcp_servers.limits import CALL_SECONDS, LONGEST_CALL_SECONDS
from bot.mcp_servers.masking import secrets_in
from bot.settings import PREFIX, variable
from policy_schema.model.fields import SERVER_PATTERN
from policy_schema.model.problems import show

VARIABLE = variable("mcp_servers_file")
_MOST_BYTES = 2**20
_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}|\$\{\w+:\w[\w-]*\}")
_HTTP = ("http", "streamable-http", "streamableHttp", "streamable_http")
_UNSUPPORTED = {"oauth": "headers", "headersHelper": "headers", "envFile": "env"}


@dataclass(frozen=True, repr=False)
class ServerEntry:
    """It has a `command` or a `url`."""

    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    seconds: float = CALL_SECONDS
    secrets: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Configured:
    entries: Mapping[str, ServerEntry] = field(default_factory=dict)
    # Why each of the other entries cannot be used.
    faults: Mapping[str, str] = field(default_factory=dict)

    @property
    def secrets(self) -> frozenset[str]:
        return frozenset().union(*(entry.secrets for entry in self.entries.values()))

    def why_not(self, name: str) -> str:
        """What follows the name of a server that is not among the entries."""
        if name in self.faults:
            return f"has a faulty entry in {VARIABLE}: {self.faults[name]}"
        return f"is not configured in {VARIABLE}"


def read_servers(path: Path | None) -> Configured:
    if path is None:
        return Configured()
    # The path is left out of errors: it is the secret itself when the variable holds the JSON.
    try:
        with path.open(encoding="utf-8-sig") as file:
            return _parse(file.read(_MOST_BYTES + 1))
    except OSError as error:
        reason = str(error.strerror)
    except UnicodeError:
        reason = "it is not UTF-8"
    except json.JSONDecodeError as error:
        reason = f"it is not JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        if error.doc.startswith(("//", "/*", "#"), error.pos):
            reason += "; JSON has no comments"
    except RecursionError:
        reason = "it is nested too deeply"
    except ValueError as error:
        reason = str(error)
    raise BotError(f"cannot read the file that {VARIABLE} names ({reason})")


@lru_cache(maxsize=4)
def _parse(text: str) -> Configured:
    if len(text) > _MOST_BYTES:
        raise ValueError("it is larger than 1 MiB")
    if not text.strip():
        raise ValueError("it is empty")
    data = json.loads(text, object_pairs_hook=_without_repeats)
    if not isinstance(data, dict) or not isinstance(data.get("mcpServers"), dict):
        raise ValueError('it should have the form {"mcpServers": {"NAME": {...}}}')
    entries, faults = {}, {}
    for name, given in data["mcpServers"].items():
        try:
            if not isinstance(given, dict):
                raise BotError("it should be an object with a `command` or a `url`")
            if not re.fullmatch(SERVER_PATTERN, name):
                raise BotError("a name is up to 64 letters, digits, dots, hyphens and underscores")
            if given.get("disabled") is not True and given.get("enabled") is not False:
                entries[name] = _EntryReader(given).entry()
        except BotError as error:
            faults[name] = str(error)
    return Configured(entries, faults)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {show(key)} stands twice in one object")
        found[key] = value
    return found


class _EntryReader:
    def __init__(self, given: dict[str, Any]) -> None:
        self._given = {key: value for key, value in given.items() if value is not None}
        # The variables that it has filled in.
        self._filled: dict[str, str] = {}

    def entry(self) -> ServerEntry:
        given = self._given
        for key in _UNSUPPORTED.keys() & given.keys():
            raise BotError(f"`{key}` is not supported; give the secret in `{_UNSUPPORTED[key]}`")
        if ("command" in given) == ("url" in given):
            raise BotError("it should have either a `command` or a `url`")
        kind = given.get("type", "stdio" if "command" in given else "http")
        if kind == "sse":
            raise BotError(
                "the old `sse` transport is not supported; use the server's `http` address, "
                "which often ends in /mcp"
            )
        if kind not in (("stdio",) if "command" in given else _HTTP):
            raise BotError("`type` should be stdio with a `command`, or http with a `url`")
        return self._stdio() if kind == "stdio" else self._http()

    def _stdio(self) -> ServerEntry:
        args, cwd = self._given.get("args", []), self._given.get("cwd")
        if not isinstance(args, list):
            raise BotError("`args` should be a list")
        program = self._text("`command`", self._given["command"]).strip()
        command = program, *(self._text("each of `args`", arg) for arg in args)
        env = self._mapping("env", r"[^=\0]+")
        return ServerEntry(
            command=command,
            env=env,
            cwd=self._text("`cwd`", cwd) if cwd else None,
            seconds=self._seconds(),
            secrets=secrets_in(named=env.items(), arguments=command[1:], filled=self._filled),
        )

    def _http(self) -> ServerEntry:
        url = self._text("`url`", self._given["url"]).strip()
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not url.isprintable():
            raise BotError("`url` should be an http(s) address")
        headers = {
            k: v.strip() for k, v in self._mapping("headers", r"[!#-'*-.^-z|~A-Z\d]+").items()
        }
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise BotError(f"the header {show(name)} should be one line of ASCII")
        secrets = secrets_in(headers=headers, arguments=[url], filled=self._filled)
        return ServerEntry(url=url, headers=headers, seconds=self._seconds(), secrets=secrets)

    def _seconds(self) -> float:
        given, most = self._given.get("timeout", CALL_SECONDS * 1000), LONGEST_CALL_SECONDS * 1000
        if not isinstance(given, int | float) or not 1000 <= given <= most:
            raise BotError(f"`timeout` should be a number of milliseconds from 1000 to {most}")
        return given / 1000

    def _mapping(self, key: str, pattern: str) -> dict[str, str]:
        given = self._given.get(key, {})
        if not isinstance(given, dict) or not all(re.fullmatch(pattern, name) for name in given):
            raise BotError(f'`{key}` should have the form {{"NAME": "value"}}')
        return {name: self._text(f"each value of `{key}`", value) for name, value in given.items()}

    def _text(self, what: str, value: object) -> str:
        if isinstance(value, int | float):
            return json.dumps(value)
        if not isinstance(value, str) or re.search("[\0\ud800-\udfff]", value):
            raise BotError(f"{what} should be text")
        return _REFERENCE.sub(self._fill, value)

    def _fill(self, reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if name is None:
            raise BotError("a variable is written ${NAME} or ${NAME:-default}")
        if name.upper().startswith(PREFIX):
            raise BotError(f"it names {name}, and the bot's own settings are given to no server")
        if value := os.environ.get(name):
            self._filled[name] = value
            return value
        if default is None:
            raise BotError(f"the variable {name} is not set")
        return default
