"""Whether the owners of the repos on which a pull request widens have agreed to it.

An owner's review counts exactly as an approver's does, so `approvals.count` is asked about each set
of owners. The forge lets nobody review their own pull request, so an owner's authorship is consent,
but only to what that owner can be shown to have written.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from bot.context import Bot
from bot.forge.values import Pull
from bot.review import people
from bot.review.verdict import Approvals, Consent, OwnersApproval, Verdict
from policy_schema.catalog.globs import lowered, repo_in
from policy_schema.diff import Diff
from policy_schema.diff.effect import waiting
from policy_schema.diff.owners import OwnersReview, repos_through, reviews_needed


def needed(verdict: Verdict) -> tuple[OwnersReview, ...]:
    assert verdict.assessment
    return reviews_needed(verdict.in_force, verdict.assessment.effect)


def approvals_of(
    bot: Bot, verdict: Verdict, pull: Pull, count: Callable[[Sequence[str]], Approvals]
) -> Iterator[OwnersApproval]:
    """One for each set of owners that must agree. `count` tallies the reviews of some logins."""
    wrote_alone = cache(partial(bot.forge.only_author_pushed, bot.settings.repo, pull))
    unwritten = cache(partial(_unwritten, bot, verdict))
    for logins, repos in needed(verdict):
        counted = count(logins)
        author = None if verdict.proposer.is_agent else people.listed_as(bot, logins, pull.author)
        consent: Consent | None = None
        if author and not counted.given:
            if any(review.people == logins for review in unwritten()):
                consent = "not to main's part"
            else:
                consent = "given" if wrote_alone() else "not sole author"
        yield OwnersApproval(repos, counted, author, consent)


def with_absent(bot: Bot, approvals: Approvals) -> Approvals:
    """Moves the awaited owners who can no longer sign in to `absent`."""
    awaited = sorted({login for each in approvals.lacking for login in each.reviews.awaited})
    absent = {login for login in awaited if people.able_account(bot, login) is None}

    def sorted_out(each: OwnersApproval) -> OwnersApproval:
        logins = each.reviews.awaited
        able = replace(each.reviews, awaited=tuple(o for o in logins if o not in absent))
        return replace(each, reviews=able, absent=tuple(o for o in logins if o in absent))

    return replace(approvals, owners=tuple(map(sorted_out, approvals.owners)))


def _unwritten(bot: Bot, verdict: Verdict) -> tuple[OwnersReview, ...]:
    """The reviews that the rest of the effect needs, beside what the author wrote.

    The pull request's own part is not enough to go by: it grows when a role or a group that it uses
    grows on main. So the head commit, read by itself, must give the power too. The head may also
    hold a role, a group or a bundle whose growth waits, which its author need not have written.
    """
    assert verdict.assessment
    head = bot.mirror.read(bot.mirror.commit(verdict.head).tree, verdict.in_force.office)
    written = _gains(verdict.assessment.own) & _gains(waiting(verdict.in_force, head))
    grown = repos_through(verdict.assessment.target.office, verdict.assessment.waiting)
    written = {gain for gain in written if repo_in(gain[2]) not in grown}
    rest = (
        replace(change, targets=targets)
        for change in verdict.assessment.effect.changes
        if (
            targets := tuple(
                target
                for target in change.targets
                if (change.agent, change.capability, lowered(target)) not in written
            )
        )
    )
    return reviews_needed(verdict.in_force, Diff(tuple(rest)))


def _gains(diff: Diff) -> set[tuple[str, str, str]]:
    return {
        (change.agent, change.capability, lowered(target))
        for change in diff.changes
        if change.direction == "widens"
        for target in change.targets
    }
