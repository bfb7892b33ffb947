"""What the latest passes saw agents to have on the forge, for the desk to show.

A sweep leaves only what it saw, and dates all of it with one row, so it writes only what changed.
A smaller pass dates each row that it read.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select, tuple_, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.forge.readings import AccountReading, ForgeReading, RepoReading, TeamReading
from bot.store.columns import Table

# A kind, a name and, for a grant, the repo.
Key = tuple[str, str, str]
_SWEEP: Key = "sweep", "", ""
# Named in a query, they let it use the primary key.
_KINDS = "account", "team", "repo", "grant"
# Beyond this many names it is cheaper to read every row than to list them in a query.
_MANY = 500


class ReadingRow(Table):
    __tablename__ = "readings"
    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    repo: Mapped[str] = mapped_column(primary_key=True)
    facts: Mapped[dict[str, Any]]
    at: Mapped[datetime]
    chore: Mapped[int]


class Checked(NamedTuple):
    at: datetime
    # The id of the latest chore at that time. What a later one changes was not seen.
    chore: int


@dataclass
class KeptReading(ForgeReading):
    swept: Checked | None = None
    # That sweep could not read everything.
    has_gaps: bool = False
    # By agent, and by (login, repo).
    checked: dict[str | tuple[str, str], Checked] = field(default_factory=dict)


_COLUMNS = ReadingRow.kind, ReadingRow.name, ReadingRow.repo, ReadingRow.facts


def load(session: Session) -> KeptReading:
    kept = KeptReading()
    rows = session.execute(select(*_COLUMNS, ReadingRow.at, ReadingRow.chore))
    for kind, name, repo, facts, at, chore in rows:
        if kind == "account":
            kept.accounts[name], kept.checked[name] = AccountReading(**facts), Checked(at, chore)
        elif kind == "grant":
            kept.grants[name, repo], kept.checked[name, repo] = facts["level"], Checked(at, chore)
        elif kind == "repo":
            kept.repos[name] = RepoReading(**facts)
        elif kind == "team":
            kept.teams[name] = TeamReading(**facts)
        else:
            kept.swept, kept.has_gaps = Checked(at, chore), facts.get("has_gaps", False)
    if swept := kept.swept:
        kept.checked = {key: max(checked, swept) for key, checked in kept.checked.items()}
    return kept


def keep_sweep(
    session: Session, reading: ForgeReading, checked: Checked, *, has_gaps: bool = False
) -> None:
    old = _stored(session)
    new = {key: facts for key, facts in _rows(reading).items() if facts != {"level": "none"}}
    changed = {key: facts for key, facts in new.items() if old.get(key) != facts}
    _write(session, old, changed | {_SWEEP: {"has_gaps": has_gaps}}, checked)
    _remove(session, old.keys() - new.keys() - {_SWEEP})


def keep_part(session: Session, reading: ForgeReading, checked: Checked) -> None:
    """What a sweep knew beyond this part still holds, as long as it is the same account."""
    new = _rows(reading)
    old = _stored(session, {name for _, name, _ in new})
    for key, facts in new.items():
        kind, before = key[0], old.get(key)
        if kind == "account" and facts["complete"]:
            # It is new. An earlier account of that name took its grants with it.
            _remove(session, {k for k in old if k[:2] == ("grant", facts["login"])} - new.keys())
        elif kind == "account" and before and before["login"] == facts["login"]:
            facts["complete"] = before["complete"]
        elif kind == "repo" and before and before["called"] == facts["called"]:
            facts["complete"] |= before["complete"]
            facts["teams"] = before["teams"] if facts["teams"] is None else facts["teams"]
    _write(session, old, new, checked)


def _rows(reading: ForgeReading) -> dict[Key, dict[str, Any]]:
    named: dict[str, Mapping[str, object]] = {
        "account": reading.accounts,
        "team": reading.teams,
        "repo": reading.repos,
    }
    rows = {("grant", *pair): {"level": level} for pair, level in reading.grants.items()}
    for kind, things in named.items():
        rows |= {(kind, name, ""): dict(vars(thing)) for name, thing in things.items()}
    return rows


def _stored(session: Session, names: set[str] | None = None) -> dict[Key, dict[str, Any]]:
    query = select(*_COLUMNS)
    if names is not None and len(names) < _MANY:
        query = query.where(ReadingRow.kind.in_(_KINDS), ReadingRow.name.in_(names))
    return {(kind, name, repo): facts for kind, name, repo, facts in session.execute(query)}


def _write(
    session: Session,
    old: dict[Key, dict[str, Any]],
    new: dict[Key, dict[str, Any]],
    checked: Checked,
) -> None:
    for statement, keys in ((insert, new.keys() - old.keys()), (update, new.keys() & old.keys())):
        rows = [
            {"kind": k[0], "name": k[1], "repo": k[2], "facts": new[k], **checked._asdict()}
            for k in keys
        ]
        if rows:
            session.execute(statement(ReadingRow), rows)


def _remove(session: Session, keys: set[Key]) -> None:
    # A suspension waits for this transaction, and a sweep that failed may drop every grant.
    key = tuple_(ReadingRow.kind, ReadingRow.name, ReadingRow.repo)
    gone = sorted(keys)
    for start in range(0, len(gone), _MANY):
        session.execute(delete(ReadingRow).where(key.in_(gone[start : start + _MANY])))
