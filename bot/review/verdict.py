"""What a review found, as a value. The comment and the status are both made from it."""

from dataclasses import dataclass
from typing import Literal

from bot.forge.values import State
from policy_schema import Policy
from policy_schema.diff.effect import Assessment


@dataclass(frozen=True)
class Proposer:
    # A forge login, or an agent's slug.
    name: str
    is_agent: bool
    reason: str


@dataclass(frozen=True)
class Approvals:
    needed: int = 0
    given: tuple[str, ...] = ()
    # Approvers whose review would count and who have not given one.
    awaited: tuple[str, ...] = ()
    # Approvers who approved an earlier commit or another effect.
    outdated: tuple[str, ...] = ()
    # Approvers whose latest verdict asks for changes, and whether that holds the pull request.
    objecting: tuple[str, ...] = ()
    held: bool = False
    # Approvers whom it removes, and who need not review a removal that comes alone.
    leaving: tuple[str, ...] = ()

    @property
    def missing(self) -> int:
        return max(0, self.needed - len(self.given))


@dataclass(frozen=True)
class Preview:
    """What the forge would see. Each line is plain text."""

    writes: tuple[str, ...] = ()
    # What the merge would ask for and not get, and why; reused slugs; reads that failed.
    cautions: tuple[str, ...] = ()
    # Writes that are due, and obstacles that stand, whether or not this is merged.
    drift: tuple[str, ...] = ()
    # Those of `writes` that no ordinary hire, change or firing causes.
    unusual: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    number: int
    head: str
    proposer: Proposer
    in_force: Policy
    # None when there is no merge result to assess: a conflict, or a head that cannot be fetched.
    assessment: Assessment | None
    approvals: Approvals = Approvals()
    preview: Preview = Preview()
    digest: str = ""
    # Every digest that a status may carry for this effect, `digest` among them.
    digests: frozenset[str] = frozenset()
    # Faults of the pull request as a whole, each a plain sentence followed by its fix.
    refusals: tuple[str, ...] = ()
    # Append "/<path>#L<line>" for a file at the head, or on main.
    head_url: str = ""
    main_url: str = ""
    # The paths that the pull request changes; other files' lines are those on main.
    paths: frozenset[str] = frozenset()
    # The page on which the forge takes a review.
    review_url: str = ""

    @property
    def valid(self) -> bool:
        return self.assessment is not None and not self.assessment.blocking and not self.refusals

    @property
    def only_narrows(self) -> bool:
        effect = self.assessment.effect if self.valid and self.assessment else None
        return bool(effect and not effect.widens)

    @property
    def awaited(self) -> tuple[str, ...]:
        """Everyone who could give a review that is missing."""
        return self.approvals.awaited if self.valid and self.approvals.missing else ()

    @property
    def state(self) -> State:
        if not self.valid:
            return "failure"
        return "pending" if self.approvals.missing or self.approvals.held else "success"


@dataclass(frozen=True)
class ReceiptLine:
    outcome: Literal["applied", "withheld", "failed", "superseded", "skipped"]
    text: str
    reason: str = ""


@dataclass(frozen=True)
class Receipt:
    commit: str
    merged_by: str
    # Why the merge approved nothing, so that only its removals count; None if it was approved.
    unapproved: str | None
    lines: tuple[ReceiptLine, ...] = ()
