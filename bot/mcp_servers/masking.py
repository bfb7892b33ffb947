"""Which of an entry's values are secrets, and taking them out of what a server says.

Masking every value would turn each "UTC" or repo path in a result into noise. So a value counts by
its name, its place or its look. docs/mcp-servers.md states the same rules.
"""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "[secret]"
_SECRET_WORD = re.compile(
    r"pat|sig|pw|.*(key|token|secret|pass|password|passwd|passphrase|pwd|auth|authorization"
    r"|credentials?|creds|cookie|dsn|signature|bearer)"
)
# As the last word of a name, these say that the value is about a secret and is none.
_ABOUT = ("file", "path", "dir", "url", "uri", "mode", "type", "method", "name", "header", "user")
_NO_SECRETS = ("true", "false", "none", "null")
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_RANDOM = re.compile(r"[A-Za-z0-9_+-]{16,}")
# Within a value: `?key=...`, `;Password=...`, `--token=...`, `"token": "..."`, `X-Key: ...`.
_PAIR = re.compile(
    r"""(?<![\w-])([\w-]+)["']?(?:=|: ?(?!//))["']?(?=((?:Bearer |Basic )?[^\s&;,"']{1,4096}))"""
)
_USERINFO = re.compile(r"://([^/\s:@]*)(?::([^/\s]*))?@")


def secrets_in(
    *,
    named: Iterable[tuple[str, str]] = (),
    headers: Mapping[str, str] = {},
    arguments: Iterable[str] = (),
    filled: Mapping[str, str] = {},
) -> frozenset[str]:
    """`filled` are the variables that stood in the entry as `${NAME}`."""
    flagged = [(a if re.fullmatch(r"-[\w-]+", a) else "", b) for a, b in pairwise(["", *arguments])]
    pairs = [*named, *headers.items(), *filled.items(), *flagged]
    found = {secret for name, value in pairs for secret in _secrets_of(name, value.strip())}
    sent = (value for name, value in headers.items() if name.lower() not in _PLAIN_HEADERS)
    found |= {v.strip() for v in (*sent, *filled.values()) if len(v) >= 8 and not _is_path(v)}
    found |= {re.sub(r"(?i)^(bearer|basic|token) +", "", secret) for secret in found}
    return frozenset(s for s in found if len(s) >= 4 and s.lower() not in _NO_SECRETS)


def _secrets_of(name: str, value: str) -> Iterator[str]:
    if _is_path(value):
        return
    if _is_secret_name(name) and not value.startswith("--"):
        yield value
    for inner, part in _PAIR.findall(value):
        if _is_secret_name(inner) and not _is_path(part):
            yield from (part, unquote(part))
    for user, password in _USERINFO.findall(value):
        yield from (password or user, unquote(password or user), unquote(f"{user}:{password}"))
    if not re.match(r"(-[\w-]+=)?(/[\w.-]+/|\.\.?/|~/)", value):
        for run in _RANDOM.findall(re.sub(r"(://|@)[\w.-]+(?=[:/?]|$)", " ", value)):
            if re.search(r"\d", run) and re.search("[A-Za-z]", run):
                yield run


def _is_secret_name(name: str) -> bool:
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return any(map(_SECRET_WORD.fullmatch, words)) and words[-1] not in _ABOUT


def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)  # noqa: PTH110


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secrets)
        forms = {form: MASK for secret in self.secrets for form in _spellings(secret)}
        # As many letters again, so that an image or a blob can still be decoded.
        forms |= {form: "X" * len(form) for spelt in forms for form in _in_base64(spelt)}
        self._forms = sorted(forms.items(), key=lambda pair: -len(pair[0]))
        self._in_json = [json.dumps(form)[1:-1] for form in forms]

    def text(self, text: str) -> str:
        for form, stand_in in self._forms:
            text = text.replace(form, stand_in)
        return text

    def value(self, value: Any) -> Any:
        """For what JSON can hold. Without a secret in it, it is returned itself."""
        whole = json.dumps(value)
        return self._masked(value) if any(form in whole for form in self._in_json) else value

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        return MASK if str(value) in self.secrets else value


def _spellings(secret: str) -> set[str]:
    in_json = {json.dumps(secret, ensure_ascii=plain)[1:-1] for plain in (True, False)}
    data = secret.encode(errors="replace")
    in_urls = {quote(data), quote(data, safe=""), quote_plus(data)}
    return {secret, repr(secret)[1:-1], *in_json, *in_urls}


def _in_base64(secret: str) -> Iterator[str]:
    """The letters that depend on it alone, at each of the three places where it can begin."""
    data = secret.encode(errors="replace")
    for skipped in range(3) if len(data) >= 8 else ():
        start, end = (skipped * 8 + 5) // 6, (skipped + len(data)) * 8 // 6
        yield b64encode(bytes(skipped) + data).decode()[start:end]
