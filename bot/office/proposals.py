"""Opens or updates an agent's proposal. Agents have no access to the policy repo themselves."""

import secrets
from contextlib import suppress

from bot.context import Bot
from bot.errors import BotError
from bot.forge.values import PROPOSALS, Pull
from bot.office.drafts import CheckedFile, as_text
from bot.office.operation import Call, Result, conflict
from bot.office.remarks import changes_requested, comments
from bot.office.withdrawal import open_proposals, reopened
from bot.reviewing import review_pulls
from bot.store import ledger, proposals, reviews
from policy_schema.model.layout import personnel_path
from policy_schema.model.problems import listing

MOST_OPEN = 5


def submit(call: Call, draft: CheckedFile, title: str, reason: str, *, dry_run: bool) -> Result:
    """`call.in_force` is up to date with main."""
    bot, in_force, proposer = call.bot, call.in_force, call.caller.name
    agent, data, path = draft.agent, draft.data, personnel_path(draft.agent)
    result = {"agent": agent, "valid": True, **draft.effect}
    if dry_run:
        return {**result, "dry_run": True, "file": as_text(data)}
    with bot.store.lock("propose"):
        mine = open_proposals(bot, proposer)
        pull = mine.get(agent)
        if pull is None and len(mine) >= MOST_OPEN:
            raise conflict(
                f"You have {MOST_OPEN} proposals open, for {listing(sorted(mine))}. "
                "Withdraw one with hr_propose_change and `withdraw`, or wait for a human."
            )
        pull = pull or reopened(call, agent)
        asked = changes_requested(bot, in_force.office, pull.number) if pull else []
        branch = (
            pull.head_branch if pull else f"{PROPOSALS}{proposer}/{agent}-{secrets.token_hex(4)}"
        )
        with bot.store.begin() as session:
            proposals.save(session, branch, proposer, agent, reason)
        push_proposal(bot, branch, pull, in_force.commit, path, data, title)
        # The reason is the agent's text, so it goes only into the review, which keeps it text.
        body = f"Proposed by the agent `{proposer}`. The review below gives its reason."
        opened = pull or bot.forge.open_pull(
            bot.settings.repo, branch, in_force.policy_repo.branch, title, body
        )
        with bot.store.begin() as session:
            proposals.set_number(session, branch, opened.number)
            kind, text = (
                "proposal.updated" if pull else "proposal.opened",
                f"#{opened.number} {title}: {reason}",
            )
            ledger.record(
                session, kind, text, agent=agent, actor=proposer, pull=opened.number, url=opened.url
            )
    with suppress(BotError):  # The server's own review follows in any case.
        review_pulls(bot, [opened.number])
    (verdict,) = verdicts(bot, proposer, opened.number)
    more = {"url": opened.url, "updated": pull is not None, "changes_requested": asked}
    return {**result, **verdict, **more}


def push_proposal(
    bot: Bot, branch: str, pull: Pull | None, main: str, path: str, data: bytes, title: str
) -> bool:
    """False if the branch says that already. A push would void the reviews given."""
    if pull:
        if not bot.mirror.fetch_commit(pull.head, pull.number):
            raise BotError(f"pull request {pull.number} cannot be read just now. Try again")
        found = bot.mirror.file(pull.head, path)
        if found and found[1] == data and bot.mirror.contains(pull.head, main):
            return False
    bot.mirror.push_file(branch, main, pull.head if pull else None, path, data, title)
    return True


def verdicts(bot: Bot, proposer: str, number: int | None = None) -> list[Result]:
    """The proposer's latest proposals, and what became of each."""
    with bot.store.begin() as session:
        rows = proposals.latest(session, proposer, 20, number)
        awaited = {
            reviewed.number: reviews.last_posted(session, reviewed.number).get("awaited", [])
            for _, reviewed, step in rows
            if reviewed and reviewed.open and not step
        }
    return [
        {
            "number": proposal.number,
            "agent": proposal.agent,
            "state": "merged" if step else "closed" if reviewed and not reviewed.open else "open",
            "review": reviewed.state if reviewed else None,
            "verdict": reviewed.headline if reviewed else "Not reviewed yet.",
            # Only the review says why a proposal that was valid no longer is.
            "details": reviewed.body[:4000] if reviewed and reviewed.state == "failure" else None,
            "awaited": awaited.get(proposal.number or 0, []),
            "in_force": bool(step and not step.unapproved),
        }
        for proposal, reviewed, step in rows
    ]


def with_objections(call: Call, agent: str | None = None) -> list[Result]:
    """The caller's `verdicts`, or those about `agent`, with the requests for changes that stand."""
    bot, office = call.bot, call.in_force.office
    found = [each for each in verdicts(bot, call.caller.name) if agent in (None, each["agent"])]
    for each in found:
        is_open, number = each["state"] == "open", each["number"]
        each["changes_requested"] = changes_requested(bot, office, number) if is_open else []
    return found


def with_comments(call: Call, agent: str | None) -> list[Result]:
    """Each open one has its comments, and with `agent` the latest, whatever became of it."""
    found = with_objections(call, agent)
    for each in found:
        if each["state"] == "open" or (agent and each is found[0]):
            each |= comments(call.bot, call.in_force.office, each["number"])
    return found
