"""What `forge_access` means for an agent: what a token gives it, and what it can still reach."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from policy_schema.catalog import CATALOG
from policy_schema.catalog.powers import (
    KINDS_OF_AGENT,
    forge_grants,
    holds,
    meet,
    runs_commands,
)
from policy_schema.claude.hosts import host_and_port
from policy_schema.model.models import Office
from policy_schema.model.policy import Power, Windows
from policy_schema.model.problems import listing

FORGE_TOKEN = "Its commands can read its forge token and reach the forge and the office."
GIT_TOKEN = "Its commands can read a token that is good only for git through the office."


class WayToForge(NamedTuple):
    """All of an office that decides how a run gets to the forge."""

    by_gateway: bool
    sandbox: bool
    # On `gateway` only: the forge's host, and whether the office has that host and its port.
    host: str = ""
    shares_address: bool = False


class TokenUse(NamedTuple):
    # Reads after "can now" and "can no longer".
    text: str
    repos: tuple[str, ...]
    # Each grant as "write on billing".
    values: tuple[str, ...]


def way_to_forge(office: Office) -> WayToForge:
    if not office.by_gateway:
        return WayToForge(False, office.host.sandbox)
    return WayToForge(True, office.host.sandbox, *_address(office.forge_url, office.office_url))


@lru_cache(maxsize=16)
def _address(forge_url: str, office_url: str) -> tuple[str, bool]:
    forge, office = map(host_and_port, (forge_url, office_url))
    host = forge[0].rstrip(".")
    return host, (host, forge[1]) == (office[0].rstrip("."), office[1])


@lru_cache(maxsize=KINDS_OF_AGENT)
def token_use(old: frozenset[Power], new: frozenset[Power], gains: bool = True) -> TokenUse | None:
    """What a forge token, which it `gains` or loses, adds to its grants on both sides."""
    grants = forge_grants(meet(new, old))
    if not grants:
        return None
    written, read = ([r for r in grants if grants[r] == level] for level in ("write", "read"))
    uses = []
    if written:
        uses.append(
            "push tags and any unprotected branch, publish releases, post statuses and reviews, "
            f"and edit people's pull requests and comments on {listing(written)}"
        )
    if read:
        # The scope that lets a token push anywhere, if only to a vault, holds for every repo.
        can_push = any(CATALOG[name].scopes for name, _ in (new if gains else old))
        deeds = "open issues and pull requests, post reviews" if can_push else "open issues"
        uses.append(f"{deeds} and comment on {listing(read)}")
    values = tuple(sorted(f"{level} on {repo.lower()}" for repo, level in grants.items()))
    return TokenUse(f"use a forge token to {', and to '.join(uses)}", tuple(grants), values)


def ending_windows(old: Office, new: Office, windows: Windows) -> Windows:
    """The repos lent for the gateway, which nobody agreed to lend with a forge token."""
    if new.by_gateway or not old.by_gateway:
        return {}
    return {
        slug: grants
        for slug, lent in sorted(windows.items())
        if (grants := frozenset(power for power in lent if CATALOG[power.capability].grant))
    }


def reach_warnings(powers: frozenset[Power], way: WayToForge) -> Iterator[str]:
    commands = runs_commands(powers)
    if commands:
        yield GIT_TOKEN if way.by_gateway else FORGE_TOKEN
    if not way.by_gateway:
        return
    if commands and not way.sandbox:
        why = "the sandbox is off"
    elif commands and way.shares_address:
        why = "the forge has the office's host and port"
    elif holds(powers, Power("net.egress", way.host)):
        why = f"its net.egress covers {way.host}"
    else:
        return
    yield f"It can still reach the forge, though without a token: {why}."
