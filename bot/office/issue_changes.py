"""Labels, closes and reopens an issue for an agent, whose account may be a mere reader's.

Where the account cannot, the bot does it and says on the issue for whom. Under a shared account it
always does: the forge's own record would name no agent. What is reported, ledgered and said there
is what the issue shows afterwards, also when a step has failed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.forge.collaboration import Collaboration, Issue, Label
from bot.forge.errors import ForgeError
from bot.office.granted import GrantedRepo
from bot.office.operation import RefusalError, Result, conflict
from bot.review.markdown import code
from policy_schema.model.problems import listing


@dataclass(frozen=True)
class IssueChange:
    add: Sequence[Label] = ()
    remove: Sequence[Label] = ()
    is_open: bool | None = None

    def left_to_do(self, issue: Issue) -> "IssueChange":
        has, unwanted = {label.name for label in issue.labels}, {each.name for each in self.remove}
        return IssueChange(
            [label for label in self.add if label.name not in has],
            [label for label in issue.labels if label.name in unwanted],
            None if self.is_open == issue.open else self.is_open,
        )

    def done_between(self, before: Issue, after: Issue) -> "IssueChange":
        """Not what a person did in the same moment."""
        added = [label for label in self.add if label in after.labels]
        scopes = {label.scope for label in added if label.scope}
        removed = [
            label
            for label in before.labels
            if label not in after.labels and (label in self.remove or label.scope in scopes)
        ]
        return IssueChange(added, removed, self.is_open if self.is_open == after.open else None)

    def __bool__(self) -> bool:
        return bool(self.add or self.remove) or self.is_open is not None

    def in_words(self) -> str:
        deeds = [
            f"{verb} the label{'s' * (len(labels) > 1)} {listing(code(x.name) for x in labels)}"
            for verb, labels in (("added", self.add), ("removed", self.remove))
            if labels
        ]
        if self.is_open is not None:
            deeds.append("reopened this issue" if self.is_open else "closed this issue")
        return listing(deeds)


def carry_out(
    place: GrantedRepo, forge: Collaboration, issue: Issue, wanted: IssueChange, can_write: bool
) -> tuple[Issue, Result]:
    """The issue as it is afterwards, and what the result says of who acted."""
    wanted = wanted.left_to_do(issue)
    if not wanted:
        return issue, {}
    is_author = issue.author is not None and issue.author.id == place.account.id
    may = can_write or (is_author and not wanted.add and not wanted.remove)
    by_office = place.is_shared or not may
    office = place.call.bot.forge.acting_as_bot()
    place.confirm()
    failure = None
    try:
        _write(office if by_office else forge, place.path, issue.number, wanted)
    except ForgeError as error:
        failure = error
    try:
        after = office.issue(place.path, issue.number)
    except ForgeError:
        after = None
    # Without a reading, all that was tried goes on record.
    done = wanted.done_between(issue, after) if after else wanted
    if done:
        _record(place, issue, done, by_office, confirmed=after is not None)
    name = f"{place.name}#{issue.number}"
    if after is None:
        raise _failed(f"The forge did not show {name} after the change. Read it before you retry.")
    sentence = f"The office {done.in_words()} for agent `{place.agent}`."
    if done and by_office:
        try:
            office.comment(place.path, issue.number, sentence)
        except ForgeError:
            raise _failed(f"{sentence} The forge then failed to take its note of that.") from None
    if missing := wanted.left_to_do(after):
        if failure and failure.status == 412:
            raise conflict(
                f"{name} depends on issues that are still open, so it cannot be closed. Nothing "
                "was changed. Close those first, or call again without `state`."
            )
        so_far = f"It {done.in_words()}, but" if done else "It"
        text = f"The forge did not do all that you asked on {name}. {so_far} has not "
        text += f"{missing.in_words()}."
        if failure and failure.transient:
            raise _failed(f"{text} Try the rest again shortly with forge_update_issue.")
        raise conflict(f"{text} Tell a lead.")
    return after, {"acted_as": "office", "note": sentence} if by_office else {"acted_as": "agent"}


def _write(actor: Collaboration, repo: str, number: int, change: IssueChange) -> None:
    # First, since only this is refused for a reason that cannot be seen beforehand.
    if change.is_open is not None:
        actor.set_open(repo, number, change.is_open)
    for label in change.remove:
        actor.remove_label(repo, number, label)
    if change.add:
        actor.add_labels(repo, number, change.add)


def _record(
    place: GrantedRepo, issue: Issue, done: IssueChange, by_office: bool, *, confirmed: bool
) -> None:
    state = None if done.is_open is None else "open" if done.is_open else "closed"
    place.record(
        "issue.updated",
        {None: "relabelled", "open": "reopened", "closed": "closed"}[state],
        issue.number,
        issue.url,
        added=[label.name for label in done.add],
        removed=[label.name for label in done.remove],
        state=state,
        by_office=by_office,
        confirmed=confirmed,
    )


def _failed(message: str) -> RefusalError:
    return RefusalError(502, "forge-failed", message)
