"""Follows a running client: shows its work, notes it for the record, and stops it when told."""

import json
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from bot.masking import masked, shortened
from bot.run_messages import (
    FINISHED,
    LONGEST_NAME,
    LONGEST_TARGET,
    LONGEST_TEXT,
    TIME_LIMIT,
    CallOutcome,
    ToolCall,
)
from bot.runs import calls
from bot.runs.client import EXITED, Client, Event
from bot.runs.launch import Launch
from bot.runs.lease import Lease
from policy_schema.model.problems import printable

_LOOK_SECONDS = 0.25
_LAST_WORDS_SECONDS = 5.0
# A reply's cost is added up a little after the reply is shown.
_COST_SETTLES_SECONDS = 2.0


@dataclass(frozen=True)
class Console:
    # What the agent says; and what it does, with the harness's own remarks. Neither may block.
    say: Callable[[str], object]
    note: Callable[[str], object]

    def warn(self, text: str) -> None:
        self.note(f"Warning: {printable(text)}.")


def as_shown(text: str, secrets: Collection[str]) -> str:
    """Its lines, without secrets or control characters."""
    return "\n".join(map(printable, masked(text, secrets).expandtabs().splitlines()))


@dataclass
class Watch:
    launch: Launch
    lease: Lease
    console: Console
    secrets: Collection[str]
    # By the client's id: as the record has it, and as it was shown.
    _calls: dict[str, tuple[ToolCall, str]] = field(default_factory=dict)
    _made: int = 0
    _cost_settles_at: float = 0.0
    _asking_cost: bool = False

    def follow(self, client: Client, seconds: float) -> str:
        """Returns how the run ended."""
        deadline, next_look = time.monotonic() + seconds, 0.0
        try:
            while True:
                if time.monotonic() >= next_look:
                    next_look = time.monotonic() + _LOOK_SECONDS
                    late = TIME_LIMIT if time.monotonic() > deadline else None
                    if reason := self.lease.reason_to_stop or late:
                        break
                    client.live_for(self.lease.seconds_left)
                    self._ask_cost(client)
                event = client.next(_LOOK_SECONDS) or {}
                if reason := self._not_as_launched(event):
                    break
                if outcome := self._take(client, event):
                    lost = event is EXITED and self.lease.reason_to_stop
                    return f"was stopped: {lost}" if lost else outcome
        except KeyboardInterrupt:
            reason = "it was interrupted"
        # An interrupted client still reports its cost and denials; a killed one would not.
        client.control("interrupt")
        self.lease.give_up(reason)
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        while time.monotonic() < deadline and not self._take(client, client.next(0.1) or {}):
            pass
        return f"was stopped: {reason}"

    def _ask_cost(self, client: Client) -> None:
        """By itself it tells only at its end, and a run that died would count as free."""
        if self._cost_settles_at and not self._asking_cost:
            self._asking_cost = True
            if time.monotonic() > self._cost_settles_at:
                self._cost_settles_at = 0.0
            client.control("get_usage", skip_behaviors=True)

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
            self._costs(event)
            for denial in event.get("permission_denials", ()):
                self._came_to(denial["tool_use_id"], "denied")
            if event.get("subtype") == "error_max_budget_usd":
                return "was stopped: it reached its budget"
            why = self._line(str(event.get("result") or event.get("subtype")), 300)
            return f"failed: {why}" if event.get("is_error") else FINISHED
        if (reply := event.get("response", {})).get("request_id") == "get_usage":
            self._asking_cost = False
            self._costs((reply.get("response") or {}).get("session") or {})
        if event.get("subtype") == "permission_denied":
            self._came_to(event.get("tool_use_id", ""), "denied")
        message = event.get("message")
        content = message.get("content") if isinstance(message, dict) else None
        for block in content if isinstance(content, list) else ():
            self._cost_settles_at = time.monotonic() + _COST_SETTLES_SECONDS
            self._block(block, spoken=event.get("type") == "assistant")
        return None

    def _costs(self, totals: Event) -> None:
        if isinstance(cost := totals.get("total_cost_usd"), int | float):
            self.lease.cost = max(cost, self.lease.cost or 0)

    def _block(self, block: dict[str, Any], *, spoken: bool) -> None:
        if block.get("type") == "text" and spoken:
            self.console.say(words := as_shown(block["text"], self.secrets))
            self.lease.closing = shortened(words, LONGEST_TEXT)
        elif block.get("type") == "tool_use":
            self._made += 1
            name, given = block["name"], block["input"]
            call = ToolCall(
                number=self._made,
                tool=self._line(name, LONGEST_NAME),
                target=self._line(calls.target_of(name, given), LONGEST_TARGET),
            )
            shown = self._line(f"{name} {json.dumps(given, ensure_ascii=False)}", 300)
            self._calls[block["id"]] = call, shown
            self.lease.note(call)
            self.console.note(f"> {shown}")
        elif block.get("type") == "tool_result" and block.get("tool_use_id") in self._calls:
            call_id = block["tool_use_id"]
            self._came_to(call_id, calls.outcome_of(self._calls[call_id][0].tool, block))

    def _came_to(self, call_id: str, outcome: CallOutcome) -> None:
        if call_id not in self._calls or self._calls[call_id][0].outcome == "denied":
            return
        call, shown = self._calls[call_id]
        self._calls[call_id] = (call := call.model_copy(update={"outcome": outcome})), shown
        self.lease.note(call)
        if outcome == "denied":
            self.console.note(f"Denied: {shown}")

    def _line(self, text: str, most: int) -> str:
        return shortened(printable(masked(text, self.secrets)[: most + 1]), most)
