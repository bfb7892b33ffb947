"""Takes a bearer's call through the gate, each step on the threads that are meant for it."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from bot.office.admin import agent_suspend
from bot.office.gate import Gate, saying_who_is_still_active
from bot.office.operation import Call, Operation, Result
from bot.office.runners import run_report
from bot.office.stops import is_stop, may_stop


async def identify(gate: Gate, authorization: str | None, operation: str = "") -> Call:
    pool = gate.threads.stop_lookups if may_stop(operation) else gate.threads.lookups
    suspending = operation == agent_suspend.name
    with saying_who_is_still_active(gate.bot) if suspending else nullcontext():
        return await pool.run(authorization or "", gate.identify, authorization)


async def admit(gate: Gate, call: Call, operation: Operation, name: str = "") -> None:
    """Counted as it arrives, so that no more calls queue than the allowance lets in."""
    gate.count_for(call, operation)
    if not operation.is_open_to(call.caller):
        # The refusal is written to the ledger, which may have to wait.
        await gate.threads.calls.run(
            call.caller.key, gate.require, call, name or operation.name, operation.capabilities
        )


async def perform(
    gate: Gate,
    authorization: str | None,
    call: Call,
    operation: Operation,
    arguments: Mapping[str, Any],
) -> Result:
    pool = gate.threads.stops if is_stop(operation, arguments) else gate.threads.calls
    if operation is run_report:
        pool = gate.threads.reports
    return await pool.run(call.caller.key, gate.perform_as, authorization, operation, arguments)
