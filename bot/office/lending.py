"""Who decides a request, and what owners and rules allow a window. Pure.

Nothing of this is stored with a request: it is worked out from the policy in force at each call.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.store.current import InForce
from policy_schema import CATALOG, Office, Power
from policy_schema.catalog.powers import forge_grants
from policy_schema.diff.owners import Ownership, owned
from policy_schema.diff.rules import refusals
from policy_schema.model.durations import in_words
from policy_schema.model.problems import listing

OVERRIDE = "budget.override"


@dataclass(frozen=True)
class Deciders:
    # In lower case. Any one of them suffices.
    logins: tuple[str, ...]
    # The request's repos that have owners.
    owned: dict[str, Ownership]
    # What else it asks for, by repo or capability. That is for a lead to decide.
    others: tuple[str, ...]

    @property
    def most_hours(self) -> float | None:
        limits = (ownership.max_window_hours for ownership in self.owned.values())
        return min((hours for hours in limits if hours is not None), default=None)


def deciders_of(office: Office, asked: frozenset[Power]) -> Deciders:
    """A decider owns each owned repo, and is a lead too if anything else is asked for."""
    owners, repos = owned(office), forge_grants(asked)
    theirs = {repo: owners[repo.lower()] for repo in repos if repo.lower() in owners}
    others = [repo for repo in repos if repo not in theirs]
    others += sorted({name for name, _ in asked if not CATALOG[name].grant})
    needed = [set(ownership.people) for ownership in theirs.values()]
    if others or not theirs:
        needed.append(set(map(str.lower, office.leads)))
    return Deciders(tuple(sorted(set.intersection(*needed))), theirs, tuple(others))


def against_owners(deciders: Deciders, hours: float) -> Iterator[str]:
    if deciders.owned and not deciders.logins:
        yield f"Nobody could decide all of this. Make separate requests: {_split(deciders)}."
    if (most := deciders.most_hours) is not None and hours > most:
        strict = [repo for repo, o in deciders.owned.items() if o.max_window_hours == most]
        yield (
            f"A window on {listing(strict, most=5)} lasts at most {in_words(most)} "
            f"(max_window_hours). Set `hours` to {str(most).removesuffix('.0')} or less."
        )


def _split(deciders: Deciders) -> str:
    by_people: dict[str, list[str]] = {}
    for repo, ownership in deciders.owned.items():
        by_people.setdefault(listing(sorted(ownership.people), "or"), []).append(repo)
    if deciders.others:
        by_people["a lead"] = list(deciders.others)
    return "; ".join(
        f"one for {listing(what)}, which {who} decides" for who, what in by_people.items()
    )


def against_rules(in_force: InForce, agent: str, asked: frozenset[Power]) -> Iterator[str]:
    """For a window that is not open yet, together with those that are."""
    policy, lent = in_force.policy, in_force.windows.get(agent, frozenset())
    if broken := refusals(policy, agent, asked):
        yield from broken
        yield (
            "Ask for less, or have a pull request narrow the agent's file or add it to the rule's "
            "`except`."
        )
    elif lent and (broken := refusals(policy, agent, asked | lent)):
        yield from broken
        yield "It is allowed once the agent's other windows have ended, and a lead can end them."
