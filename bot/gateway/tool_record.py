"""Whether an agent may call another server's tool at this moment, and the ledger's record of it.

A call is on record before it leaves, so neither a crash nor a failing database hides one.
"""

from dataclasses import dataclass
from typing import Literal

from bot.forge.wanted import Wanted
from bot.office import tokens
from bot.office.gate import Gate, as_refusals
from bot.office.operation import RefusalError, denied
from bot.store import Session, current, ledger
from bot.store import tokens as stored_tokens
from policy_schema import Power
from policy_schema.catalog.mcp import MCP_USE, offered_name, server_and_tool

CallOutcome = Literal["ok", "error", "failed", "unavailable", "withheld"]


@dataclass(frozen=True)
class ToolUse:
    agent: str
    token_id: int
    target: str

    @property
    def power(self) -> Power:
        return Power(MCP_USE, self.target)

    @property
    def server(self) -> str:
        return server_and_tool(self.target)[0]

    @property
    def tool(self) -> str:
        return server_and_tool(self.target)[1]


def not_granted(target: str) -> RefusalError:
    refusal = denied(f"{offered_name(target)} needs the capability {MCP_USE} on {target}.", MCP_USE)
    refusal.details["target"] = target
    return refusal


class ToolRecord:
    def __init__(self, gate: Gate) -> None:
        self._store, self._uses = gate.bot.store, gate.bot.uses

    def losses(self, *uses: ToolUse) -> dict[ToolUse, RefusalError]:
        """The uses that are no longer allowed, each with its refusal."""
        with as_refusals(), self._store.begin() as session:
            wanted = _wanted(session)
            return {use: loss for use in set(uses) if (loss := _loss(session, wanted, use))}

    def sending(self, use: ToolUse) -> None:
        """Raises unless the call may be made, and is now on record."""
        with as_refusals(), self._store.begin() as session:
            if refusal := _loss(session, _wanted(session), use):
                raise refusal
            _record(session, "mcp.sent", f"{use.agent} is calling {use.target}", use)
        self._uses.note(use.agent, use.power)

    def ended(self, use: ToolUse, outcome: CallOutcome, why: str = "") -> RefusalError | None:
        """Records the call's end. Returns a refusal if the agent has lost the power meanwhile."""
        with as_refusals(), self._store.begin() as session:
            answered = outcome in ("ok", "error")
            refusal = _loss(session, _wanted(session), use) if answered else None
            outcome = "withheld" if refusal else outcome
            text = f"{use.agent} called {use.target}: {outcome}{f' (the server {why})' * bool(why)}"
            _record(session, "mcp.called", text, use, outcome=outcome)
        return refusal


def _wanted(session: Session) -> Wanted:
    return current.wanted(session, current.load(session))


def _loss(session: Session, wanted: Wanted, use: ToolUse) -> RefusalError | None:
    token = stored_tokens.get(session, use.token_id)
    if token is None or tokens.state(token) != "live" or not wanted.is_active(use.agent):
        return RefusalError(401, "unauthorized", "Your token has expired or been revoked.")
    return None if use.power in wanted.powers(use.agent) else not_granted(use.target)


def _record(session: Session, kind: str, text: str, use: ToolUse, **data: str) -> None:
    facts = {"server": use.server, "tool": use.tool, "token": use.token_id, **data}
    ledger.record(session, kind, text, agent=use.agent, actor=use.agent, **facts)
