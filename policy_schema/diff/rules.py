"""What the rules mean for a change of policy, and for windows."""

from collections.abc import Iterator
from dataclasses import replace

from policy_schema.catalog.rules import Breach, ExpandedRule
from policy_schema.diff.changes import Diff, Remark
from policy_schema.model.policy import Policy, Power, Windows
from policy_schema.read.definitions import definitions
from policy_schema.read.rules import in_words, name_and_why


def refusals(policy: Policy, slug: str, lent: frozenset[Power]) -> list[str]:
    """Why the agent cannot hold these powers through windows, beside its own."""
    return [
        f"{slug} would break the rule {name_and_why(rule)}: it would hold "
        f"{' together with '.join(map(in_words, held))}."
        for rule, held in _breaches(policy, slug, lent)
        if held
    ]


def must_end(policy: Policy, slug: str, lent: frozenset[Power]) -> dict[Power, ExpandedRule]:
    """The powers of open windows that supply what a breach would otherwise lack.

    Every window that holds one ends. Choosing among them would make the review hard to predict.
    """
    return {
        power: rule
        for rule, held in _breaches(policy, slug, lent)
        for matching in held
        if policy.agents[slug].powers.isdisjoint(matching)
        for power in matching
    }


def surviving(policy: Policy, windows: Windows) -> Windows:
    return {slug: lent.difference(must_end(policy, slug, lent)) for slug, lent in windows.items()}


def with_rule_warnings(
    effect: Diff, before: Policy, after: Policy, windows: Windows | None = None
) -> Diff:
    if not after.office.rules:
        return effect
    found = (*_ended(after, windows or {}), *_excepted(effect, before, after))
    return replace(effect, warnings=(*dict.fromkeys(found), *effect.warnings))


def _breaches(policy: Policy, slug: str, lent: frozenset[Power]) -> list[Breach]:
    personnel = policy.agents.get(slug)
    return definitions(policy.office).rules.breaches(personnel, lent) if personnel else []


def _ended(policy: Policy, windows: Windows) -> Iterator[Remark]:
    for slug, lent in sorted(windows.items()):
        by_rule: dict[ExpandedRule, list[Power]] = {}
        for power, rule in must_end(policy, slug, lent).items():
            by_rule.setdefault(rule, []).append(power)
        for rule, powers in by_rule.items():
            text = f"This ends its open window for {in_words(powers)}, which would break the rule"
            yield Remark(slug, f"{text} {name_and_why(rule)}.")


def _excepted(effect: Diff, before: Policy, after: Policy) -> Iterator[Remark]:
    rules = definitions(after.office).rules
    named = {slug for rule in rules.by_name.values() for slug in rule.excepted}
    for slug in sorted(named & {c.agent for c in effect.changes if c.direction == "widens"}):
        was = before.agents.get(slug)
        known = set(rules.with_excepted(was)) if was else set()
        for breach in rules.with_excepted(after.agents[slug]):
            if slug in breach.rule.excepted and breach not in known:
                rule = name_and_why(breach.rule)
                yield Remark(slug, f"Only its exception keeps it from breaking the rule {rule}.")
