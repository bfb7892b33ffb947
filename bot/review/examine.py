"""Judges a pull request by the policy in force. The same code runs before and after the merge.

`examine` works from the mirror and the database. The forge is asked only about a new approver,
owner or repo, so a verdict can be made again whenever main moves. `with_approvals` then adds who
has approved it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from bot.context import Bot
from bot.errors import BotError
from bot.forge.values import Pull, Review, Status
from bot.repo.mirror import TooLargeError
from bot.review import approvals, owners, people, renames, sharing
from bot.review.main import main_reading, misplaced
from bot.review.verdict import Approvals, Verdict
from bot.review.waited import self_proposed
from bot.store import requests
from bot.store import reviews as stored_reviews
from bot.store.current import InForce
from policy_schema import Office
from policy_schema.catalog.powers import has
from policy_schema.diff.effect import assess
from policy_schema.diff.owners import all_owners
from policy_schema.model.layout import OFFICE_FILE, slug_of
from policy_schema.model.problems import listing

_BATCHED = {
    "merge queue": (
        "The policy repo has a merge queue, which lands several pull requests at once, so no merge "
        "could be tied to its review. An admin must turn the queue off there."
    ),
    "stack": (
        "It is part of a stack, which lands several pull requests at once, so its merge could not "
        "be tied to this review. Take it out of the stack."
    ),
}


def examine_open(bot: Bot, in_force: InForce, pull: Pull) -> Verdict:
    """The verdict on an open pull request, from what merging it now would leave on main."""
    main, refused = in_force.policy_repo.branch, partial(_unassessed, bot, in_force, pull)
    if pull.base != main:
        return refused(f"Only a merge into {main} changes the policy. Retarget it to {main}.")
    if pull.batched_by:
        return refused(_BATCHED[pull.batched_by])
    try:
        fetched = bot.mirror.fetch_commit(pull.head, pull.number, pull.head_repo)
    except TooLargeError as error:
        return refused(error.sentence)
    if not fetched:
        return refused("Its latest commit cannot be fetched. Push to the branch again.")
    if not bot.mirror.has(in_force.commit):
        raise BotError(f"{main} is missing from {bot.settings.repo}")
    merge = bot.mirror.merge(in_force.commit, pull.head)
    if merge.refusal:
        return refused(f"Git cannot merge it: {merge.refusal}. Mend that and push.")
    if merge.tree is None:
        files = listing(merge.conflicts, most=5)
        return refused(
            f"It conflicts with {main} in {files}. Merge {main} into the branch and push."
        )
    return examine(bot, in_force, pull, merge.tree)


def examine(bot: Bot, in_force: InForce, pull: Pull, tree: str) -> Verdict:
    """`tree` is the merge result."""
    verdict, windows = _unassessed(bot, in_force, pull), in_force.windows
    agent = verdict.proposer.name if verdict.proposer.is_agent else None
    if pull.merged_at:
        # A merge is rated as things stood when it was made, however much later it is judged.
        with bot.store.begin() as session:
            windows = requests.powers_by_agent(requests.open_at(session, pull.merged_at))
    main, merged = main_reading(bot, in_force), bot.mirror.read(tree, in_force.office)
    assessing = partial(assess, in_force.policy, main, merged, agent, windows=windows)
    assessment = assessing()
    if assessment.approves_waiting and (own := self_proposed(bot, in_force, assessment.target)):
        assessment = assessing(self_proposed=own)
    paths = bot.mirror.changed_paths(bot.mirror.commit(in_force.commit).tree, tree)
    refusals = (
        (sharing.as_author(bot, pull) or [*_as_proposal(in_force, agent, paths)]) if agent else []
    )
    refusals += sharing.refusals(bot, in_force.office, assessment)
    refusals += misplaced(assessment.target.office, bot.settings.repo, in_force.office)
    refusals += _unknown_people(bot, in_force.office, assessment.target.office)
    refusals += renames.refusals(bot, in_force.policy, assessment)
    if OFFICE_FILE in paths and merged.office is None and not assessment.blocking:
        refusals.append(
            f"It changes {OFFICE_FILE} and leaves errors in it, so that change would take nothing "
            "away. Mend them here too, or leave the file as it is on main."
        )
    verdict = replace(verdict, assessment=assessment, refusals=tuple(refusals), paths=paths)
    if not verdict.valid:
        return verdict
    hashed = assessment.effect, pull.number, in_force.policy_repo.salt
    digest, digests = approvals.digest_of(*hashed), approvals.digests_of(*hashed)
    return replace(verdict, digest=digest, digests=digests)


def with_approvals(
    bot: Bot, verdict: Verdict, pull: Pull, statuses: Sequence[Status], reviews: Sequence[Review]
) -> Verdict:
    """For a valid verdict. `statuses` are the bot's own for this pull request."""
    assert verdict.assessment
    office, effect = verdict.in_force.office, verdict.assessment.effect
    in_time = [r for r in reviews if pull.merged_at is None or r.at <= pull.merged_at]
    retargeted = cache(partial(bot.forge.retargeted_at, bot.settings.repo, pull.number))

    def count(logins: Sequence[str], wanted: int, staying: Sequence[str]) -> Approvals:
        given = people.by_any_of(bot, logins, in_time)
        author = people.listed_as(bot, logins, pull.author) or pull.author.login
        return approvals.count(
            replace(pull, author=replace(pull.author, login=author)),
            wanted,
            _folded(logins),
            _folded(staying),
            given,
            statuses,
            verdict.digests,
            retargeted() if given else None,
            widens=effect.widens,
        )

    staying = verdict.assessment.target.office.approvers
    counted = count(office.approvers, approvals.required(office, effect), staying)
    # Whoever set it to merge may not have seen what was pushed since, so that is no approval.
    if effect.widens and not counted.needed and _may_merge_unseen(bot, pull):
        counted = replace(counted, needed=1, for_auto_merge=True)
    by_owners = tuple(owners.approvals_of(bot, verdict, pull, lambda o: count(o, 1, o)))
    objecting = {login for each in by_owners for login in each.reviews.objecting}
    counted = replace(
        counted,
        owners=by_owners,
        objecting=tuple(sorted(objecting.union(counted.objecting))),
        held=counted.held or bool(objecting),
    )
    return replace(verdict, approvals=counted)


