"""Which of an entry's values are secrets, and taking them out of what a server says.

Masking every value would turn each "UTC" or repo path in a result into noise. So a value counts by
its name, its place or its look. docs/mcp-servers.md states the same rules.
"""

import html
import json
import os
import re
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from bot.masking import logins_in

MASK = "[secret]"
_SECRET_WORD = re.compile(
    r"pat|sig|pw|.*(key|token|secret|pass|password|passwd|passphrase|pwd|auth|authorization"
    r"|credentials?|creds|cookie|dsn|signature|bearer)"
)
# Names, as words with spaces between, whose value is about a secret and is none.
_ABOUT = re.compile(
    r"no .*|(.* )?(project|space|issue|sort|partition) key|(.* )?(file|path|dir|url|uri|host|port"
    r"|endpoint|domain|region|mode|type|method|mechanism|provider|source|name|header|user|username"
    r"|email|prefix|scopes?|version|limit|count|ttl|timeout)"
)
_NO_SECRETS = ("true", "false", "none", "null")
_PLAIN_HEADERS = ("accept", "accept-language", "content-type", "user-agent")
_RANDOM = re.compile(r"[A-Za-z0-9_+-]{16,}")
# Such as a project, a table or a package: `acme-analytics-412907`, `s3-tables-mcp-server`.
_WORD = r"(?:[a-z]{1,15}\d{0,2}|\d{1,8})"
_WORDS = re.compile(rf"[_-]*{_WORD}(?:[_-]+{_WORD})+")
# Within a value: `?key=...`, `;Password=...`, `--token=...`, `"token": "..."`, `X-Key: ...`.
_PAIR = re.compile(
    r"""(?<![\w-])([\w-]+)["']?(?:=|: ?(?!//))["']?(?=((?:Bearer |Basic )?[^\s&;,"']{1,4096}))"""
)
# With these, a user name that stands alone is an account, and elsewhere it is a token.
_WITH_ACCOUNTS = re.compile(r"(postgres(ql)?|mysql|mariadb|mongodb|mssql|ssh|mailtos?)(\+\w+)?$")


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
    sent = (value for name, value in headers.items() if not _is_plain_header(name))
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
    for before, user, password in logins_in(value):
        if password:
            yield from (password, unquote(password), unquote(f"{user}:{password}"))
        elif not _WITH_ACCOUNTS.search(before[-40:]):
            yield from (user, unquote(user), unquote(f"{user}:"))
    for token in re.findall(r"\b(?:Bearer|Basic) ([\w.~+/-]+=*)", value):
        yield token
        with suppress(ValueError):
            yield b64decode(token, validate=True).decode().partition(":")[2]
    if not re.match(r"(-[\w-]+=)?(/[\w.-]+/|\.\.?/|~/)", value):
        for run in _RANDOM.findall(re.sub(r"(://|@)[\w.-]+(?=[:/?]|$)", " ", value)):
            if re.search(r"\d", run) and re.search("[A-Za-z]", run) and not _WORDS.fullmatch(run):
                yield run


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _is_secret_name(name: str) -> bool:
    words = _words(name)
    return any(map(_SECRET_WORD.fullmatch, words)) and not _ABOUT.fullmatch(" ".join(words))


def _is_plain_header(name: str) -> bool:
    return name.lower() in _PLAIN_HEADERS or _words(name)[-1:] == ["version"]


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
    # As PHP and Go write JSON, and as JSON within JSON.
    in_json |= {
        other
        for form in in_json
        for other in (
            form.replace("/", "\\/"),
            re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", form),
            json.dumps(form, ensure_ascii=False)[1:-1],
        )
    }
    # The last is JavaScript's.
    in_urls = {quote(data), quote(data, safe=""), quote_plus(data), quote(data, safe="!*'()")}
    return {secret, repr(secret)[1:-1], html.escape(secret), *in_json, *in_urls}


def _in_base64(secret: str) -> Iterator[str]:
    """The letters that depend on it alone, at each of the three places where it can begin."""
    data = secret.encode(errors="replace")
    for skipped in range(3) if len(data) >= 8 else ():
        start, end = (skipped * 8 + 5) // 6, (skipped + len(data)) * 8 // 6
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(bytes(skipped) + data).decode()[start:end]
