"""What is known of an event beyond its text, in words.

It is worked out as the event is read, from its data and the rows that those name. So an event of
an earlier release says as much as a new one, although the ledger is never rewritten.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.clock import stamp
from bot.store.artifacts import Artifact
from bot.store.ledger import BOT, Event, StoredEvent
from bot.store.requests import ApprovalRequest
from bot.store.tokens import Token
from policy_schema.model.durations import in_words

# The kinds that a step of main records.
OF_A_STEP = frozenset(
    {"policy.approved", "policy.unapproved", "power.granted", "power.revoked", "office.changed"}
)
_OF_A_REQUEST = "approval.", "capability.window."
# Facts that need only a few words before them.
_LABELS = {
    "account.bound": {"user_id": "forge id"},
    "approval.requested": {"deciders": "to be decided by"},
    "issue.updated": {"added": "added", "removed": "removed"},
    "mail.replied": {"thread": "thread"},
    "mail.sent": {"thread": "thread"},
    "pull.opened": {"head": "from the branch", "account": "as"},
    "pull.reviewed": {"comments": "comments on lines:"},
    "pull.updated": {"changed": "changed"},
    "review.posted": {"proposer": "proposed by", "awaited": "waits for"},
    "run.denied": {"capability": "needs"},
    "token.created": {"capabilities": "can"},
}

R = TypeVar("R", ApprovalRequest, Token, Artifact)


def details(
    session: Session, events: Sequence[StoredEvent], sees: Collection[str] | None
) -> list[str]:
    """One for each event, which is empty if its text says it all."""
    requests = _rows(session, ApprovalRequest, events, "request", _OF_A_REQUEST)
    tokens = _rows(session, Token, events, "token", ("token.created",))
    artifacts = _rows(session, Artifact, events, "artifact", ("artifact.",))
    hidden = set() if sees is None else _proposing_agents(session, events) - set(sees)

    def phrases(event: StoredEvent) -> Iterator[str]:
        kind, data, agent = event.kind, event.data, event.agent
        if agent and agent not in event.text:
            yield f"about {agent}"
        if kind in OF_A_STEP:
            yield from _of_step(event, hidden)
        elif request := requests.get(event.id):
            yield from _of_request(kind, request)
        elif kind == "git.pushed":
            yield from map(_of_ref, data.get("refs", ()))
        elif artifact := artifacts.get(event.id):
            yield f"title: {artifact.title}"
        for key, label in _LABELS.get(kind, {}).items():
            if value := data.get(key):
                yield f"{label} {', '.join(value) if isinstance(value, list) else value}"
        if token := tokens.get(event.id):
            yield f"until {stamp(token.expires_at)}" if token.expires_at else "does not expire"
            yield token.note and f"note: {token.note}"
        elif kind == "pull.reviewed" and data.get("commit"):
            yield f"at {data['commit'][:7]}"
        elif kind == "review.posted" and data.get("draft"):
            yield "a draft"
        elif kind == "issue.updated" and data.get("confirmed") is False:
            yield "not confirmed by the forge"

    return ["; ".join(_news(event.text, phrases(event))) for event in events]


def asked_for(request: ApprovalRequest) -> str:
    """Such as "for forge.read docs for 20 minutes"."""
    if not request.hours:
        return "for an action"
    held = ", ".join(" ".join(filter(None, power)) for power in request.powers)
    return f"for {held}{' USD' * (request.kind == 'budget.override')} for {in_words(request.hours)}"


def _news(text: str, phrases: Iterator[str]) -> Iterator[str]:
    """Without what the text has already."""
    for phrase in phrases:
        said = phrase.startswith("note: ") and text.endswith(phrase.removeprefix("note"))
        if phrase and not said and phrase not in text:
            yield phrase


def _of_step(event: StoredEvent, hidden: Collection[str]) -> Iterator[str]:
    data = event.data
    if data.get("capability") not in (None, "status"):
        yield data["capability"]
    if proposer := data.get("proposer"):
        yield f"proposed by {'another agent' if proposer in hidden else proposer}"
    if reviewers := data.get("reviewers"):
        yield f"reviewed by {', '.join(reviewers)}"
    if data.get("pull") and event.actor != BOT:
        yield f"merged by {event.actor}"
    if event.kind.startswith("policy.") and data.get("pull") and data.get("commit"):
        yield f"commit {data['commit'][:7]}"


def _of_request(kind: str, request: ApprovalRequest) -> Iterator[str]:
    if kind == "capability.window.opened":
        yield f"window {request.id}"
    elif request.hours:
        yield asked_for(request)
    if kind in ("approval.approved", "approval.denied") and request.note:
        yield f"note: {request.note}"
    if kind != "approval.requested":
        # Last, so that the agent's words cannot pass for one of the other details.
        yield f"reason: {request.reason}"
    elif request.state == "cancelled":
        # Earlier releases recorded no event for that.
        yield "later cancelled"


def _of_ref(update: dict[str, str]) -> str:
    old, new = (update.get(end, "").strip("0") and update[end][:7] for end in ("old", "new"))
    branch = update.get("ref", "").removeprefix("refs/heads/")
    return f"{branch} {f'was at {old}' if old else 'is new'}{f', now at {new}' * bool(new)}"


def _rows(
    session: Session,
    table: type[R],
    events: Sequence[StoredEvent],
    key: str,
    kinds: tuple[str, ...],
) -> dict[int, R]:
    """By event, the row that its data names under `key`."""
    ids: dict[int, Any] = {e.id: e.data.get(key) for e in events if e.kind.startswith(kinds)}
    if not ids:
        return {}
    found = {r.id: r for r in session.scalars(select(table).where(table.id.in_(ids.values())))}
    return {event: found[row] for event, row in ids.items() if row in found}


def _proposing_agents(session: Session, events: Sequence[StoredEvent]) -> set[str]:
    names = {event.data.get("proposer") for event in events if event.kind in OF_A_STEP}
    return {
        name
        for name in names
        if name and session.scalar(select(Event.id).filter_by(agent=name).limit(1))
    }
