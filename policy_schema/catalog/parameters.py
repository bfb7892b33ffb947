"""The shapes that a capability's parameters take.

A shape reads parameters into values, writes values back and gives its JSON Schema. Reading goes on
past a mistake and keeps what was evidently meant, so that a fix can show the whole entry, mended.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from policy_schema.catalog.profiles import DEFAULT_PROFILE
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.problems import BadValueError, Place, listing, show
from policy_schema.model.yaml_text import MISSING_SPACE, clean, flow

# The parameters of an entry that is a name alone, as distinct from a name with null after it.
BARE: Any = object()
ANYONE = "*"


class Fault(NamedTuple):
    code: str
    place: Place
    message: str
    # The fix when no mended entry can be shown, or when that would drop the value.
    advice: str = ""


class Parsed:
    """One entry's values, each with its place. They count only when there are no faults."""

    __slots__ = ("faults", "guesses", "name", "values")

    def __init__(self, name: str) -> None:
        self.name = name
        self.values: dict[str, Place] = {}
        self.faults: list[Fault] = []
        # The values that only stand for a mistake, so that writing one as well is no repeat.
        self.guesses: tuple[str, ...] = ()

    def fault(self, code: str, place: Place, message: str, advice: str = "") -> None:
        self.faults.append(Fault(code, place, message, advice))


class Parameters:
    """No parameters; the base of the other shapes."""

    bare = True
    example: Sequence[str] = ("",)
    keys: tuple[str, ...] = ()

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if given is not BARE:
            parsed.fault("bad-parameters", place, f"{parsed.name} takes no parameters.")
        parsed.values[""] = place

    def write(self, values: Sequence[str]) -> object:
        return BARE

    def schema(self) -> dict[str, Any] | None:
        return None

    def merge(self, values: Sequence[str], names: Vocabulary) -> Sequence[str]:
        """The values of one entry that stands for several, giving no more than they did."""
        return values

    def not_shared(self, entries: Sequence[Sequence[str]]) -> Sequence[str]:
        """The values that would give more in one entry than they do in these."""
        return ()

    def combined(self, values: Mapping[str, Place]) -> Mapping[str, Place]:
        """What an entry gives, where one of its values bears on the others."""
        return values

    def targets(self, value: str, names: Vocabulary) -> Sequence[str]:
        return (value,)

    def group(self, value: str) -> str:
        """The group of repos that the value names, if it does."""
        return ""

    def entry(self, name: str, values: Sequence[str]) -> str:
        """The entry as a line of YAML."""
        written = self.write(values)
        return name if written is BARE else f"{name}: {flow(written)}"


class Valued(Parameters):
    """Parameters that carry values, under the first of `keys` or, without keys, directly."""

    bare = False
    noun = "value"

    def value(self, text: str, names: Vocabulary) -> str:
        """The value in its canonical spelling. Raises BadValueError."""
        raise NotImplementedError

    def shown(self, value: str) -> str:
        return show(value)

    def unwrap(self, given: object, place: Place, parsed: Parsed) -> tuple[object, Place]:
        if not isinstance(given, dict) or not given:
            if self.keys and given is not BARE and given:
                message = f"{parsed.name} takes its {self.noun} under the key {self.keys[0]}."
                parsed.fault("bad-parameters", place, message)
            return given, place
        unknown = [key for key in given if key not in self.keys]
        for key in unknown:
            if ":" in str(key):
                parsed.fault(MISSING_SPACE[0], (*place, key), *MISSING_SPACE[1:])
            else:
                message = f"{parsed.name} has no parameter {show(key)}."
                parsed.fault("unknown-parameter", (*place, key), message)
        if self.keys and self.keys[0] in given:
            return given[self.keys[0]], (*place, self.keys[0])
        # A lone key may be a misspelling. "except" or "deny" would mean the opposite.
        if len(unknown) == 1 and not re.search("not|ex|den|block|but", str(unknown[0]).lower()):
            return given[unknown[0]], (*place, unknown[0])
        return None, place

    def missing(self, place: Place, parsed: Parsed) -> None:
        if not parsed.faults:
            parsed.fault("missing-parameters", place, f"{parsed.name} names no {self.noun}.")

    def add(self, item: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if isinstance(item, bool) or not isinstance(item, str | int | float):
            message = f"{parsed.name} has {show(item)} in place of a {self.noun}."
            parsed.fault("bad-parameters", place, message)
            return
        try:
            value = self.value(clean(str(item)), names)
        except BadValueError as error:
            parsed.fault(error.code, place, error.message, "" if error.repair else error.fix)
            if error.repair and error.repair not in parsed.values:
                parsed.values[error.repair] = place
                parsed.guesses += (error.repair,)
            return
        if value in parsed.values and value not in parsed.guesses:
            parsed.fault("duplicate-item", place, f"{parsed.name} lists {self.shown(value)} twice.")
        parsed.values.setdefault(value, place)

    def object_schema(self, **properties: object) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": properties,
            "required": [self.keys[0]],
            "additionalProperties": False,
        }


