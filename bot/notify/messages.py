"""Which events people are told of, and in what words: one sentence and a link. Pure.

No free text goes in: no reason, title, target or error. Each service has its own marks for a
mention or a link, and most make a link of a bare host name, so no escaping would do for all.
"""

import re
from collections.abc import Iterable, Mapping

from bot.store.ledger import Event
from bot.store.outbox import Message

# For each kind of event, what many of them are called and the desk's page for them.
_KINDS = {
    "approval.requested": ("requests have been made that need a decision", "/"),
    "review.posted": ("pull requests have come to need a human", "/"),
    "policy.unapproved": ("unapproved changes have reached main", "/ledger?kind=policy.unapproved"),
    "revocation.failed": ("revocations have failed", "/ledger?kind=revocation.failed"),
}
KINDS = tuple(_KINDS)
_MOST_NAMED = 5


def messages(
    events: Iterable[Event], told: Mapping[str, str], desk: str
) -> tuple[list[Message], dict[str, str]]:
    """The messages for these events, and `told` brought up to date.

    `told` maps each pull request to the state that was last announced, so none is announced twice.
    """
    found, told = [], dict(told)
    for event in events:
        if event.kind == "review.posted":
            number, state = str(event.data["pull"]), event.data["state"]
            if state == "failure" or event.data.get("draft"):
                told.pop(number, None)
                continue
            if told.get(number) == state:
                continue
            told[number] = state
        found.append(Message(event.kind, _text(event, desk)))
    return found, told


def summary(kind: str, count: int, desk: str) -> str:
    what, page = _KINDS[kind]
    return f"{count} {what}. {desk}{page}"


def trial(desk: str) -> str:
    return f"This is a test from policybot doctor. {desk}/"


def _text(event: Event, desk: str) -> str:
    facts, link = event.data, desk + _KINDS[event.kind][1]
    match event.kind:
        case "approval.requested":
            needs = "needs a decision" + _awaited(facts.get("deciders", []))
            sentence = f"Request {facts['request']} from {_agent(event.agent)} {needs}"
            link += f"#request-{facts['request']}"
        case "review.posted":
            whose = f" from {_agent(facts['proposer'])}" if facts.get("by_agent") else ""
            risk = f", of {facts['risk']} risk," if facts.get("risk") in ("medium", "high") else ""
            needs = "needs a review" + _awaited(facts.get("awaited", []))
            if facts["state"] == "success":
                needs = "is ready for an approver to merge"
            sentence = f"Pull request {facts['pull']}{whose}{risk} {needs}"
            link = facts.get("url") or link
        case "policy.unapproved":
            what = f"Commit {facts['commit'][:7]}"
            if facts.get("pull"):
                what = f"Pull request {facts['pull']}"
            sentence = f"{what} reached main without approval, so it can only take powers away"
        case _:
            sentence = f"Taking access away from {_agent(event.agent)} failed, so it may still work"
    return f"{sentence}. {link}"


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*", name))


def _agent(slug: str | None) -> str:
    return f"agent {slug}" if slug and _is_plain(slug) else "an agent"


def _awaited(logins: list[str]) -> str:
    """A login with a dot would pass for a host name, and is only counted."""
    named = list(filter(_is_plain, logins))[:_MOST_NAMED]
    more = f" and {len(logins) - len(named)} more" * (len(named) < len(logins))
    return f" (ask {', '.join(named)}{more})" if named else ""
