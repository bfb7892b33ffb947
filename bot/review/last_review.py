"""What a review read from the forge, kept so that a move of main need not read it again.

If the comment would come out the same with that reading, the pull request's effect is unchanged
and it is left alone. Whatever else changes on the forge comes with a delivery, or the timer.
"""

from dataclasses import dataclass, replace

from bot.context import Bot
from bot.forge.values import Pull
from bot.forge.wanted import Scope, Wanted
from bot.review import comment, owners
from bot.review.preview import cautions, scope_of
from bot.review.verdict import Approvals, Preview, Verdict
from bot.store import reviews
from bot.store.current import InForce


@dataclass(frozen=True)
class LastReview:
    pull: Pull
    approvals: Approvals
    preview: Preview
    # The part of the forge that the preview read.
    scope: Scope
    # What the approvals and the preview were worked out from, beside the forge.
    inputs: tuple[object, ...]
    only_narrows: bool = False

    @staticmethod
    def of(bot: Bot, in_force: InForce, pull: Pull, verdict: Verdict) -> "LastReview":
        if not (verdict.valid and verdict.assessment):
            return LastReview(pull, verdict.approvals, verdict.preview, Scope(), ())
        target, office = verdict.assessment.target, in_force.office
        scope, after = scope_of(bot, in_force, target), in_force.under(target)
        inputs = (
            verdict.digest,
            (office.approvers, office.reviews, target.office.approvers),
            # An author's consent goes only as far as the pull request's own part.
            (needed := owners.needed(verdict)) and (needed, verdict.assessment.own.fingerprint()),
            cautions(bot, in_force, target),
            scope,
            [wanted.access_by_agent(scope.all_agents) for wanted in (in_force, after)],
            # What the machine account is given or loses depends on the other agents too.
            bot.identity.is_shared and _others(in_force, scope),
        )
        return LastReview(
            pull, verdict.approvals, verdict.preview, scope, inputs, verdict.only_narrows
        )

    def stands(self, bot: Bot, in_force: InForce, examined: Verdict) -> bool:
        verdict = replace(examined, approvals=self.approvals, preview=self.preview)
        with bot.store.begin() as session:
            row = reviews.get(session, self.pull.number)
        # The row is compared because another process may have reviewed it since.
        return (
            row is not None
            and self == LastReview.of(bot, in_force, self.pull, verdict)
            and (row.head, row.body) == (self.pull.head, comment.render(verdict))
        )


def _others(wanted: Wanted, scope: Scope) -> set[tuple[str, str]]:
    """The levels at which agents outside the scope hold its repos."""
    repos = {repo for repo, _ in scope.grants}
    others = wanted.access_by_agent(wanted.policy.agents.keys() - scope.all_agents if repos else ())
    return {
        grant for access in others.values() for grant in access.grants.items() if grant[0] in repos
    }
