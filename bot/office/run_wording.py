"""The words for a run's record that the command line and the desk share."""

from collections import Counter
from datetime import datetime

from bot.clock import now
from bot.office.operation import Result
from bot.store import ledger
from policy_schema.model.durations import in_words

DETAILS = {
    "erased": "Its prompt, tool calls and closing words were erased with age.",
    "never-kept": (
        "It is from before records were kept, so it has no prompt, commit or tool calls. "
        "What follows is all that its agent did in that time, with any token."
    ),
}
ON_DIRECT = (
    "This run held a forge token (forge_access: direct), so it could push without passing the "
    "office. Only the forge knows what it pushed that way."
)


def moment(at: str) -> str:
    return f"{datetime.fromisoformat(at):%Y-%m-%d %H:%M:%S}"


def clock(at: str) -> str:
    return f"{datetime.fromisoformat(at):%H:%M:%S}"


def duration(run: Result) -> str:
    until = datetime.fromisoformat(run["ended_at"]) if run["ended_at"] else now()
    seconds = max(0, int((until - datetime.fromisoformat(run["started_at"])).total_seconds()))
    return in_words(seconds / 3600)


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def cost(run: Result) -> str:
    if run["cost_usd"] is None:
        return "unknown" if run["ended_at"] else "not reported yet"
    caveat = " at its last report" if run["ended_at"] else " so far"
    return dollars(run["cost_usd"]) + caveat * (not run["cost_is_final"])


def ending(run: Result) -> str:
    """It follows the run's name."""
    if run["state"] == "stopping":
        return f"is being stopped: {run['stop_reason']}"
    return str(run["outcome"] or "is running")


def tally(run: Result) -> str:
    """Of its tool calls."""
    counts = Counter(call["outcome"] for call in run["calls"]).most_common()
    counts += [("not kept", run["calls_not_kept"])]
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts if count)


def deed(run: Result, event: Result) -> str:
    """An event's text, without the name that each would start with."""
    text: str = event["text"]
    if event["kind"].startswith("proposal."):
        return f"{event['kind'].removeprefix('proposal.')} a proposal: {text}"
    if event["kind"] == "run.denied":
        return text.removeprefix(f"{run['agent']} was refused ")
    if event["kind"].startswith("issue."):
        did, _, issue = text.rpartition(" ")
        text = f"{did} issue {issue}"
    return text.removeprefix(f"{run['agent']} ").removeprefix(f"{run['agent']}: ")


def someone_else(run: Result, event: Result) -> bool:
    """Whether its actor is worth naming."""
    return event.get("actor") not in (None, run["agent"], ledger.BOT)


def address(event: Result) -> str:
    """Of its pull request or issue, as the forge gave it."""
    url = event.get("url") or event.get("data", {}).get("url") or ""
    return url if url.startswith(("https://", "http://")) else ""


def left_out(run: Result) -> str:
    counts = (f"{count:,} more of {kind}" for kind, count in run["events_not_shown"].items())
    return ", ".join(counts)
