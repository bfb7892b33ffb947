"""How a policy is stored: compressed JSON that names its version.

Rows are never rewritten. An older one is brought up to date as it is read, by the steps in
`_UPGRADES`, and must then hold exactly the fields that a policy has today. So no default of
today's fills a gap in an old row, and no renamed field is dropped.
"""

import zlib
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from bot.errors import BotError
from policy_schema import Policy

Document = dict[str, Any]


def _with_roles_and_rules(document: Document) -> Document:
    return {
        **document,
        "office": document["office"] | {"repo_groups": {}, "roles": {}, "owners": [], "rules": {}},
        "agents": {
            slug: agent | {"extends": None, "groups": {}}
            for slug, agent in dict(document["agents"]).items()
        },
        "office_lines": {},
    }


def _with_forge_access(document: Document) -> Document:
    return {**document, "office": document["office"] | {"forge_access": "direct"}}


def _with_mcp_servers(document: Document) -> Document:
    return {**document, "office": document["office"] | {"mcp_servers": {}}}


# The first turns version 1 into 2, and so on. Each writes out the values that older rows meant.
_UPGRADES: tuple[Callable[[Document], Document], ...] = (
    _with_roles_and_rules,
    _with_forge_access,
    _with_mcp_servers,
)
VERSION = 1 + len(_UPGRADES)


class UnreadablePolicyError(BotError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"a policy in the database cannot be read: {why}; go back to the policybot that "
            "wrote it, or restore a backup"
        )


def pack(policy: Policy) -> bytes:
    return zlib.compress(to_json({"version": VERSION, **_document(policy)}))


@lru_cache(maxsize=4)
def unpack(data: bytes) -> Policy:
    try:
        document = dict(from_json(zlib.decompress(data)))
        # Release 0.1.0 wrote version 1 without saying so.
        version = document.pop("version", 1)
        if version > VERSION:
            raise BotError(
                f"the database holds a policy in format {version}, from a newer policybot, and "
                f"this one reads up to {VERSION}; upgrade this one"
            )
        for upgrade in _UPGRADES[version - 1 :]:
            document = upgrade(document)
        policy = _adapter().validate_python(document)
    except (zlib.error, ValueError, TypeError, KeyError):
        raise UnreadablePolicyError("it is damaged, or not valid in this version") from None
    if field := next(_unmatched(document, _document(policy)), None):
        raise UnreadablePolicyError(f"this version and the row disagree on the field {field}")
    return policy


def _document(policy: Policy) -> Document:
    document: Document = _adapter().dump_python(policy, mode="json")
    return document


def _unmatched(stored: Document, read: Document) -> Iterator[str]:
    """The keys, at any depth, that only one of the two has."""
    if stored.keys() != read.keys():
        yield from sorted(stored.keys() ^ read.keys())
    for key, value in stored.items():
        if isinstance(value, dict) and isinstance(other := read.get(key), dict):
            yield from (f"{key}.{inner}" for inner in _unmatched(value, other))


@cache
def _adapter() -> TypeAdapter[Policy]:
    return TypeAdapter(Policy)
