"""Finds the labels that an agent names. The forge would drop an unknown one without a word."""

from collections.abc import Iterable, Sequence

from bot.forge.collaboration import Label
from bot.office import paging
from bot.office.operation import Result, invalid
from policy_schema.model.problems import listing, show
from policy_schema.model.suggest import Speller

_ROOM = 6_000


def named(names: Iterable[str], known: Sequence[Label]) -> list[Label]:
    """Of two with one name, the earlier in `known`."""
    by_name = {label.name: label for label in reversed(known)}
    names = list(dict.fromkeys(names))
    if unknown := [name for name in names if name not in by_name]:
        usable = list(dict.fromkeys(label.name for label in known if not label.archived))
        speller, sentences = Speller(usable), []
        for name in unknown:
            meant = speller.nearest(name)
            sentences += [f"There is no label {show(name)}."]
            sentences += [f"Did you mean {show(meant)}?"] if meant else []
        there = f"The labels are {listing(map(show, usable), most=30)}"
        raise invalid(
            f"{' '.join(sentences)} {there if usable else 'The repo has no labels'}, and only a "
            "person can make one. Nothing was changed."
        )
    return [by_name[name] for name in names]


def to_add(names: Iterable[str], known: Sequence[Label]) -> list[Label]:
    labels = named(names, sorted(known, key=lambda label: label.archived))
    scopes: dict[str, Label] = {}
    for label in labels:
        if label.archived:
            raise invalid(f"The label {show(label.name)} is archived. Choose another.")
        if label.scope and (other := scopes.setdefault(label.scope, label)) is not label:
            raise invalid(
                f"{show(other.name)} and {show(label.name)} exclude each other. Give one."
            )
    return labels


def offered(known: Sequence[Label]) -> Result:
    usable = [label for label in known if not label.archived]
    shown = [
        {"name": label.name, "description": label.description[:100], "exclusive": bool(label.scope)}
        for label in usable
    ]
    if paging.size(shown) > _ROOM:
        shown = paging.fitting(({"name": label.name} for label in usable), _ROOM)
    return {"available_labels": shown, "labels_left_out": len(usable) - len(shown)}
