"""What a valid proposal does that its proposer may not have meant. It leads the result."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from bot.forge.values import Pull
from bot.office.drafts import CheckedFile
from bot.office.operation import Result
from bot.office.removals import united
from policy_schema import Power
from policy_schema.catalog.powers import beyond, meet, minimal
from policy_schema.model.policy import line_key
from policy_schema.model.problems import Report
from policy_schema.read.definitions import vocabulary
from policy_schema.read.editing import entry_name
from policy_schema.read.entries import read_entries
from policy_schema.read.rules import in_words


def on_hire(draft: CheckedFile, copied: Collection[str]) -> Result:
    """`copied` are the keys that come from a template."""
    said, hired = list(_spending(draft)), draft.personnel
    role = draft.office.roles.get(hired.extends or "") if hired else None
    if hired and not hired.extends and hired.role.lower() in draft.office.roles:
        said.append(
            f"`role` is only a label. For what the office's role {hired.role.lower()} gives, "
            "name it in `extends`."
        )
    if role and role.budget and "budget" in copied:
        said.append(
            "The template's budget replaces that of the role. To keep the role's, give "
            '`unset: ["budget"]`.'
        )
    return {"attention": said}


def on_change(
    draft: CheckedFile,
    was: Mapping[str, Any],
    add: Sequence[Any],
    remove: Sequence[str],
    pending: Pull | None,
) -> Result:
    """`was` is the file before the change, and `pending` the open proposal that it replaces."""
    if draft.personnel is None:
        return {"attention": [], "dropped": []}
    old = {str(entry_name(entry)): entry for entry in was.get("capabilities") or ()}
    new = {str(entry_name(entry)): entry for entry in add}
    held, said, dropped = draft.personnel.powers, [], set[Power]()
    taken = {
        name: beyond(_powers(draft, old[name]), _powers(draft, new.get(name)))
        for name in dict.fromkeys([*new, *remove])
        if name in old
    }
    for name in new:
        if lost := beyond(taken.get(name, frozenset()), held):
            dropped |= lost
            text = (
                f"`add` replaces the whole entry {name}, so {draft.agent} loses {in_words(lost)}."
            )
            if (both := united(old[name], new[name])) not in (old[name], new[name]):
                text += f" To keep that, propose again with {json.dumps(both)}."
                if more := beyond(_powers(draft, both), held | lost):
                    text += f" Its `branches` then counts on all its repos: {in_words(more)} too."
            said.append(text)
    if kept := minimal(meet(frozenset().union(*taken.values()), held)):
        role = vocabulary(draft.office).roles.get(draft.personnel.extends or "")
        inherited = meet(kept, role.powers) if role else frozenset()
        for powers, source in (
            (inherited, f"its role {draft.personnel.extends}"),
            (beyond(kept, inherited), "another entry"),
        ):
            if powers:
                said.append(f"{draft.agent} still holds {in_words(powers)}, through {source}.")
    if draft.before and draft.before.budget != draft.personnel.budget:
        said += _spending(draft)
    if pending:
        said.append(
            f"This replaces all of your pull request {pending.number}. What that asked for and "
            "this call leaves out is no longer proposed."
        )
    return {"attention": said, "dropped": sorted(map(line_key, dropped))}


def _powers(draft: CheckedFile, entry: Any) -> frozenset[Power]:
    entries = [] if entry is None else [entry]
    return frozenset(read_entries(entries, (), vocabulary(draft.office), Report("")))


def _spending(draft: CheckedFile) -> Iterator[str]:
    if draft.personnel is None:
        return
    if (budget := draft.personnel.budget) is None:
        yield (
            f"{draft.agent} would have no spending limit. Give it a `budget`, such as "
            '{"daily_usd": 10}, or extend a role that has one.'
        )
    elif budget.mode == "warn":
        yield (
            f"{draft.agent} would have no spending limit: a budget in mode warn stops nothing. "
            "Give it a `budget` in mode hard_stop."
        )
