"""The verdict on a step between two readings, with no forge and no pull request."""

from dataclasses import replace

from bot.review.approvals import asked_of, required
from bot.review.verdict import Approvals, OwnersApproval, Proposer, Verdict
from policy_schema import Office, Policy, Reading
from policy_schema.diff import Diff, OfficeChange
from policy_schema.diff.effect import assess
from policy_schema.diff.owners import reviews_needed
from policy_schema.diff.risk import rate


def verdict_between(before: Reading, after: Reading) -> Verdict | None:
    """`before` is taken as in force. None when neither has a valid office.yaml."""
    office = before.office or after.office
    if office is None:
        return None
    readable = {slug: part for slug, part in before.invalid.items() if part}
    in_force = Policy(office, {**readable, **before.agents})
    assessment = assess(in_force, before, after)
    if before.office is None:
        whole = (OfficeChange("every key", "", "set", "widens", "is new: BASE has no valid file"),)
        risk, reason = rate((), whole)
        effect = replace(assessment.effect, office_changes=whole, risk=risk, reason=reason)
        assessment = replace(assessment, effect=effect)
    approvals = _approvals(in_force, assessment.target.office, assessment.effect)
    return Verdict(0, "", Proposer("", False, ""), in_force, assessment, approvals)


def _approvals(in_force: Policy, target: Office, effect: Diff) -> Approvals:
    """The reviews that the bot would ask for. With no pull request, no approver is named."""
    office = in_force.office
    owners = tuple(
        OwnersApproval(repos, Approvals(1, awaited=people))
        for people, repos in reviews_needed(in_force, effect)
    )
    asked = asked_of(office.approvers, target.approvers, widens=effect.widens)
    return Approvals(needed=min(required(office, effect), len(asked)), owners=owners)
