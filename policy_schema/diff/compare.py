"""The difference between two policies, in powers rather than text.

Each agent's effective powers are compared in their minimal form, so order, defaults, bundles,
profiles, roles, groups and overlapping entries make no difference, and a change to office.yaml
shows on every agent that it reaches.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from policy_schema.catalog.powers import minimal
from policy_schema.diff.agent_diff import AgentDiff
from policy_schema.diff.agent_state import AgentState
from policy_schema.diff.cautions import warnings
from policy_schema.diff.changes import Change, Diff, Remark
from policy_schema.diff.forge_access import ending_windows, way_to_forge
from policy_schema.diff.office_diff import office_changes
from policy_schema.diff.risk import in_context, rate
from policy_schema.model.policy import Personnel, Policy, Windows
from policy_schema.model.problems import listing
from policy_schema.read.rules import in_words

_NOTHING = Diff()
_LABELS = ("name", "role")
_NO_TERMS = ("slug", "lines", "extends", "groups", *_LABELS)


def diff(
    before: Policy,
    after: Policy,
    proposer: str | None = None,
    *,
    office_lines: Mapping[str, int] | None = None,
    besides: Diff = _NOTHING,
    windows: Windows | None = None,
    self_proposed: frozenset[str] = frozenset(),
) -> Diff:
    """`proposer` is an agent's slug. What `besides` shows already is left out.

    Open `windows` can raise the risk and add warnings. They hide no change, since they will end.
    `self_proposed` are the agents that asked for their own changes in an earlier proposal.
    """
    lines, windows = office_lines or after.office_lines, windows or {}
    if ending := ending_windows(before.office, after.office, windows):
        windows = {slug: lent.difference(ending.get(slug, ())) for slug, lent in windows.items()}
    office = office_changes(before.office, after.office, lines)
    shown = {(c.agent, c.capability, c.direction, t) for c in besides.changes for t in c.targets}
    old, new = before.agents, after.agents
    differing = [
        slug
        for slug, now in new.items()
        if office
        or ((was := old.get(slug)) is not now and (was != now or was.extends != now.extends))
    ]
    changes: list[Change] = []
    notes = list(_deny_lists(before, after))
    sides, way_changes = {}, way_to_forge(before.office) != way_to_forge(after.office)
    for slug in sorted([*differing, *(old.keys() - new.keys())]):
        a, b = AgentState.of(before, slug), AgentState.of(after, slug)
        notes += _notes(slug, a.personnel, b.personnel)
        found = AgentDiff(slug, a, b, lines, shown).changes()
        lent = windows.get(slug, frozenset())
        if found or lent or way_changes:
            changes += in_context(found, a.powers, b.powers, {proposer, *self_proposed}, lent)
            sides[slug] = a, b

    told = set(besides.notes)
    result = Diff(
        tuple(changes),
        tuple(change for change in office if change not in besides.office_changes),
        tuple(note for note in notes if note not in told),
        (*_ended(ending), *warnings(before, after, sides, windows)),
    )
    if not result:
        return result
    risk, reason = rate(result.changes, result.office_changes)
    return replace(result, risk=risk, reason=reason)


def _ended(windows: Windows) -> Iterator[Remark]:
    for slug, lent in windows.items():
        text = f"This ends its open window for {in_words(lent)}, which was lent for the gateway."
        yield Remark(slug, text)


def _deny_lists(before: Policy, after: Policy) -> Iterator[str]:
    """Every agent is denied each colleague's home, so a hire touches all their settings."""
    old, new = before.agents.keys(), after.agents.keys()
    for slugs, verb in ((new - old, "now hide"), (old - new, "no longer hide")):
        if slugs and (count := len(old & new)):
            homes = f"home{'s' * (len(slugs) > 1)} of {listing(sorted(slugs), most=3)}"
            if count == 1:
                yield f"The deny list of 1 colleague {verb}s the {homes}."
            else:
                yield f"The deny lists of {count:,} colleagues {verb} the {homes}."


def _notes(slug: str, was: Personnel | None, now: Personnel | None) -> Iterator[str]:
    if was and now:
        for key in _LABELS:
            if (old := getattr(was, key)) != (new := getattr(now, key)):
                yield f"The {key} of {slug} changes from `{old}` to `{new}`."
        if was.extends != now.extends:
            old, new = (f"the role {p.extends}" if p.extends else "no role" for p in (was, now))
            yield f"{slug} now extends {new} (was {old})."
    if (was and was.active) or (now and now.active):
        return
    if not now:
        yield f"The file of {slug}, who is not active, is removed."
    elif not was:
        yield f"{slug} is added as {now.status}, with no powers until it is made active."
    elif was.status != now.status:
        yield f"{slug} becomes {now.status} (was {was.status}) and still has no powers."
    elif terms(was) != terms(now):
        yield f"The file of {slug} changes, with no effect while it is {now.status}."


def terms(personnel: Personnel) -> tuple[object, ...]:
    """All of a personnel file that has an effect, or will have once the agent is active.

    A field counts unless it is named here, so a new one cannot pass as an edit to a label.
    """
    canonical = {
        "powers": minimal(personnel.powers),
        "instructions": personnel.instructions.strip(),
    }
    values = vars(personnel) | canonical
    return tuple(value for key, value in values.items() if key not in _NO_TERMS)
