"""Reads the rules of office.yaml, and puts a breach of one into words."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import glob_in, repo_in
from policy_schema.catalog.powers import by_capability
from policy_schema.catalog.profiles import without_spellings
from policy_schema.catalog.rules import Breach, ExpandedRule, Forbidden, Rules
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.layout import OFFICE_FILE, personnel_path
from policy_schema.model.models import OfficeRule
from policy_schema.model.policy import Personnel, Policy, Power, SourceLine, line_key, source_in
from policy_schema.model.problems import Place, Report, RuleBroken, listing, printable, show
from policy_schema.read import raw
from policy_schema.read.entries import is_built_in, meant_capability, read_entries

_TARGETS_SHOWN = 20
_LONGEST_WHY = 500
# An empty group matches nothing. Leaving its entry out would forbid the others alone.
_NOTHING = Forbidden("forge.read", frozenset())


def read_rules(
    rules: Mapping[str, Any], names: Vocabulary, report: Report, with_no_repo: Container[str] = ()
) -> Rules:
    """`with_no_repo` are the custom capabilities with an entry whose groups are empty."""
    found = []
    for name, given in rules.items():
        entries = enumerate(raw.items(raw.mapping(given).get("never")))
        never = [
            forbidden
            for index, entry in entries
            for forbidden in _forbidden(entry, index, ("rules", name, "never"), names, report)
            + [_NOTHING] * (isinstance(entry, str) and entry in with_no_repo)
        ]
        try:
            rule = OfficeRule.model_validate(given)
        except ValidationError:  # It is reported with the rest of the file.
            continue
        entries_once, excepted = tuple(dict.fromkeys(never)), frozenset(rule.except_)
        found.append(ExpandedRule(name, rule.why, entries_once, rule.max_daily_usd, excepted))
    return Rules(found)


def _forbidden(
    entry: object, index: int, place: Place, names: Vocabulary, report: Report
) -> list[Forbidden]:
    """Each entry is read alone, since one capability may stand twice, with other targets."""
    if isinstance(entry, str) and is_built_in(entry, names):
        return [Forbidden(entry)]
    if isinstance(entry, str) and is_built_in(meant := meant_capability(entry[:200], names), names):
        # The usual fix would suggest targets, which here weaken the rule.
        message = f"Unknown capability {show(entry)}."
        report.error("unknown-capability", (*place, index), message, f"Write `{meant}`.")
        return []
    if isinstance(entry, dict) and len(entry) == 1 and _names_no_target(entry):
        (name,) = entry
        if is_built_in(name, names) and (CATALOG[name].grant or CATALOG[name].sends_data_out):
            message, fix = f"This {name} names no target.", f"Write `{name}` alone, to match any."
            report.error("bad-parameters", (*place, index), message, fix)
            return []
    alone = [None] * index + [entry]
    powers = read_entries(alone, place, names, report, window=True, skip=range(index))
    found = []
    for name, targets in by_capability(frozenset(powers)).items():
        capability = CATALOG[name]
        if capability.window_only:
            message = f"A rule cannot tell one sum of {name} from another."
            report.error("bad-parameters", (*place, index), message, f"Write `{name}`.")
        if isinstance(entry, dict) and capability.grant and any(map(glob_in, targets)):
            message = "A rule forbids forge.write on a whole repo, and cannot name branches."
            report.error("bad-parameters", (*place, index), message, "Remove `branches`.")
        named = frozenset((repo_in(t).lower() for t in targets) if capability.grant else targets)
        found.append(Forbidden(name, named if any(named) else None))
    return found or [_NOTHING]


def _names_no_target(given: object) -> bool:
    if isinstance(given, dict | list):
        return all(map(_names_no_target, given.values() if isinstance(given, dict) else given))
    return given in (None, "*")


def problems_with(rules: Rules, policy: Policy, *, in_force: bool = False) -> Iterator[RuleBroken]:
    """`in_force` says that the rules are not the policy's own."""
    if rules.by_name:
        for personnel in policy.agents.values():
            for breach in rules.breaches(personnel):
                yield _problem(breach, personnel, policy.office_lines, in_force)


def name_and_why(rule: ExpandedRule) -> str:
    why = printable(" ".join(rule.why.split()))[:_LONGEST_WHY].removesuffix(".")
    return f"{rule.name} ({why})" if why else rule.name


def in_words(powers: Iterable[Power], most: int = _TARGETS_SHOWN) -> str:
    """Such as "forge.read on billing and ledger"."""
    return listing(
        f"{name} on {listing(without_spellings(targets), most=most)}" if any(targets) else name
        for name, targets in by_capability(frozenset(powers)).items()
    )


def _problem(
    breach: Breach, personnel: Personnel, lines: Mapping[str, int], in_force: bool
) -> RuleBroken:
    rule, slug = breach.rule, personnel.slug
    if breach.held:
        entries = [_by_source(powers, personnel, lines) for powers in breach.held]
        sources = [source for entry in entries for source in entry]
        fault = "It holds " + " together with ".join(
            listing(f"{in_words(powers)} ({_where(source)})" for source, powers in entry.items())
            for entry in entries
        )
        choices = list(dict.fromkeys(map(in_words, breach.held)))
        fix = f"Take away {'either ' * (len(choices) > 1)}{', or '.join(choices)}."
        if any(source.file == OFFICE_FILE for source in sources):
            fix += " What a role gives goes if you edit the role, or change or remove `extends`."
        if any("group " in source.via for source in sources):
            fix += " In place of a group, list the repos that it may keep."
    else:
        sources, budget = [source_in(personnel, lines, "budget")], personnel.budget
        cap = str(rule.max_daily_usd).removesuffix(".0")
        has = "no budget"
        if budget:
            usd = str(budget.daily_usd).removesuffix(".0")
            has = f"a {budget.mode} budget of {usd} ({_where(sources[0])})"
        fault = f"It needs a hard_stop budget of at most {cap} USD a day, and has {has}"
        fix = f"Give it `budget: {{ daily_usd: {cap} }}`, or less."
        if sources[0].file == OFFICE_FILE:
            fix += " Or lower the role's, for all who extend it."
    if in_force:
        fix += " The rule binds until a pull request without this breach has lifted it."
    else:
        fix += (
            f" Only a human can except {slug}, under that rule in {OFFICE_FILE}: in an earlier "
            "pull request, if the rule is in force."
        )
    own = [source.line for source in sources if source.line and source.file != OFFICE_FILE]
    line = max(own, default=personnel.lines.get("extends", 1))
    which = "rule in force" if in_force else "rule"
    message = f"{slug} breaks the {which} {name_and_why(rule)}. {fault}."
    return RuleBroken(
        "error", "rule-broken", personnel_path(slug), line, 1, message, fix, rule.name
    )


def _by_source(
    powers: Iterable[Power], personnel: Personnel, lines: Mapping[str, int]
) -> dict[SourceLine, list[Power]]:
    found: dict[SourceLine, list[Power]] = {}
    for power in powers:
        found.setdefault(source_in(personnel, lines, line_key(power)), []).append(power)
    return found


def _where(source: SourceLine) -> str:
    line = f"{OFFICE_FILE} line" if source.file == OFFICE_FILE else "line"
    return ", ".join(filter(None, (f"{line} {source.line or 1}", source.via)))
