"""Dates and times as people type them. They are in UTC unless they have an offset.

A span includes both of its ends. As an end, a date stands for its whole day and a time for its
whole second, since times are shown to the second.
"""

import re
from datetime import UTC, datetime

from bot.errors import BotError
from policy_schema.model.problems import show

_FORM = "Write the year first, as in 2026-03-04, 2026-03-04T15:30 or 2026-03-04T15:30+01:00"
_TYPED = re.compile(
    r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d{8})"
    r"(?:[T ](?P<time>\d\d?:\d\d(?::\d\d(?P<fraction>[.,]\d+)?)?|\d{4}|\d{6})"
    r" ?(?:Z|UTC|GMT|(?P<offset>[+-]\d\d(?::?[0-5]\d)?))?)?",
    re.ASCII | re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d{2,4}\b")


class DateError(BotError):
    """Its message starts with the name of the option or the field, which takes no capital."""

    @property
    def sentence(self) -> str:
        return f"{self}."


def start(text: str, name: str) -> datetime:
    """The first moment of what was typed. `name` is what an error calls it, such as `--since`."""
    return _read(text, name)[0]


def end(text: str, name: str) -> datetime:
    """The last moment of what was typed: for a date, 23:59:59.999999."""
    return _read(text, name)[1]


def span(
    since: str | None, until: str | None, names: tuple[str, str] = ("--since", "--until")
) -> tuple[datetime | None, datetime | None]:
    """The first and the last moment. An end that is None stays open."""
    first = None if since is None else start(since, names[0])
    last = None if until is None else end(until, names[1])
    if first and last and last < first:
        raise DateError(f"{names[1]} {show(until)} is before {names[0]} {show(since)}")
    return first, last


def in_utc(moment: datetime) -> str:
    """As a message says it. It can be typed back in."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def is_date(text: str) -> bool:
    """Whether it was meant as one, even if `start` refuses it. Eight digits may be a commit."""
    return bool(re.match(r"\s*\d+[-/.]\d+[-/.]\d+|\s*\d{8}T", text))


def _read(text: str, name: str) -> tuple[datetime, datetime]:
    text = " ".join(text.split())
    if not (typed := _TYPED.fullmatch(text)):
        fault = "is ambiguous" if _YEAR_LAST.match(text) else "is not a date"
        raise DateError(f"{name} {show(text)} {fault}. {_FORM}")
    day = "-".join(part.zfill(2) for part in re.split(r"[-/.]", typed["date"]))
    time = re.sub(r"^\d:", r"0\g<0>", typed["time"] or "00:00")
    try:
        first = datetime.fromisoformat(f"{day}T{time}{typed['offset'] or 'Z'}").astimezone(UTC)
    except (ValueError, OverflowError):
        raise DateError(f"{name} {show(text)} is not on the calendar. {_FORM}") from None
    last = first if typed["fraction"] else first.replace(microsecond=999_999)
    return first, last if typed["time"] else last.replace(hour=23, minute=59, second=59)