class Listed(Valued):
    """A list of at least one value, none of them twice."""

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        items, place = self.unwrap(given, place, parsed)
        if items is BARE or not items:
            self.missing(place, parsed)
        elif isinstance(items, list | tuple):
            for index, item in enumerate(items):
                self.add(item, (*place, index), names, parsed)
        else:
            if not parsed.faults:
                message = f"{parsed.name} takes a list, even for one {self.noun}."
                parsed.fault("bad-parameters", place, message)
            if isinstance(items, str):
                for item in items.split(","):
                    self.add(item, place, names, parsed)

    def write(self, values: Sequence[str]) -> object:
        return {self.keys[0]: list(values)} if self.keys else list(values)

    def list_schema(self, pattern: str) -> dict[str, Any]:
        items = {"type": "string", "pattern": f"^(?:{pattern})$"}
        return {"type": "array", "items": items, "minItems": 1, "uniqueItems": True}


class Single(Valued):
    """One value under one key."""

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        item, place = self.unwrap(given, place, parsed)
        if item is BARE or item is None or item == {}:
            self.missing(place, parsed)
        else:
            self.add(item, place, names, parsed)

    def write(self, values: Sequence[str]) -> object:
        return {self.keys[0]: values[0]}


class Profile(Single):
    bare = True
    keys = ("profile",)
    noun = "profile"
    example = (DEFAULT_PROFILE,)

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if given is BARE:
            parsed.values[DEFAULT_PROFILE] = place
        else:
            super().read(given, place, names, parsed)

    def value(self, text: str, names: Vocabulary) -> str:
        if text in names.profiles or "shell_profiles" in names.unread:
            return text
        fix = f"Use {listing(map(flow, names.profiles), 'or', most=8)}."
        message = f"Unknown shell profile {show(text)}."
        raise BadValueError("unknown-profile", message, fix, names.profile_speller.nearest(text))

    def merge(self, values: Sequence[str], names: Vocabulary) -> Sequence[str]:
        return sorted(values, key=lambda value: -len(self.targets(value, names)))[:1]

    def targets(self, value: str, names: Vocabulary) -> Sequence[str]:
        return names.profiles.get(value, ())

    def schema(self) -> dict[str, Any]:
        return self.object_schema(profile={"type": "string", "examples": ["basic", "node"]})


class Amount(Single):
    keys = ("usd",)
    noun = "sum"
    example = ("5",)

    def value(self, text: str, names: Vocabulary) -> str:
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) or not float(text):
            message = f"{show(text)} is not a sum of dollars above 0."
            raise BadValueError("bad-value", message, "Give a plain number, such as 5.")
        return str(float(text)).removesuffix(".0")

    def schema(self) -> dict[str, Any]:
        return self.object_schema(usd={"type": "number", "exclusiveMinimum": 0})
