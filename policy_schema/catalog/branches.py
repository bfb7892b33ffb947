"""Which branches an agent may push through the gateway."""

import re
from collections.abc import Iterable

from policy_schema.catalog.powers import holds
from policy_schema.model.policy import Power


def pushable(powers: Iterable[Power], slug: str, repo: str) -> tuple[str, ...]:
    return (f"{slug}/**",) if holds(powers, Power("forge.write", repo)) else ()


def matches(pattern: str, branch: str) -> bool:
    parts = (map(re.escape, part.split("*")) for part in pattern.split("**"))
    return re.fullmatch(".*".join("[^/]*".join(part) for part in parts), branch) is not None
