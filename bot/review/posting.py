"""Reviews pull requests and keeps each one's comment and status as they should be."""

import time
from collections.abc import Sequence
from dataclasses import replace

import structlog
from sqlalchemy import select, update

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.gitea.remember import recall
from bot.forge.values import STATUS, Pull, Status
from bot.repo.mirror import TooLargeError
from bot.review import approvals, comment
from bot.review.examine import blank, examine
from bot.review.numbers import is_judged
from bot.review.preview import preview
from bot.review.verdict import Verdict
from bot.store import ledger
from bot.store.current import InForce
from bot.store.reviews import Reviewed
from policy_schema.model.problems import listing

log = structlog.get_logger()


def review(bot: Bot, in_force: InForce, pull: Pull) -> Verdict | None:
    if not pull.merged_at and is_judged(bot, pull):
        # Merged since it was read.
        return None
    with bot.store.begin() as session:
        known = session.get(Reviewed, pull.number)
        if not pull.open:
            session.execute(update(Reviewed).filter_by(number=pull.number).values(open=False))
    if not pull.open:
        if known:
            sync_comment(bot, pull.number)
        return None
    if pull.base != in_force.policy_repo.branch and known is None:
        return None
    posted = [s for s in bot.forge.statuses(bot.settings.repo, pull.head) if s.context == STATUS]
    own = approvals.own_statuses(posted, bot.forge.me.id, pull.number)
    verdict = _verdict(bot, in_force, pull, own)
    headline = comment.headline(verdict)
    description = approvals.stamped(headline, pull.number, verdict.digest)
    changed = not own or (own[-1].state, own[-1].description) != (verdict.state, description)
    if verdict.approvals.outdated and not (own and approvals.digest_in(own[-1]) in verdict.digests):
        # The forge's clock counts whole seconds. In the same one, those reviews would pass for
        # reviews of the effect that is about to be shown.
        time.sleep(1)
    with bot.store.begin() as session:
        facts = {
            "head": pull.head,
            "title": pull.title,
            "state": verdict.state,
            "headline": headline,
        }
        session.merge(
            Reviewed(number=pull.number, open=True, body=comment.render(verdict), **facts)
        )
        if changed:
            text = f"#{pull.number} at {pull.head[:7]}: {headline}"
            ledger.record(session, "review.posted", text, pull=pull.number, state=verdict.state)
    # The comment goes first: a status must never vouch for an effect that is not on show.
    comment_id = sync_comment(bot, pull.number)
    if changed or not _may_stand(bot, posted[-1]):
        url = f"{pull.url}#issuecomment-{comment_id}"
        bot.forge.post_status(bot.settings.repo, pull.head, STATUS, verdict.state, description, url)
        log.info("reviewed", pull=pull.number, head=pull.head[:7], state=verdict.state)
    return verdict


def _may_stand(bot: Bot, latest: Status) -> bool:
    """Two open pull requests with one head share its status, and must not take turns at it."""
    number = approvals.number_in(latest)
    if latest.creator != bot.forge.me.id or number is None:
        return False
    with bot.store.begin() as session:
        return bool(session.scalar(select(Reviewed.open).filter_by(number=number)))


def _verdict(bot: Bot, in_force: InForce, pull: Pull, statuses: Sequence[Status]) -> Verdict:
    main = in_force.policy_repo.branch
    if pull.base != main:
        return blank(
            bot,
            in_force,
            pull,
            f"Only a merge into {main} changes the policy. Retarget it to {main}.",
        )
    try:
        fetched = bot.mirror.fetch_commit(pull.head, pull.number, pull.head_repo)
    except TooLargeError as error:
        return blank(bot, in_force, pull, error.sentence)
    if not fetched:
        return blank(
            bot, in_force, pull, "Its latest commit cannot be fetched. Push to the branch again."
        )
    if not bot.mirror.has(in_force.commit):
        raise BotError(f"{main} is missing from {bot.settings.repo}")
    merge = bot.mirror.merge(in_force.commit, pull.head)
    if merge.refusal:
        return blank(
            bot, in_force, pull, f"Git cannot merge it: {merge.refusal}. Mend that and push."
        )
    if merge.tree is None:
        files = listing(merge.conflicts, most=5)
        return blank(
            bot,
            in_force,
            pull,
            f"It conflicts with {main} in {files}. Merge {main} into the branch and push.",
        )
    verdict = examine(bot, in_force, pull, merge.tree, statuses)
    if not verdict.valid or verdict.assessment is None:
        return verdict
    with bot.store.begin() as session:
        stored = recall(session)
    coming = preview(bot.forge, in_force, verdict.assessment.target, stored, bot.checked_vaults)
    return replace(verdict, preview=coming)


def sync_comment(bot: Bot, number: int) -> int | None:
    """Make the one comment say what is stored for it, and return its id."""
    forge, repo = bot.forge, bot.settings.repo
    with bot.store.lock("comment"):
        with bot.store.begin() as session:
            row = session.get_one(Reviewed, number)
        if not row.body and not row.receipt:
            return None
        body = f"{(row.body or comment.MARKER).rstrip()}\n\n{row.receipt}".strip()
        # By id as well, since a writer can edit the marker out.
        mine = [
            found
            for found in forge.comments(repo, number)
            if found.author == forge.me.id
            and (found.id == row.comment_id or comment.MARKER in found.body)
        ]
        if not mine:
            mine = [forge.post_comment(repo, number, body)]
        elif mine[0].body != body:
            forge.edit_comment(repo, mine[0].id, body)
        if mine[0].id != row.comment_id:
            with bot.store.begin() as session:
                session.merge(Reviewed(number=number, comment_id=mine[0].id))
        return mine[0].id
