"""The ledger as people search and read it: each event with its details and its links.

Words are matched here and not in SQL. SQLite folds the case of ASCII alone and PostgreSQL by its
locale, and neither knows the details.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.store import accounts, current, ledger
from bot.store.ledger import Event, StoredEvent
from bot.store.ledger_details import details
from bot.store.ledger_links import PolicyPulls, PullUrl, links, policy_pulls
from bot.store.words import AROUND, folded, typed_words
from policy_schema.model.layout import ACCOUNT_PREFIX

COLUMNS = "id", "at", "kind", "agent", "actor", "text", "details", "links", "data"

Shown = dict[str, Any]
Detailed = Sequence[tuple[StoredEvent, str]]


@dataclass(frozen=True)
class EventFilter:
    text: str | None = None
    agent: str | None = None
    kind: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    before: int | None = None
    after: int | None = None
    # The agents that the reader may see. None is all of them.
    sees: Collection[str] | None = None


def page(
    session: Session, wanted: EventFilter, limit: int, pull_url: PullUrl
) -> tuple[list[Shown], bool]:
    """The latest, or with `after` the next ones, oldest first; and whether there are more."""
    backwards = wanted.after is None
    matches = _matching(session, wanted, newest_first=backwards, size=limit + 1)
    found = list(islice(chain.from_iterable(matches), limit + 1))
    events = list(_shown(session, found[:limit], policy_pulls(session, pull_url)))
    return events[::-1] if backwards else events, len(found) > limit


def latest(session: Session, wanted: EventFilter, limit: int) -> tuple[EventFilter, bool]:
    """The filter narrowed to its latest events, none of which is kept, and whether it lost any."""
    matches = _matching(session, wanted, newest_first=True)
    ids = (event.id for event, _ in chain.from_iterable(matches))
    oldest = newest = next(ids, 0)
    for each in islice(ids, limit - 1):
        oldest = each
    return replace(wanted, after=oldest - 1, before=newest + 1), next(ids, None) is not None


def every(session: Session, wanted: EventFilter, pull_url: PullUrl) -> Iterator[Shown]:
    """Oldest first, with few of them in memory at a time."""
    pulls = policy_pulls(session, pull_url)
    for found in _matching(session, wanted):
        yield from _shown(session, found, pulls)


def cells(event: Shown) -> dict[str, object]:
    """As a row of a CSV file."""
    urls = " ".join(link["url"] for link in event["links"])
    flat = event | {"links": urls, "data": json.dumps(event["data"], ensure_ascii=False)}
    return {name: flat[name] for name in COLUMNS}


def _shown(session: Session, found: Detailed, pulls: PolicyPulls) -> Iterator[Shown]:
    linked = links(session, [event for event, _ in found], pulls)
    for (event, more), its in zip(found, linked, strict=True):
        yield ledger.as_json(event) | {"details": more, "links": [link._asdict() for link in its]}


def _matching(session: Session, wanted: EventFilter, **order: Any) -> Iterator[Detailed]:
    typed = typed_words(wanted.text or "")
    names = _names(session) if typed or wanted.agent else set()
    words = [_pattern(word, _agents_called(word, names, wanted.sees)) for word in typed]
    for batch in ledger.batches(
        session,
        among=_among(session, wanted, names),
        kind=folded(wanted.kind or "").strip(" .*"),
        since=wanted.since,
        until=wanted.until,
        before=wanted.before,
        after=wanted.after,
        **order,
    ):
        detailed = zip(batch, details(session, batch, wanted.sees), strict=True)
        yield [(event, more) for event, more in detailed if not words or _holds(event, more, words)]


def _pattern(word: str, slugs: Collection[str]) -> re.Pattern[str]:
    """The word anywhere, or one of these slugs by itself."""
    whole = (rf"(?<![\w-]){re.escape(slug)}(?![\w-])" for slug in slugs)
    return re.compile("|".join((re.escape(word), *whole)))


def _holds(event: StoredEvent, more: str, words: Sequence[re.Pattern[str]]) -> bool:
    text = folded(f"{event.text} {more} {event.kind} {event.actor} {event.agent or ''}")
    return all(word.search(text) for word in words)


def _among(
    session: Session, wanted: EventFilter, names: set[tuple[str, str]]
) -> Collection[str] | None:
    if not wanted.agent:
        return wanted.sees
    name = folded(wanted.agent).strip().strip(AROUND)
    # A slug comes first, where it is also the name of another agent's account.
    visible = wanted.sees is None or name in wanted.sees
    if visible and session.scalar(select(Event.id).filter_by(agent=name).limit(1)):
        return [name]
    return _agents_called(name, names, wanted.sees)


def _agents_called(
    name: str, names: set[tuple[str, str]], sees: Collection[str] | None
) -> set[str]:
    agents = {agent for called, agent in names if called == name}
    if name.startswith(ACCOUNT_PREFIX):
        agents.add(name.removeprefix(ACCOUNT_PREFIX))
    return agents if sees is None else agents.intersection(sees)


def _names(session: Session) -> set[tuple[str, str]]:
    """Each account that is or was an agent's, and the name in its file, with that agent."""
    names = {(record.login, record.agent) for record in accounts.every(session)}
    bound = select(Event.text, Event.agent).filter_by(kind="account.bound")
    names |= {(text.partition(" ")[0], agent) for text, agent in session.execute(bound) if agent}
    with suppress(current.NotTrustedError):
        policy = current.load(session).policy
        names |= {(login, agent) for agent, login in policy.office.adopt.items()}
        named = {(folded(personnel.name), slug) for slug, personnel in policy.agents.items()}
        names |= {(name, slug) for name, slug in named if name not in policy.agents}
    return {(folded(name), agent) for name, agent in names}
