"""Which reviews count, and the digest that ties them to one effect. Pure."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from bot.forge.values import STATUS, Pull, Review, Status
from bot.review.first_digest import first_digest
from bot.review.fitting import fit_status
from bot.review.verdict import Approvals
from policy_schema import Office
from policy_schema.diff import Diff

_STAMP = re.compile(r"\(#(\d+)(?:, effect ([0-9a-f]+))?\)$")


def digest_of(effect: Diff, number: int, salt: str) -> str:
    return hashlib.sha256(f"{salt}\n{number}\n{effect.fingerprint()}".encode()).hexdigest()[:16]


def digests_of(effect: Diff, number: int, salt: str) -> frozenset[str]:
    """Each digest that stands for this effect: today's, and the one that the first release gave."""
    found = digest_of(effect, number, salt), first_digest(effect, number, salt)
    return frozenset(filter(None, found))


def stamped(text: str, number: int, digest: str, limit: int | None = None) -> str:
    """The status line, with the pull request's number and the digest at its end.

    A status belongs to a commit, which two pull requests can share.
    """
    stamp = f" (#{number}, effect {digest})" if digest else f" (#{number})"
    return fit_status(text, limit, stamp)


def digest_in(status: Status) -> str | None:
    found = _STAMP.search(status.description)
    return found[2] if found else None


def number_in(status: Status) -> int | None:
    found = _STAMP.search(status.description)
    return int(found[1]) if found else None


def own_statuses(statuses: Iterable[Status], bot_id: int, number: int) -> list[Status]:
    """Any writer can post under the bot's context; only the creator tells them apart."""
    return [
        status
        for status in statuses
        if status.creator == bot_id and status.context == STATUS and number_in(status) == number
    ]


def required(office: Office, effect: Diff) -> int:
    medium, high = office.reviews.medium, office.reviews.high
    return {"medium": medium, "high": high}.get(effect.risk, 0)


def asked_of(approvers: Iterable[str], staying: Iterable[str], *, widens: bool) -> set[str]:
    """The approvers whose review can be required.

    Those whom the merge removes are left out, unless it also widens.
    """
    able = set(map(str.lower, approvers))
    return able if widens else able.intersection(map(str.lower, staying))


def count(
    pull: Pull,
    wanted: int,
    approvers: Collection[str],
    staying: Collection[str],
    reviews: Iterable[Review],
    statuses: Sequence[Status],
    digests: frozenset[str],
    retargeted: datetime | None,
    *,
    widens: bool,
) -> Approvals:
    """`approvers` are those in force, lower-cased; `staying` those whom the merge would leave."""
    able = set(approvers) - {pull.author.login.lower()}
    asked = asked_of(able, staying, widens=widens)
    verdicts = {login: r for login, r in _latest(reviews).items() if login in able}
    approving = {
        login: review
        for login, review in verdicts.items()
        if review.approves and review.reviewer.active and not review.reviewer.locked
    }
    given = {
        login
        for login, review in approving.items()
        if not review.dismissed
        and review.commit == pull.head
        and digests & _on_show(statuses, review.at)
        and (retargeted is None or review.at > retargeted)
    }
    objecting = tuple(objections(verdicts.values()))
    return Approvals(
        needed=min(wanted, len(asked)),
        given=tuple(sorted(given)),
        awaited=tuple(sorted(asked - given)),
        outdated=tuple(sorted(approving.keys() - given)),
        outdated_ids={login: r.id for login, r in approving.items() if login not in given},
        objecting=objecting,
        held=widens and bool(objecting),
        leaving=tuple(sorted(asked - set(staying))),
    )


def objections(reviews: Iterable[Review]) -> dict[str, Review]:
    """The requests for changes that stand, by login.

    One outlasts a push. Otherwise an author could clear it by pushing anything.
    """
    return {
        login: review
        for login, review in sorted(_latest(reviews).items())
        if not review.approves and not review.dismissed
    }


def _latest(reviews: Iterable[Review]) -> dict[str, Review]:
    return {r.reviewer.login.lower(): r for r in sorted(reviews, key=lambda review: review.id)}


def _on_show(statuses: Sequence[Status], moment: datetime) -> set[str | None]:
    """The digests that the status showed at this moment.

    There can be several, because the forge's clock counts whole seconds.
    """
    earlier = [status for status in statuses if status.at < moment][-1:]
    return {digest_in(s) for s in [*earlier, *(s for s in statuses if s.at == moment)]}
