"""Follows a running client: shows its work, ledgers its denials, and says when it must stop."""

import json
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from bot.context import Bot
from bot.runs.client import EXITED, Client, Event, without
from bot.runs.launch import Launch
from bot.store import current, ledger, runs
from policy_schema.catalog.powers import holds
from policy_schema.model.policy import line_key
from policy_schema.model.problems import printable

FINISHED = "finished"
_LOOK_SECONDS = 0.5
_LAST_WORDS_SECONDS = 5.0


@dataclass(frozen=True)
class Console:
    # What the agent says; and what it does, with the harness's own remarks.
    say: Callable[[str], None]
    note: Callable[[str], None]


@dataclass
class Watch:
    bot: Bot
    launch: Launch
    run_id: int
    console: Console
    secrets: Collection[str]
    cost: float | None = None
    _calls: dict[str, str] = field(default_factory=dict)
    _denied: set[str] = field(default_factory=set)

    def follow(self, client: Client, seconds: float, cut_off: Callable[[], None]) -> str:
        """Returns how the run ended. `cut_off` takes its tokens when it has to be stopped."""
        deadline, next_look = time.monotonic() + seconds, 0.0
        try:
            while True:
                if time.monotonic() >= next_look:
                    next_look = time.monotonic() + _LOOK_SECONDS
                    late = "it reached its time limit" if time.monotonic() > deadline else None
                    if reason := self.lost_power() or late:
                        break
                event = client.next(_LOOK_SECONDS) or {}
                if reason := self._not_as_launched(event):
                    break
                if outcome := self._take(client, event):
                    return outcome
        except KeyboardInterrupt:
            reason = "it was interrupted"
        # An interrupted client still reports its cost and denials; a killed one would not.
        client.control("interrupt")
        cut_off()
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        while time.monotonic() < deadline and not self._take(client, client.next(0.1) or {}):
            pass
        return f"was stopped: {reason}"

    def lost_power(self) -> str | None:
        agent, was, in_force = self.launch.agent, self.launch.in_force, self.bot.in_force()
        if not in_force.is_active(agent):
            return f"the agent is {in_force.status(agent)}"
        with self.bot.store.begin() as session:
            if runs.get(session, self.run_id).ended_at:
                return "it was taken for dead when its database connection was lost"
            if current.wanted(session, in_force).access_of(agent) is None:
                return "the agent is no longer active on main"
        if in_force.office.by_gateway and not was.office.by_gateway:
            return "the office has moved to the gateway"
        held = in_force.powers(agent)
        if lost := sorted(power for power in was.powers(agent) if not holds(held, power)):
            return f"the agent no longer holds {line_key(lost[0])}"
        before, after = (
            (p.agents[agent].run.mode, p.office.host, p.office.adopt.get(agent))
            for p in (was.policy, in_force.policy)
        )
        return (
            None if before == after else "its run mode, its account or the host's settings changed"
        )

    def _not_as_launched(self, event: Event) -> str | None:
        if event.get("subtype") != "init":
            return None
        settings = self.launch.settings
        if event.get("permissionMode") != settings["permissions"]["defaultMode"]:
            return "the client is in another permission mode"
        if "sandbox" in settings and event.get("sandbox_enabled") is False:
            return "the client's sandbox is off"
        if any(server.get("status") == "failed" for server in event.get("mcp_servers", ())):
            self.console.note(
                "The office's tools cannot be reached; is `policybot serve` at office_url?"
            )
        return None

    def _take(self, client: Client, event: Event) -> str | None:
        """The outcome, if this event is the last."""
        if event is EXITED:
            return f"failed: {client.last_words(self.secrets)}"
        if event.get("type") == "result":
            self.cost = event.get("total_cost_usd")
            for denial in event.get("permission_denials", ()):
                self._deny(denial["tool_use_id"])
            if event.get("subtype") == "error_max_budget_usd":
                return "was stopped: it reached its budget"
            why = self._clean(str(event.get("result") or event.get("subtype")))[:300]
            return f"failed: {printable(why)}" if event.get("is_error") else FINISHED
        if event.get("subtype") == "permission_denied":
            self._deny(event.get("tool_use_id", ""))
        message = event.get("message")
        content = message.get("content") if isinstance(message, dict) else None
        for block in content if isinstance(content, list) else ():
            self._block(block, spoken=event.get("type") == "assistant")
        return None

    def _block(self, block: dict[str, Any], *, spoken: bool) -> None:
        if block.get("type") == "text" and spoken:
            self.console.say(
                "\n".join(map(printable, self._clean(block["text"]).expandtabs().splitlines()))
            )
        elif block.get("type") == "tool_use":
            given = self._clean(json.dumps(block["input"], ensure_ascii=False))
            self._calls[block["id"]] = call = printable(f"{block['name']} {given}"[:300])
            self.console.note(f"> {call}")
        elif block.get("is_error") and "No such tool available" in str(block.get("content")):
            # A tool that is denied outright is not offered, and the client lists no denial for it.
            self._deny(block["tool_use_id"])

    def _deny(self, call_id: str) -> None:
        if call_id in self._denied or call_id not in self._calls:
            return
        self._denied.add(call_id)
        agent, call = self.launch.agent, self._calls[call_id]
        self.console.note(f"Denied: {call}")
        with self.bot.store.begin() as session:
            facts: dict[str, Any] = {"run": self.run_id, "tool": call.partition(" ")[0]}
            ledger.record(
                session,
                "run.denied",
                f"{agent} was refused {call}",
                agent=agent,
                actor=agent,
                **facts,
            )

    def _clean(self, text: str) -> str:
        return without(self.secrets, text)
