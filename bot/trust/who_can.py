"""`who-can`: the agents that hold something now, at a commit of main, or at a past moment."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from bot import dates
from bot.clock import now, stamp
from bot.context import Bot
from bot.errors import BotError
from bot.last_use import LastUse
from bot.store import past, steps
from bot.store.current import InForce
from bot.store.steps import policy_after
from bot.trust import timeline
from bot.trust.holdings import Holding, holdings, with_last_use
from bot.trust.subjects import Subject, subject_of, unknown
from bot.trust.timeline import HeldPeriod
from policy_schema import Office
from policy_schema.diff.owners import Ownership, owned
from policy_schema.model.problems import show


class NoSuchCommitError(BotError):
    pass


@dataclass(frozen=True)
class Answer:
    holders: list[Holding]
    # Of the repo or the group's repos that were asked about, those that have owners.
    owners: dict[str, Ownership]
    # The moment that a date or a time was taken for.
    at: datetime | None = None
    # For a date: what was held on that day, and had ended by `at`.
    earlier: Sequence[HeldPeriod] = ()

    def as_json(self) -> dict[str, Any]:
        return {
            "holders": [vars(held) for held in self.holders],
            "owners": [
                {"repo": repo, "people": sorted(o.people), "max_window_hours": o.max_window_hours}
                for repo, o in self.owners.items()
            ],
            "at": stamp(self.at),
            "earlier_that_day": [
                vars(p.holding)
                | {"held_from": stamp(p.start), "held_until": stamp(p.end), "ended": p.ended}
                for p in self.earlier
            ],
        }


def who_can(bot: Bot, what: str, at: str | None = None) -> list[Holding]:
    return answer(bot, what, at).holders


def answer(bot: Bot, what: str, at: str | None = None, name: str = "--at") -> Answer:
    """`at` is a revision if it can be one, or else a date or a time. Errors call it `name`."""
    if at is None:
        return _under(bot, what, bot.in_force())
    # The forge is not asked first: a date is answered while it is away.
    if not dates.is_date(at) or bot.mirror.resolve(at):
        try:
            return _under(bot, what, _as_of(bot, at), at_its_time=True)
        except NoSuchCommitError:
            if bot.mirror.resolve(at) or not _is_bare_date(at):
                raise
    return _on(bot, what, at, name)


def _is_bare_date(text: str) -> bool:
    """Such as 20260304."""
    with suppress(dates.DateError):
        return bool(dates.start(text, ""))
    return False


def _under(bot: Bot, what: str, in_force: InForce, *, at_its_time: bool = False) -> Answer:
    if (subject := subject_of(what, in_force.policy)) is None:
        raise unknown(what, in_force.office)
    with bot.store.begin() as session:
        holders = [
            held
            for agent, personnel in sorted(in_force.policy.agents.items())
            if subject.concerns(personnel, in_force.powers(agent))
            for held in holdings(session, in_force, agent, subject.matches)
        ]
        if at_its_time:
            used = past.last_uses(session, steps.get(session, in_force.step).at)
            holders = [with_last_use(h, LastUse(used.get(h.agent, {}))) for h in holders]
    return Answer(holders, _owners(in_force.office, subject))


def _on(bot: Bot, what: str, typed: str, name: str) -> Answer:
    first, last = dates.start(typed, name), dates.end(typed, name)
    with bot.store.snapshot() as session:
        begins, present = timeline.begins(session), now()
        if first > present:
            raise dates.DateError(
                f"{name} {show(typed)} is in the future: it is now {dates.in_utc(present)}"
            )
        moment = min(last, present)
        if (step := past.step_at(session, moment)) is None:
            raise dates.DateError(
                f"{name} {show(typed)} is before the record, which begins at "
                f"{dates.in_utc(begins)}; nothing is known of that time"
            )
        is_day = (last - first).seconds > 0
        found = list(timeline.periods(session, first if is_day else moment, moment, what))
        policy, used = policy_after(step), past.last_uses(session, moment)
    subject = subject_of(what, policy)
    if not (subject or found):
        raise unknown(what, policy.office, f" as it was at {dates.in_utc(moment)}")
    found.sort(key=lambda period: (period.holding.agent, period.holding.power, period.start))
    for period in found:
        held = period.holding
        period.holding = with_last_use(held, LastUse(used.get(held.agent, {})))
    holders = [period.holding for period in found if not period.ended]
    earlier = [period for period in found if period.ended]
    return Answer(holders, _owners(policy.office, subject or Subject()), moment, earlier)


def _owners(office: Office, subject: Subject) -> dict[str, Ownership]:
    owners = {name: ownership for name, ownership in owned(office).items() if name in subject.repos}
    return {repo: owners[repo.lower()] for repo in office.repos if repo.lower() in owners}


def _as_of(bot: Bot, revision: str) -> InForce:
    """The policy that was in force once `revision` had been judged; no windows or suspensions."""
    in_force = bot.in_force()
    named = revision.replace("HEAD", in_force.commit, 1)
    tip = bot.mirror.resolve(f"refs/heads/{in_force.policy_repo.branch}")
    # The mirror is behind if another replica judged the latest commit.
    if not (tip and bot.mirror.contains(tip, in_force.commit) and bot.mirror.resolve(named)):
        bot.mirror.fetch_branch(in_force.policy_repo.branch)
    commit = bot.mirror.resolve(named) or named
    with bot.store.begin() as session:
        judged = steps.newest_first(session)
        step = next((s for s in judged if len(commit) >= 7 and s.commit.startswith(commit)), None)
        if (
            step is None
            and bot.mirror.resolve(commit)
            and bot.mirror.contains(in_force.commit, commit)
        ):
            step = next((s for s in judged if bot.mirror.contains(commit, s.commit)), None)
        if step is None:
            raise NoSuchCommitError(
                f"{show(revision)} is no commit of {in_force.policy_repo.branch} "
                "that policybot has judged, and no date such as 2026-03-04"
            )
        return InForce(
            policy_after(step), step=step.id, commit=step.commit, policy_repo=in_force.policy_repo
        )
