"""Completes a verdict from the forge, and keeps its comment and status as they should be."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from bot.context import Bot
from bot.forge.patience import without_waiting
from bot.forge.values import STATUS, Comment, Pull, Status
from bot.parallel import in_background
from bot.review import approvals, comment
from bot.review.examine import with_approvals
from bot.review.fitting import fit_comment
from bot.review.owners import with_absent
from bot.review.preview import preview
from bot.review.verdict import Verdict
from bot.store import ledger, reviews
from bot.store.current import InForce

log = structlog.get_logger()


def post(bot: Bot, in_force: InForce, pull: Pull, examined: Verdict) -> Verdict:
    """The caller holds the review lock."""
    forge, repo = bot.forge, bot.settings.repo
    statuses = in_background(partial(forge.statuses, repo, pull.head))
    comments = in_background(partial(forge.comments, repo, pull.number))
    verdict = examined
    if verdict.valid and verdict.assessment:
        given = in_background(partial(forge.reviews, repo, pull.number))
        verdict = replace(verdict, preview=preview(bot, in_force, verdict.assessment.target))
    posted = [status for status in statuses() if status.context == STATUS]
    own = approvals.own_statuses(posted, forge.me.id, pull.number)
    if verdict.valid:
        verdict = with_approvals(bot, verdict, pull, own, given())
        verdict = replace(verdict, approvals=with_absent(bot, verdict.approvals))
    headline = comment.headline(verdict)
    description = approvals.stamped(headline, pull.number, verdict.digest, forge.status_limit)
    changed = not own or (own[-1].state, own[-1].description) != (verdict.state, description)
    outdated = verdict.approvals.outdated or any(
        each.reviews.outdated for each in verdict.approvals.owners
    )
    if outdated and not (own and approvals.digest_in(own[-1]) in verdict.digests):
        # The forge's clock counts whole seconds. In the same one, those reviews would pass for
        # reviews of the effect that is about to be shown.
        time.sleep(1)
    facts = {"head": pull.head, "title": pull.title, "state": verdict.state, "headline": headline}
    facts["proposer"], body = verdict.proposer.name, comment.render(verdict)
    with bot.store.begin() as session:
        reviews.save(session, pull.number, open=True, draft=pull.draft, body=body, **facts)
        event = _event(pull, verdict)
        # An event of the first release holds fewer facts, which is no news.
        if changed or event | reviews.last_posted(session, pull.number) != event:
            text = f"#{pull.number} at {pull.head[:7]}: {headline}"
            ledger.record(session, reviews.POSTED, text, **event)
    # The comment goes first: a status must never vouch for an effect that is not on show.
    comment_id = sync_comment(bot, pull.number, comments())
    if changed or not _may_stand(bot, posted[-1]):
        assert comment_id is not None
        url = forge.comment_url(pull, comment_id)
        forge.post_status(repo, pull.head, STATUS, verdict.state, description, url)
        log.info("reviewed", pull=pull.number, head=pull.head[:7], state=verdict.state)
    return verdict


def _event(pull: Pull, verdict: Verdict) -> dict[str, Any]:
    return {
        "pull": pull.number,
        "state": verdict.state,
        "url": pull.url,
        "draft": pull.draft,
        "digest": verdict.digest,
        "risk": verdict.assessment.effect.risk if verdict.valid and verdict.assessment else None,
        "proposer": verdict.proposer.name,
        "by_agent": verdict.proposer.is_agent,
        "awaited": list(verdict.awaited),
    }


def _may_stand(bot: Bot, latest: Status) -> bool:
    """Whether the bot set this status for a pull request that is still open.

    Two pull requests with one head share its status, and would overwrite each other without end.
    """
    number = approvals.number_in(latest)
    if latest.creator != bot.forge.me.id or number is None:
        return False
    with bot.store.begin() as session:
        row = reviews.get(session, number)
    return bool(row and row.open)


def _where_whole(bot: Bot, number: int) -> str:
    if desk := bot.settings.desk_url or bot.settings.url:
        return f"[Read the whole review on the desk]({desk}/reviews/{number})."
    return f"`policybot show-review {number}` prints the whole review."


def sync_comment(bot: Bot, number: int, seen: Sequence[Comment] | None = None) -> int | None:
    """Make the one comment say what is stored for it, and return its id.

    `seen` are the comments as a review has just read them. Only a receipt can have come since.
    """
    forge, repo = bot.forge, bot.settings.repo
    with bot.store.lock("comment"), without_waiting():
        with bot.store.begin() as session:
            row = reviews.get(session, number)
        if row is None or not (row.body or row.receipt):
            return None
        body = fit_comment(row.body, row.receipt, forge.comment_limit, _where_whole(bot, number))
        # By id as well, since a writer can edit the marker out.
        mine = [
            found
            for found in (forge.comments(repo, number) if seen is None or row.receipt else seen)
            if found.author == forge.me.id
            and (found.id == row.comment_id or comment.MARKER in found.body)
        ]
        if not mine:
            mine = [forge.post_comment(repo, number, body)]
        elif mine[0].body != body:
            forge.edit_comment(repo, mine[0].id, body)
        if mine[0].id != row.comment_id:
            with bot.store.begin() as session:
                reviews.save(session, number, comment_id=mine[0].id)
        return mine[0].id
