"""The pull requests that agents opened through the office, as the ledger has them.

The forge names only an account, which agents may share, and anyone with write can edit the text. A
restored forge hands numbers and ids out again, so an event counts only for a pull request with the
same repo, branch and author as well.
"""

from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.forge.values import Pull, Repo, User
from bot.store.ledger import Event

OPENED, UPDATED = "pull.opened", "pull.updated"


@dataclass
class PullRecord:
    # None if the office has only updated it.
    agent: str | None
    # Of the title and the body, as the office last wrote them.
    digests: dict[str, str]

    def is_edited(self, part: str, text: str) -> bool:
        return self.digests.get(part) not in (None, _digest(text))


def facts(repo: Repo, pull: Pull, **written: str) -> dict[str, Any]:
    """What an event needs for `records` to find it."""
    digests = {part: _digest(text) for part, text in written.items()}
    return {**_marks(repo, pull), "account": pull.author.login, "digests": digests}


def records(session: Session, repo: Repo, pulls: Collection[Pull]) -> dict[int, PullRecord]:
    """By number, for each of them."""
    marks = {pull.number: _marks(repo, pull) for pull in pulls}
    found = {number: PullRecord(None, {}) for number in marks}
    query = select(Event).where(
        Event.kind.in_([OPENED, UPDATED]), Event.data["number"].as_integer().in_(marks)
    )
    for event in session.scalars(query.order_by(Event.id)):
        number = event.data["number"]
        if marks[number].items() <= event.data.items():
            if event.kind == OPENED:
                found[number] = PullRecord(event.agent, {})
            found[number].digests |= event.data["digests"]
    return found


def accounts_used(session: Session, agent: str, head: str) -> list[User]:
    """Those as which the agent has opened one from a branch of this name."""
    query = select(Event.data).where(
        Event.agent == agent, Event.kind == OPENED, Event.data["head"].as_string() == head
    )
    found = session.scalars(query.order_by(Event.id))
    return [User(data["account_id"], data["account"]) for data in found]


def _marks(repo: Repo, pull: Pull) -> dict[str, Any]:
    return {
        "repo_id": repo.id,
        "repo_created": repo.created,
        "head": pull.head_branch,
        "account_id": pull.author.id,
        "account_created": pull.author.created,
    }


def _digest(text: str) -> str:
    # A browser changes the line ends of a text that is saved as it was.
    return sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()
