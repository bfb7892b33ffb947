"""The pull requests and issues that events name. Only their data counts, never their text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from bot.store import reviews
from bot.store.ledger import Event, StoredEvent
from bot.store.ledger_details import OF_A_STEP
from bot.store.steps import Step

# How the text of a `trust.bound` starts if it is about the policy repo.
POLICY_IS_ON = "the policy is on"

# The address of the policy repo's pull request with this number.
PullUrl = Callable[[int], str]


class EventLink(NamedTuple):
    # As the event's text has it: "#12", or "billing#3".
    text: str
    url: str


@dataclass(frozen=True)
class PolicyPulls:
    url: PullUrl
    # Before this event, numbers were those of another policy repo.
    since: int


def policy_pulls(session: Session, usual: PullUrl) -> PolicyPulls:
    since = _renumbered_at(session)
    return PolicyPulls(_as_the_forge_names_them(session, since) or usual, since)


def links(
    session: Session, events: Sequence[StoredEvent], pulls: PolicyPulls
) -> list[list[EventLink]]:
    """For each event. A number that has since come to mean another pull request gets none."""
    commits = {event.data.get("commit") for event in events if event.kind in OF_A_STEP}
    query = select(Step.commit, Step.pull).where(Step.commit.in_(commits))
    steps = session.execute(query).all() if commits else []
    merges, judged = {(commit, pull) for commit, pull in steps}, {commit for commit, _ in steps}

    def of(event: StoredEvent) -> Iterator[EventLink]:
        kind, data = event.kind, event.data
        if kind.startswith(("pull.", "issue.")):
            # The office ends these texts with the repo and the number.
            if data.get("url", "").startswith(("https://", "http://")):
                yield EventLink(event.text.rpartition(" ")[2], data["url"])
        elif event.id < pulls.since:
            return
        elif kind in OF_A_STEP:
            commit, pull = data.get("commit"), data.get("pull")
            if pull and ((commit, pull) in merges or commit not in judged):
                yield EventLink(f"#{pull}", pulls.url(pull))
            if (since := data.get("waited_since", "")).startswith("#"):
                yield EventLink(since, pulls.url(int(since[1:])))
        elif kind.startswith(("proposal.", "review.")) and (pull := data.get("pull")):
            yield EventLink(f"#{pull}", pulls.url(pull))

    return [list(of(event)) for event in events]


def _as_the_forge_names_them(session: Session, after: int) -> PullUrl | None:
    """The bot may reach the forge at an address that no browser does."""
    posted = select(Event.data).where(Event.kind == reviews.POSTED, Event.id > after)
    latest = session.scalar(posted.order_by(Event.id.desc()).limit(1)) or {}
    folder = latest.get("url", "").rpartition("/")[0]
    return (lambda number: f"{folder}/{number}") if folder else None


def _renumbered_at(session: Session) -> int:
    """The event at which another repo last became the policy repo.

    A new default branch is bound in the same words, but the merges before it keep their numbers.
    """
    bound = select(func.max(Event.id)).filter_by(kind="trust.bound")
    bound = bound.where(Event.text.startswith(POLICY_IS_ON))
    first = session.scalar(select(Step.at).where(Step.pull > 0).order_by(Step.pull).limit(1))
    return session.scalar(bound.where(Event.at < first) if first else bound) or 0
