"""Which calls only take something away. They wait for no other work and for no allowance."""

from collections.abc import Mapping
from typing import Any

from bot.office.admin import agent_suspend, token_revoke
from bot.office.approvals import approval_decide, window_close
from bot.office.operation import Operation

STOPS = frozenset(operation.name for operation in (agent_suspend, window_close, token_revoke))


def may_stop(name: str) -> bool:
    """Before the arguments have arrived."""
    return name in STOPS or name == approval_decide.name


def is_stop(operation: Operation, arguments: Mapping[str, Any]) -> bool:
    if operation is approval_decide:
        return arguments.get("decision") == "deny"
    return operation.name in STOPS
