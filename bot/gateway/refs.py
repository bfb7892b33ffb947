"""What is wrong with a push, as far as its names show. Pure."""

import re
from collections.abc import Sequence

from pygit2 import reference_is_valid_name

from bot.gateway.protocol import Push, RefUpdate
from policy_schema.catalog.branches import matches
from policy_schema.model.problems import listing

MOST_REFS = 100
# The forge's database holds no longer name.
LONGEST_BRANCH = 255

_KINDS = {
    "tags": "tags are pushed by people; push with --no-follow-tags and without --tags",
    "for": "open a pull request with forge_open_pr",
}
# In a person's clone or on the forge, such a branch could be taken for something else.
_MISLEADING = re.compile(r"(refs|origin)/.*|(\w+_)?head|@|[0-9a-f]{40,}|-.*", re.IGNORECASE)


def objections(push: Push, patterns: Sequence[str]) -> dict[str, str]:
    """By ref. `patterns` are the branches that the agent may push."""
    if len(push.updates) > MOST_REFS:
        return for_all(push, f"push at most {MOST_REFS} refs at once")
    if any(option.strip().lower().startswith("repo.") for option in push.options):
        return for_all(push, "an option under repo. changes the repo's settings; push without it")
    found = ((update.ref, _objection(update, patterns)) for update in push.updates)
    return {ref: reason for ref, reason in found if reason}


def for_all(push: Push, reason: str) -> dict[str, str]:
    return {update.ref: reason for update in push.updates}


def _objection(update: RefUpdate, patterns: Sequence[str]) -> str | None:
    allowed = f"you may push only branches that match {listing(patterns, 'or', most=10)}"
    if not update.ref.startswith("refs/heads/"):
        kind = _KINDS.get(update.ref.removeprefix("refs/").partition("/")[0])
        return f"{allowed}: {kind}" if kind else allowed
    name = update.branch
    if not (name.isprintable() and reference_is_valid_name(update.ref)):
        return "this is not a plain name for a branch; choose another"
    if len(name.encode()) > LONGEST_BRANCH:
        return f"a branch's name has at most {LONGEST_BRANCH} bytes; choose another"
    if not any(matches(pattern, name) for pattern in patterns):
        return allowed
    if update.creates and update.deletes:
        # Git would delete whatever has that name by then.
        return "there is no such branch to delete"
    if _MISLEADING.fullmatch(name):
        return "git could take this name for another ref or for a commit; choose another"
    return None
