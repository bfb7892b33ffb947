"""Which branches an agent may push through the gateway."""

from collections.abc import Iterable

from policy_schema.catalog.globs import glob_in, lowered, matches, repo_in
from policy_schema.model.policy import Power

__all__ = ["matches", "pushable"]


def pushable(powers: Iterable[Power], slug: str, repo: str) -> tuple[str, ...]:
    """Its own prefix and then its globs, or nothing without `forge.write` on the repo."""
    held = (lowered(power.target) for power in powers if power.capability == "forge.write")
    globs = {glob_in(target) for target in held if repo_in(target) == repo.lower()}
    own = f"{slug}/**"
    return (own, *sorted(globs - {"", own})) if "" in globs else ()
