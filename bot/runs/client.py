"""The Claude Code process, spoken to in its stream of JSON lines."""

import json
import os
import queue
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from bot.errors import BotError
from bot.masking import masked
from policy_schema.claude.launch import not_accepted
from policy_schema.model.problems import listing, printable

Event = dict[str, Any]
# Takes a command, and the folder that it starts in.
Reword = Callable[[str, str], str]

EXITED: Event = {"type": "exited"}
_START_SECONDS = 120


class Client:
    def __init__(self, process: subprocess.Popen[bytes], errors: Path, lifeline: int) -> None:
        self._process, self._errors, self._lifeline = process, errors, lifeline
        self._events: queue.Queue[Event] = queue.Queue(1000)
        self._reword: Reword = lambda command, _: command
        threading.Thread(target=self._listen, args=[process.stdout], daemon=True).start()

    def send(self, message: Mapping[str, Any]) -> None:
        assert self._process.stdin
        # If it has gone, the next event says so.
        with suppress(OSError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def live_for(self, seconds: float) -> None:
        """The shim's watchdog ends it then, even if this process is frozen."""
        with suppress(OSError):
            os.write(self._lifeline, struct.pack("d", seconds))

    def control(self, subtype: str, **fields: Any) -> None:
        request = {"subtype": subtype, **fields}
        self.send({"type": "control_request", "request_id": subtype, "request": request})

    def reword_commands(self, reword: Reword) -> None:
        """Each call of Bash goes through `reword`, and only then is judged by the rules."""
        self._reword = reword
        hook = {"matcher": "Bash", "hookCallbackIds": ["reword"]}
        self.control("initialize", hooks={"PreToolUse": [hook]})

    def next(self, patience: float) -> Event | None:
        try:
            event = self._events.get(timeout=patience)
        except queue.Empty:
            return None
        if event.get("request", {}).get("subtype") == "hook_callback":
            self._answer_hook(event)
        return event

    def _answer_hook(self, event: Event) -> None:
        call = event["request"]["input"]
        given = call["tool_input"]
        reworded = {**given, "command": self._reword(given["command"], call["cwd"])}
        # It holds no `permissionDecision`, which would take the place of the rules.
        output = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": reworded}}
        response = {"subtype": "success", "request_id": event["request_id"], "response": output}
        self.send({"type": "control_response", "response": response})

    def check_settings(self, settings: Mapping[str, Any], secrets: Iterable[str]) -> None:
        """One bad value makes the client drop every rule and carry on, so ask what it took."""
        self.control("get_settings")
        deadline = time.monotonic() + _START_SECONDS
        while (event := self.next(1) or {}).get("type") != "control_response":
            if event is EXITED or time.monotonic() > deadline:
                raise BotError(f"Claude Code did not start: {self.last_words(secrets)}")
        reply = event["response"].get("response") or {}
        faults = [str(error) for error in reply.get("errors") or ()]
        if faults := faults or not_accepted(dict(settings), reply.get("effective")):
            raise BotError(
                "Claude Code did not accept the settings, so nothing ran: "
                f"{listing(faults, most=3)}"
            )

    def last_words(self, secrets: Iterable[str]) -> str:
        words = masked(self._errors.read_text(errors="replace"), secrets)
        return printable(" ".join(words.split()))[-400:] or "it gave no reason"

    def _listen(self, output: IO[bytes]) -> None:
        for line in output:
            with suppress(ValueError):
                if isinstance(event := json.loads(line), dict):
                    self._events.put(event)
        self._events.put(EXITED)


@contextmanager
def started(
    command: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    credentials: Mapping[str, str],
    errors: Path,
) -> Iterator[Client]:
    """The client and all that it started end with the block."""
    shim = [sys.executable, "-I", "-S", str(Path(__file__).with_name("shim.py"))]
    # The shim's watchdog sees this pipe close when this process dies, however it dies.
    watched, lifeline = os.pipe()
    with errors.open("wb") as stderr:
        pipes: dict[str, Any] = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": stderr,
            "pass_fds": [watched],
        }
        process = subprocess.Popen(
            [*shim, str(watched), *command],
            cwd=cwd,
            env=environment,
            start_new_session=True,
            **pipes,
        )
    os.close(watched)
    os.set_blocking(lifeline, False)
    try:
        client = Client(process, errors, lifeline)
        client.send(credentials)
        yield client
    finally:
        # Asked first, so that it ends its commands and clears the sandbox's placeholder files.
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(lifeline)
