"""The kinds of single value in the two files, each with its rule and its JSON Schema."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, WithJsonSchema

from policy_schema.model.layout import MAX_SLUG_LENGTH, SLUG_PATTERN, SLUG_RULE
from policy_schema.model.problems import BadValueError, show

REPO_PATTERN = r"(?!\.{1,2}$)(?!.*\.git$)[A-Za-z0-9._-]{1,100}"
NAME_PATTERN = r"[a-z0-9][a-z0-9._-]{0,63}"
SERVER_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
TOOL_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9._/-]{0,127}"
_PATH_PATTERN = r"(?!.*/\.\.?(?:/|$))(?:/+[^/*?\[\]\\\x00-\x1f\x7f]+)+/*"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONGEST_LINE = 200


def _matching(pattern: str, code: str, noun: str, fix: str) -> AfterValidator:
    rule = re.compile(pattern)

    def check(text: str) -> str:
        if not rule.fullmatch(text):
            raise BadValueError(code, f"{show(text)} is not {noun}.", fix)
        return text

    return AfterValidator(check)


def _schema(pattern: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


def _text(text: str) -> str:
    if found := _CONTROL.search(text):
        message = f"The text holds the control character U+{ord(found[0]):04X}."
        raise BadValueError("control-character", message, "Delete that character.")
    return text


def _line(text: str) -> str:
    if len(text.splitlines()) != 1 or len(text) > _LONGEST_LINE:
        message = f"{show(text)} is not one line of 1 to {_LONGEST_LINE} characters."
        raise BadValueError("bad-value", message, "Write a few words on one line.")
    return _text(text)


def _url(text: str) -> str:
    # The value is never shown: it may hold a password.
    if "@" in text:
        fix = "Remove everything up to the @, and change that password: it is in git now."
        raise BadValueError("url-credentials", "The URL holds a user name or password.", fix)
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.port != 0
        valid = valid and bool(re.fullmatch(r"[a-z0-9_.-]+|[0-9a-f:.]+", parts.hostname or ""))
    except ValueError:
        valid = False
    if not valid or not text.isprintable() or re.search(r"[ ?#\\]", text):
        message = "This is not an http or https URL with an ASCII host name and no query."
        raise BadValueError("bad-url", message, "Write it like `https://git.example.org`.")
    return text.rstrip("/")


def _tidy_path(text: str) -> str:
    return re.sub("/+", "/", text).rstrip("/")


_SLUG = rf"(?=.{{1,{MAX_SLUG_LENGTH}}}$){SLUG_PATTERN}"
_LOGIN = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,38}[A-Za-z0-9_-])?"
_MODEL = r"[A-Za-z0-9][A-Za-z0-9._:@/-]{0,199}(?:\[[a-z0-9]+\])?"
# A colon never ends a word: to the client, a rule that ends in ":*" is a bare prefix.
_COMMAND = r"[A-Za-z0-9_./][A-Za-z0-9_./+-]*(?: [A-Za-z0-9_./+=@:-]*[A-Za-z0-9_./+=@-])*"

Text = Annotated[str, AfterValidator(_text)]
Line = Annotated[str, AfterValidator(_line), _schema(rf"[^\n]{{1,{_LONGEST_LINE}}}")]
Url = Annotated[str, AfterValidator(_url), _schema(r"https?://[^\s@?#]+")]
Slug = Annotated[str, _matching(_SLUG, "bad-slug", "a slug", f"Use {SLUG_RULE}."), _schema(_SLUG)]
Login = Annotated[
    str,
    _matching(
        _LOGIN,
        "bad-login",
        "the name of a forge account",
        "Write the name as in the account's URL: ASCII, with no @, space or final dot.",
    ),
    _schema(_LOGIN),
]
RepoName = Annotated[
    str,
    _matching(
        REPO_PATTERN,
        "bad-repo",
        "a bare repo name",
        "Write the name alone, without the org, a URL, a wildcard or `.git`.",
    ),
    _schema(REPO_PATTERN),
]
Name = Annotated[
    str,
    _matching(
        NAME_PATTERN,
        "bad-name",
        "a usable name",
        "Use up to 64 lower-case letters, digits, dots, hyphens and underscores.",
    ),
    _schema(NAME_PATTERN),
]
ServerName = Annotated[
    str,
    _matching(
        SERVER_PATTERN,
        "bad-name",
        "a usable name for a server",
        "Use up to 64 letters, digits, dots, hyphens and underscores, here and in the operator's "
        "file of servers.",
    ),
    _schema(SERVER_PATTERN),
]
ToolName = Annotated[
    str,
    _matching(
        TOOL_PATTERN,
        "bad-tool",
        "a tool's name that the office can offer",
        "Name one tool as `policybot mcp-servers` prints it, with no wildcard: up to 128 letters, "
        "digits, underscores, hyphens, dots and slashes.",
    ),
    _schema(TOOL_PATTERN),
]
ModelName = Annotated[
    str,
    _matching(_MODEL, "bad-model", "a model name", "Write a plain name, such as `sonnet`."),
    _schema(_MODEL),
]
Command = Annotated[
    str,
    _matching(
        _COMMAND,
        "bad-command",
        "a plain command",
        "Write plain words, such as `pytest` or `npm run lint:fix`; any arguments may follow them.",
    ),
    _schema(_COMMAND),
]
HostPath = Annotated[
    str,
    _matching(
        _PATH_PATTERN,
        "bad-path",
        "a plain absolute path",
        "Write a path below / with no . or .. part and none of * ? [ ] \\.",
    ),
    AfterValidator(_tidy_path),
    _schema(_PATH_PATTERN),
]
