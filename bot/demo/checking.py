"""What the demo's steps check on the forge.

A refusal counts only with the forge's own reason for it, so that a broken token or a missing repo
cannot pass for a working rule.
"""

import re
import time
from subprocess import CompletedProcess

import httpx

from bot.demo.office import POLICY
from bot.demo.person import Person
from bot.demo.process import wait_for
from bot.errors import BotError

_MARKER = "<!-- policybot:review -->"

Attempt = CompletedProcess[str] | httpx.Response
"""A git push, or a call to the forge's API."""


def approve(number: int, *reviewers: Person) -> None:
    """Returns when the bot's status has counted them."""

    def state() -> str | None:
        return (reviewers[0].status(POLICY, number) or {}).get("status")

    # An approval counts only after the effect is on show, by a clock of whole seconds.
    wait_for(state, "the bot's review")
    time.sleep(1)
    for reviewer in reviewers:
        reviewer.approve(POLICY, number)
    wait_for(lambda: state() == "success", "the approval")


def receipt(reader: Person, number: int) -> str:
    return wait_for(
        lambda: re.search(r"^\W*Receipt.*", _comment(reader, number), re.MULTILINE | re.DOTALL),
        "the receipt",
    )[0]


def accepted(attempt: Attempt) -> None:
    went_through, answer = _outcome(attempt)
    if not went_through:
        raise BotError(f"The forge should have accepted this, and answered: {answer}")


def refusal(attempt: Attempt, reason: str) -> str:
    """The line in which the forge refuses `attempt` for `reason`."""
    went_through, answer = _outcome(attempt)
    if went_through:
        raise BotError("The forge should have refused this, and accepted it.")
    for line in answer.splitlines():
        if reason.lower() in line.lower():
            return line.strip()
    raise BotError(f'The forge refused this, but not with "{reason}": {answer}')


def _outcome(attempt: Attempt) -> tuple[bool, str]:
    if isinstance(attempt, CompletedProcess):
        return attempt.returncode == 0, attempt.stderr
    if attempt.is_success:
        return True, ""
    return False, f"HTTP {attempt.status_code}: {attempt.json()['message']}"


def review(reader: Person, number: int, state: str, *words: str) -> str:
    """The bot's comment, once its review has ended in `state` and mentions `words`."""
    comment = wait_for(lambda: _comment(reader, number), "the bot's comment")
    status = wait_for(lambda: reader.status(POLICY, number), "the bot's status")
    if status["status"] != state:
        raise BotError(f"The review is {status['status']}, not {state}:\n{comment}")
    if missing := [word for word in words if word not in comment]:
        raise BotError(f"The bot's comment does not mention {', '.join(missing)}:\n{comment}")
    return comment


def _comment(reader: Person, number: int) -> str:
    """The text of the bot's one comment; empty until there is one."""
    bodies = [each["body"] for each in reader.comments(POLICY, number) if _MARKER in each["body"]]
    if len(bodies) > 1:
        raise BotError(f"The bot wrote {len(bodies)} comments on {POLICY}#{number}, not one.")
    return "".join(bodies)
