"""Tells someone who comes too late what became of a request, or of its window."""

from datetime import datetime

from bot.clock import stamp
from bot.office.operation import RefusalError
from bot.store import Session, ledger, requests
from bot.store.requests import ApprovalRequest


def already_decided(session: Session, request: ApprovalRequest) -> RefusalError:
    which = f"Request {request.id} of {request.agent}"
    if request.decided_by and request.decided_at:
        text = f"{which} was already {request.state} by {request.decided_by}"
        text += f" on {_when(request.decided_at)}"
        text += f', with the note: "{request.note}"' if request.note else ", with no note."
    elif event := requests.event_of(session, request, "approval.cancelled"):
        text = f"{which} was cancelled on {_when(event.at)}: {_why(event)}."
    else:
        # Cancelled before the ledger kept why.
        text = f"{which} was cancelled, because {request.agent} was suspended or had left."
    return RefusalError(
        409,
        "conflict",
        text,
        state=request.state,
        decided_by=request.decided_by,
        decided_at=stamp(request.decided_at),
        note=request.note,
    )


def window_end(session: Session, window: ApprovalRequest) -> str | None:
    """None while it is open, and for a request that never was a window."""
    event = requests.event_of(session, window, "capability.window.closed")
    if event is None or window.ends_at is None:
        return None
    return f"Window {window.id} of {window.agent} ended on {_when(window.ends_at)}: {_why(event)}."


def _why(event: ledger.Event) -> str:
    why = event.text.rpartition(": ")[2]
    return why if event.actor == ledger.BOT else f"{why} ({event.actor})"


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
