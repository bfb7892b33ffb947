"""Writes one set of evidence, all of it from one snapshot of the database."""

from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import jinja2

from bot.clock import now, stamp
from bot.context import Bot
from bot.dates import in_utc
from bot.errors import BotError
from bot.evidence import rows, sheets
from bot.evidence.folder import filling
from bot.evidence.sheets import WrittenSheet
from bot.resources import TEMPLATES
from bot.store import ledger, ledger_search, past, steps, uses
from bot.trust import timeline
from policy_schema.model.durations import in_words
from policy_schema.model.problems import printable

PAGE = "index.html"


@dataclass(frozen=True)
class Evidence:
    # The part of the span that the record covers.
    start: datetime
    end: datetime
    sheets: dict[str, WrittenSheet]
    # Where that is less than was asked for.
    notices: list[str]


def write(bot: Bot, first: datetime, last: datetime, out: Path, by: str, *, bom: bool) -> Evidence:
    with bot.store.snapshot() as session:
        begins, made = timeline.begins(session), now()
        if first > made:
            raise BotError(f"--from is in the future: it is now {in_utc(made)}")
        start, end = max(first, begins), min(last, made)
        if (step := past.step_at(session, end)) is None:
            raise BotError(
                f"--to is before the record, which begins at {in_utc(begins)}; nothing is known "
                "of that time"
            )
        notices = []
        if first < begins:
            notices.append(f"The record begins at {in_utc(begins)}. Nothing earlier is known.")
        if last > made:
            notices.append(f"The span is not over. This covers it until {in_utc(made)}.")
        events = ledger_search.EventFilter(since=first, until=end)
        sources = {
            sheets.POWERS: rows.powers(session, start, end),
            sheets.APPROVALS: rows.approvals(session, start, end),
            sheets.UNAPPROVED: rows.unapproved(session, start, end),
            sheets.REQUESTS: rows.requests(session, start, end),
            sheets.SUSPENSIONS: rows.suspensions(session, start, end),
            sheets.USES: rows.used(session, start, end),
            sheets.RUNS: rows.runs(session, start, end),
            sheets.LEDGER: map(
                ledger_search.cells, ledger_search.every(session, events, bot.pull_url)
            ),
        }
        with filling(out) as folder:
            written = {s.name: sheets.write(folder, s, sources[s], bom=bom) for s in sources}
            evidence = Evidence(start, end, written, notices)
            page = _template().render(
                vars(evidence),
                first=first,
                last=last,
                made=made,
                by=by,
                version=version("policybot"),
                database="SQLite" if bot.store.file else "PostgreSQL",
                last_event=ledger.last_id(session),
                office=steps.policy_after(step).office,
                commit=step.commit,
                begins=begins,
                watched_since=uses.watched_since(session),
            )
            (folder / PAGE).write_text(page, encoding="utf-8")
    return evidence


def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / "evidence"),
        autoescape=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        # A line break or a mark that turns the writing around must not rearrange a row.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {"time": _time, "duration": lambda hours: in_words(float(hours))}
    return templates.get_template(PAGE)


def _time(moment: datetime | str) -> str:
    text = moment if isinstance(moment, str) else stamp(moment) or ""
    return text[:19].replace("T", " ")
