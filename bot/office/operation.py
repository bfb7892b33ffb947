"""An operation: its name, its route, the capability that unlocks it, and what it does."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from bot.context import Bot
from bot.store.current import InForce
from policy_schema import CATALOG, Power

Result = dict[str, Any]

Line = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\r\n]*$"),
]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Body = Annotated[str, StringConstraints(min_length=1, max_length=60_000)]
Id = Annotated[int, Field(ge=1, le=2**31 - 1)]
Entry = Annotated[
    str | dict[str, Any],
    Field(description='A capability entry: "mail.read", or {"forge.read": {"repos": ["docs"]}}.'),
]


class RefusalError(Exception):
    """The call is not carried out. The message says why, and what would work."""

    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status, self.code, self.details = status, code, details

    def followed_by(self, sentence: str) -> "RefusalError":
        return RefusalError(self.status, self.code, f"{self} {sentence}", **self.details)

    def as_json(self) -> Result:
        return {"error": self.code, "message": str(self), **self.details}


def denied(message: str, capability: str) -> RefusalError:
    return RefusalError(403, "forbidden", message, capability=capability)


def not_found(message: str) -> RefusalError:
    return RefusalError(404, "not-found", message)


def conflict(message: str) -> RefusalError:
    return RefusalError(409, "conflict", message)


def invalid(message: str, **details: Any) -> RefusalError:
    return RefusalError(422, "invalid", message, **details)


def too_many(what: str, wait: int) -> RefusalError:
    return RefusalError(429, "rate-limited", f"{what} Try again in {wait} s.", retry_after=wait)


@dataclass(frozen=True)
class Caller:
    # An agent's slug, or a login.
    name: str
    is_agent: bool
    capabilities: frozenset[str]
    powers: frozenset[Power] = frozenset()
    expires: datetime | None = None
    # The only agents that this caller may learn of. None: all.
    sees: frozenset[str] | None = None
    # When a user's token was made. None for an agent, and at the desk.
    minted: datetime | None = None
    # The logins by which office.yaml may know a user whose account has been renamed. None: `name`.
    known_as: frozenset[str] | None = None
    token_id: int | None = None
    # The agents that a runner's token names.
    runs: frozenset[str] = frozenset()

    def is_among(self, logins: Iterable[str]) -> bool:
        own = {self.name} if self.known_as is None else self.known_as
        return not self.is_agent and not own.isdisjoint(map(str.lower, logins))

    @property
    def key(self) -> str:
        """An agent and a human may share a name."""
        return f"{'agent' if self.is_agent else 'user'}:{self.name}"


@dataclass(frozen=True)
class Call:
    bot: Bot
    now: InForce
    caller: Caller

    @property
    def in_force(self) -> InForce:
        """`now` is its released name."""
        return self.now


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _is_storable(cls, data: Any) -> Any:
        _check_text(data, 0)
        return data


def _check_text(value: Any, depth: int) -> None:
    if depth > 10:
        raise ValueError("the arguments are nested more than 10 deep")
    if isinstance(value, str) and b"\0" in value.encode():
        raise ValueError("text cannot hold a NUL character")
    for part in (
        [*value, *value.values()]
        if isinstance(value, dict)
        else value
        if isinstance(value, list)
        else ()
    ):
        _check_text(part, depth + 1)


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    # Any one of these unlocks it.
    capabilities: tuple[str, ...]
    description: str
    arguments: type[Arguments]
    run: Callable[[Call, Any], Result]

    def is_open_to(self, caller: Caller) -> bool:
        return not caller.capabilities.isdisjoint(self.capabilities)


def operation(
    method: Literal["GET", "POST", "DELETE"], path: str, needs: str | None = None
) -> Callable[[Callable[[Call, Any], Result]], Operation]:
    """Without `needs` it is an agent's tool, and the catalog says what unlocks it."""

    def declare(run: Callable[[Call, Any], Result]) -> Operation:
        name = run.__name__
        capabilities = (
            (needs,) if needs else tuple(c.name for c in CATALOG.values() if name in c.tools)
        )
        assert capabilities, f"nothing unlocks {name}"
        description = " ".join(inspect.cleandoc(run.__doc__ or "").split())
        return Operation(
            name,
            method,
            f"/api/v1{path}",
            capabilities,
            description,
            get_type_hints(run)["args"],
            run,
        )

    return declare
