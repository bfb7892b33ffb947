"""The kinds of value that settings take. No error quotes a value, which may be a secret."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    HttpUrl,
    ValidationError,
)


def base_url(value: str) -> str:
    # The parser's own errors quote the address, and a password may have been typed into it.
    with suppress(ValidationError):
        HttpUrl(value)
        if re.fullmatch(r"https?://[^/\s@?#\\][^\s@?#\\]*", value) and value.isprintable():
            return value.rstrip("/")
    raise ValueError("should be an http(s) address without credentials, like https://example.org")


def _own_url(value: str) -> str:
    if value.endswith("/webhook"):
        raise ValueError("should be the bot's address without /webhook, which `init` adds")
    return value


def _full_name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+(?<!\.git)", value, re.ASCII):
        raise ValueError("should be the policy repo as org/name, without an address or .git")
    return value


def _in_full(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError:
        raise ValueError("starts with the ~ of a user who has no home here") from None


def folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _app_id(value: str) -> str:
    if not re.fullmatch(r"[\w.]{1,40}", value, re.ASCII):
        raise ValueError("should be the App ID or the Client ID from the App's settings page")
    return value


BaseUrl = Annotated[str, AfterValidator(base_url)]
AppId = Annotated[str, AfterValidator(_app_id)]
OwnUrl = Annotated[BaseUrl, AfterValidator(_own_url)]
RepoName = Annotated[str, AfterValidator(_full_name)]
FullPath = Annotated[Path, AfterValidator(_in_full)]