def _may_merge_unseen(bot: Bot, pull: Pull) -> bool:
    with bot.store.begin() as session:
        last = stored_reviews.get(session, pull.number)
    passed = last is not None and (last.head, last.state) == (pull.head, "success")
    return bot.forge.may_merge_unseen(bot.settings.repo, pull, passed=passed)


def _unassessed(bot: Bot, in_force: InForce, pull: Pull, *refusals: str) -> Verdict:
    return Verdict(
        number=pull.number,
        head=pull.head,
        proposer=people.proposer_of(bot, pull),
        in_force=in_force.policy,
        assessment=None,
        refusals=refusals,
        head_url=bot.forge.files_url(pull.repo_url, "commit", pull.head),
        main_url=bot.forge.files_url(pull.repo_url, "branch", in_force.policy_repo.branch),
        review_url=bot.forge.review_url(pull),
        wording=bot.forge.wording,
    )


def _as_proposal(in_force: InForce, agent: str, paths: frozenset[str]) -> Iterator[str]:
    if not has(in_force.powers(agent), "hr.propose"):
        yield f"The agent {agent} does not hold hr.propose. Ask a human to propose this."
    if others := sorted(path for path in paths if slug_of(path) is None):
        yield (
            f"An agent's proposal may change only personnel files, and this one changes "
            f"{listing(others, most=5)}. Take those changes out."
        )


def _unknown_people(bot: Bot, was: Office, office: Office) -> Iterator[str]:
    for what, old, new in (
        ("approver", was.approvers, office.approvers),
        ("owner", all_owners(was), all_owners(office)),
    ):
        for login in sorted(_folded(new) - _folded(old)):
            if bot.forge.user(login) is not None:
                continue
            missing = f"The new {what} {login} has no account on the forge"
            if not bot.forge.hides_accounts:
                yield f"{missing}. Correct the login."
            else:
                yield (
                    f"{missing} that policybot can see, and a private account is hidden from it. "
                    "If the login is right, set its visibility to Limited; if not, correct it."
                )


def _folded(logins: Sequence[str]) -> set[str]:
    return set(map(str.lower, logins))
