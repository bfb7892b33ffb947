"""The digest that the first release put in its statuses, so that an upgrade voids no approval.

That release hashed some phrases. They are rebuilt here from an effect's values, and must never
change: tests/release_digests holds them to what the release computed. An effect that holds anything
the release could not express has no such digest, so an old status never vouches for it.
"""

import hashlib
import json

from policy_schema.catalog.globs import glob_in
from policy_schema.diff import Change, Diff
from policy_schema.diff.changes import Value

# The changes whose values the release hashed as they are.
_PLAIN = frozenset({
    "vault.write", "mail.send", "mail.read", "office.read", "forge.read", "forge.write",
    "hr.propose", "artifact.publish", "approval.request", "net.egress", "shell",
    "run.mode", "run.model", "instructions", "account",
    "host.sandbox", "host.state_dir", "host.homes_dir", "forge_url", "office_url",
})  # fmt: skip
_OFFICE_FIELDS = frozenset({
    "approvers", "leads", "repos", "reviews.medium", "reviews.high", "org", "policy_repo",
    "forge_url", "office_url",
    "host.sandbox", "host.os", "host.state_dir", "host.homes_dir", "host.ca_bundle",
})  # fmt: skip
_OFFICE_MAPPINGS = ("adopt.", "shell_profiles.", "custom_capabilities.")


def first_digest(effect: Diff, number: int, salt: str) -> str | None:
    powers = []
    for change in effect.changes:
        if (hashed := _hashed(change)) is None:
            return None
        powers.append((change.agent, change.capability, change.direction, hashed))
    office = [(change.field, change.old, change.new) for change in effect.office_changes]
    if not all(key in _OFFICE_FIELDS or key.startswith(_OFFICE_MAPPINGS) for key, _, _ in office):
        return None
    text = json.dumps([sorted(powers), sorted(office)], separators=(",", ":"))
    return hashlib.sha256(f"{salt}\n{number}\n{text}".encode()).hexdigest()[:16]


def _hashed(change: Change) -> list[Value] | None:
    match change.capability, change.exact:
        case "status", ["active", account, usd, mode] if budget := _budget(usd, mode):
            return [f"active, {account}, {budget}"]
        case "status", [None | "suspended" | "terminated" as status]:
            return [status or "removed"]
        case "budget", [usd, mode] if budget := _budget(usd, mode):
            return [budget]
        case "forge.read" | "forge.write", _ if change.values or any(map(glob_in, change.targets)):
            return None
    return change.exact if change.capability in _PLAIN else None


def _budget(usd: Value, mode: Value) -> str | None:
    if usd is None and mode is None:
        return "no spending limit"
    kind = {"hard_stop": "a hard stop", "warn": "only a warning"}.get(str(mode))
    return kind and f"{kind} at {str(usd).removesuffix('.0')} USD a day"
