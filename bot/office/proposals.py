"""Opens or updates an agent's proposal. Agents have no access to the policy repo themselves."""

import secrets
from contextlib import suppress

from bot.clock import stamp
from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.values import PROPOSALS, Pull
from bot.office.operation import Call, Result, conflict, invalid
from bot.review import approvals, comment
from bot.review.main import main_reading
from bot.review.people import by_approvers
from bot.reviewing import review_pulls
from bot.store import ledger, proposals
from policy_schema import Office
from policy_schema.diff.effect import assess
from policy_schema.model.layout import personnel_path
from policy_schema.model.problems import Problem, listing

MOST_OPEN = 5


def open_proposals(bot: Bot, proposer: str) -> dict[str, Pull]:
    """By the agent that each is about."""
    with bot.store.begin() as session:
        mine = {p.branch: p.agent for p in proposals.unmerged(session, proposer)}
    pulls = bot.forge.open_pulls(bot.settings.repo) if mine else []
    return {
        mine[p.head_branch]: p
        for p in pulls
        if p.head_branch in mine and p.author.id == bot.forge.me.id
    }


def submit(
    call: Call, agent: str, data: bytes, title: str, reason: str, *, dry_run: bool
) -> Result:
    """`call.in_force` is up to date with main."""
    bot, in_force, proposer, path = call.bot, call.in_force, call.caller.name, personnel_path(agent)
    merged = bot.mirror.read_with(in_force.commit, {path: data}, in_force.office)
    assessment = assess(
        in_force.policy, main_reading(bot, in_force), merged, proposer, windows=in_force.windows
    )
    if blocking := assessment.blocking:
        text = " ".join(_in_words(problem, path) for problem in blocking[:10])
        raise invalid(
            f"Nothing was opened. {text}", problems=[vars(problem) for problem in blocking]
        )
    result = {
        "agent": agent,
        "valid": True,
        **comment.as_json(assessment.own, assessment.other_problems),
    }
    if dry_run:
        return {**result, "dry_run": True, "file": as_text(data)}
    with bot.store.lock("propose"):
        mine = open_proposals(bot, proposer)
        pull = mine.get(agent)
        if pull is None and len(mine) >= MOST_OPEN:
            raise conflict(
                f"You have {MOST_OPEN} proposals open, for {listing(sorted(mine))}. "
                "Wait for a human to merge or close one."
            )
        asked = changes_requested(bot, in_force.office, pull.number) if pull else []
        branch = (
            pull.head_branch if pull else f"{PROPOSALS}{proposer}/{agent}-{secrets.token_hex(4)}"
        )
        with bot.store.begin() as session:
            proposals.save(session, branch, proposer, agent, reason)
        if pull and not bot.mirror.fetch_commit(pull.head, pull.number):
            raise conflict(f"Pull request {pull.number} cannot be read just now. Try again.")
        # A push voids the reviews given, so a call that is only repeated makes none.
        if not (pull and _holds(bot, pull.head, in_force.commit, path, data)):
            bot.mirror.push_file(
                branch, in_force.commit, pull.head if pull else None, path, data, title
            )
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
            ledger.record(session, kind, text, agent=agent, actor=proposer, pull=opened.number)
    with suppress(BotError):  # The server's own review follows in any case.
        review_pulls(bot, [opened.number])
    (verdict,) = verdicts(bot, proposer, opened.number)
    more = {"url": opened.url, "updated": pull is not None, "changes_requested": asked}
    return {**result, **verdict, **more}


def _in_words(problem: Problem, path: str) -> str:
    where = "" if problem.file == path else f"In {problem.file}, which must be mended first: "
    return f"{where}{problem.message} Fix: {problem.fix}"


def _holds(bot: Bot, head: str, main: str, path: str, data: bytes) -> bool:
    found = bot.mirror.file(head, path)
    return found is not None and found[1] == data and bot.mirror.contains(head, main)


def verdicts(bot: Bot, proposer: str, number: int | None = None) -> list[Result]:
    """The proposer's latest proposals, and what became of each."""
    with bot.store.begin() as session:
        rows = proposals.latest(session, proposer, 20, number)
    return [
        {
            "number": proposal.number,
            "agent": proposal.agent,
            "state": "merged" if step else "closed" if reviewed and not reviewed.open else "open",
            "review": reviewed.state if reviewed else None,
            "verdict": reviewed.headline if reviewed else "Not reviewed yet.",
            # Only the review says why a proposal that was valid no longer is.
            "details": reviewed.body[:4000] if reviewed and reviewed.state == "failure" else None,
            "in_force": bool(step and not step.unapproved),
        }
        for proposal, reviewed, step in rows
    ]


def with_objections(call: Call) -> list[Result]:
    """The caller's `verdicts`, each open one with the changes that approvers ask for."""
    bot, office = call.bot, call.in_force.office
    found = verdicts(bot, call.caller.name)
    for each in found:
        is_open = each["state"] == "open"
        each["changes_requested"] = (
            changes_requested(bot, office, each["number"]) if is_open else []
        )
    return found


def changes_requested(bot: Bot, office: Office, number: int) -> list[Result]:
    """Read afresh, in the reviewers' own words: the proposer cannot see the pull request."""
    try:
        return [
            {
                "by": login,
                "at": stamp(review.at),
                **bot.forge.review_words(bot.settings.repo, number, review.id),
            }
            for login, review in approvals.objections(
                by_approvers(bot, office, bot.forge.reviews(bot.settings.repo, number))
            ).items()
        ]
    except ForgeError as error:
        if error.status == 404:  # The pull request was deleted.
            return []
        raise


def as_text(data: bytes) -> str:
    utf16 = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    return data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
