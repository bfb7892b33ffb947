"""The catalog in the words of an office's `forge_access`.

`builtin` speaks of a run that holds a forge token. On `gateway` some entries give less, and say so.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from policy_schema.catalog import CATALOG, Capability, pushing
from policy_schema.catalog.builtin import BRANCHES, GIT_IS_A_SHELL, REVIEWS
from policy_schema.model.models import Office

_COMMIT_MESSAGES = (
    "A commit message that it pushes to its vault can close or reopen an issue wherever its forge "
    "account can write. An account that agents share can write wherever any of them does."
)
_ON_GATEWAY: dict[str, dict[str, Any]] = {
    "vault.write": {
        "warnings": lambda target: (*CATALOG["vault.write"].warnings(target), _COMMIT_MESSAGES)
    },
    "forge.read": {"doc": "Clone the listed repos and see their pull requests."},
    "forge.write": {
        "doc": (
            "Push its own branches to the listed repos and open pull requests. It can create a "
            "branch, and update or delete one that it created. It cannot push the default branch, "
            f"anyone else's branch or a tag. `via` is optional. {BRANCHES} "
            + " ".join(pushing.GATEWAY_STAKES)
        ),
        "sentence": pushing.by_gateway,
        "limit": "cannot push the default branch, anyone else's branch or a tag",
        "warnings": lambda target: (GIT_IS_A_SHELL, *pushing.glob_warnings(target)),
        "stakes": pushing.GATEWAY_STAKES,
    },
    "forge.review": {"doc": REVIEWS, "limit": "cannot approve", "stakes": ()},
}
GATEWAY_CATALOG: Mapping[str, Capability] = {
    name: replace(capability, **_ON_GATEWAY[name]) if name in _ON_GATEWAY else capability
    for name, capability in CATALOG.items()
}


def catalog_for(by_gateway: bool) -> Mapping[str, Capability]:
    return GATEWAY_CATALOG if by_gateway else CATALOG


def sentence(office: Office, name: str, targets: Sequence[str], agent: str | None = None) -> str:
    """Without `agent` it is true of any agent."""
    text = catalog_for(office.by_gateway)[name].sentence(targets)
    return text.replace(pushing.ANY_SLUG, agent) if agent else text
