"""All that there is to know about one capability."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from policy_schema.catalog.parameters import Parameters

Risk = Literal["low", "medium", "high"]
Access = Literal["read", "write"]


@dataclass(frozen=True, kw_only=True)
class Capability:
    name: str
    doc: str
    # A verb phrase that reads after both "can now" and "can no longer".
    sentence: Callable[[Sequence[str]], str]
    # The risk of gaining it on one target.
    risk: Callable[[str], Risk] = lambda target: "low"
    # What a review adds when it is gained: a limit that still holds, and for each target what the
    # sentence leaves unsaid.
    limit: str = ""
    warnings: Callable[[str], Iterable[str]] = lambda target: ()
    # Unlike `warnings`, these come again with each new target: they say what is at stake there.
    stakes: tuple[str, ...] = ()
    parameters: Parameters = field(default_factory=Parameters)
    window_only: bool = False
    # For one that is newer than the first release, when an office could still take its name for a
    # custom capability. In such an office the name goes on meaning that.
    yields_name: bool = False

    # What it compiles into. In a rule, {vault} is the vault's path and {target} each target.
    tools: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    deny_without: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    # The access that it grants to each target, which is then a repo, or a glob on one.
    grant: Access | None = None
    opens_hosts: bool = False
    runs_commands: bool = False
    # Together with a grant, this is high risk.
    sends_data_out: bool = False

    # The cover rule: the other targets that include a target, and the capabilities that include
    # this one on the same target.
    wider: Callable[[str], Iterable[str]] = lambda target: ()
    included_in: tuple[str, ...] = ()

    @property
    def caveats(self) -> tuple[str, ...]:
        """The warnings that come with it whatever the target is."""
        return (*self.warnings(""), *self.stakes)
