"""The buttons: Approve, Deny, End now, Suspend and Resume.

Whether one worked is read back from the database, not taken from its reply. A second click is
refused though the first did the job. A change can be on record while the forge hangs, and a stop
can be on the forge while the database takes no write.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response

from bot.forge.wanted import Scope, grants_of
from bot.office import admin, approvals
from bot.office.gate import as_refusals, saying_who_is_still_active
from bot.office.operation import Operation, RefusalError, Result
from bot.office.stops import is_stop
from bot.store import Session, database, requests, suspensions
from bot.store.requests import ApprovalRequest
from bot.web.api import classed
from bot.web.desk import progress
from bot.web.desk.rendering import Desk, go_to, number
from bot.web.desk.viewer import Viewer
from bot.web.desk.waiting import Errand, forge_is_silent

# How long the browser waits for the forge to follow a change that is on record.
PATIENCE_SECONDS = 3.0
# How long it waits for a change to be on record. A stop needs no forge for that, and is waited for.
LONGEST_SECONDS = 6.0
# Refusals of the sender or of the form, which stand whatever is on record.
_NOT_TRIED = (401, 403, 422)
_DECIDING = classed("signed-in", "approval.decide")
_SUSPENDING = classed("signed-in", "agent:suspend")


@dataclass(frozen=True)
class Press:
    operation: Operation
    arguments: dict[str, Any]
    # The page to go to, if what the button asks for is on record.
    done: Callable[[Session, Viewer], str | None]
    # Whether the operation carries out the chore for this scope itself.
    answers_for: Callable[[Session, Scope], bool] | None = None


def add_routes(router: APIRouter, desk: Desk) -> None:
    @router.post("/requests/{id}", openapi_extra=_DECIDING)
    async def decide(request: Request) -> Response:
        known, fields = await desk.form(request, stop=True)
        decision, given = fields.get("decision"), request.path_params["id"]
        wanted = "approved" if decision == "approve" else "denied"

        def done(session: Session, viewer: Viewer) -> str | None:
            asked = _seen_by(viewer, session, given)
            is_so = asked and (asked.state, asked.decided_by) == (wanted, viewer.call.caller.name)
            return f"/?decided={given}" if is_so else None

        arguments = {"id": given, "decision": decision, "note": fields.get("note")}
        press = Press(approvals.approval_decide, arguments, done)
        return await _answer(desk, request, known, press)

    @router.post("/requests/{id}/close", openapi_extra=_DECIDING)
    async def close_window(request: Request) -> Response:
        (known, _), given = await desk.form(request, stop=True), request.path_params["id"]

        def done(session: Session, viewer: Viewer) -> str | None:
            window = _seen_by(viewer, session, given)
            if window is None or window.open or not window.ends_at:
                return None
            # An owner may end a window of an agent whose page is not theirs to see.
            has_page = _has_page(viewer, window.agent)
            return f"{f'/agents/{window.agent}' if has_page else '/'}?ended={window.id}"

        def answers_for(session: Session, scope: Scope) -> bool:
            window = _seen_by(known, session, given)
            return window is not None and scope == grants_of(window)

        press = Press(approvals.window_close, {"id": given}, done, answers_for)
        return await _answer(desk, request, known, press)

    @router.post("/agents/{agent}/suspend", openapi_extra=_SUSPENDING)
    async def suspend(request: Request) -> Response:
        with saying_who_is_still_active(desk.bot):
            known, fields = await desk.form(request, stop=True)
        arguments = {"agent": request.path_params["agent"], "reason": fields.get("reason")}
        return await _answer(desk, request, known, _switch(known, admin.agent_suspend, arguments))

    @router.post("/agents/{agent}/resume", openapi_extra=_SUSPENDING)
    async def resume(request: Request) -> Response:
        known, _ = await desk.form(request, stop=False)
        arguments = {"agent": request.path_params["agent"]}
        return await _answer(desk, request, known, _switch(known, admin.agent_resume, arguments))


def _seen_by(viewer: Viewer, session: Session, given: str) -> ApprovalRequest | None:
    asked = requests.get(session, number(given) or 0)
    return asked if asked and approvals.may_see(viewer.call, asked) else None


def _has_page(viewer: Viewer, agent: str) -> bool:
    return viewer.sees(agent) and agent in viewer.call.in_force.policy.agents


def _switch(known: Viewer, operation: Operation, arguments: dict[str, Any]) -> Press:
    agent, suspending = arguments["agent"], operation is admin.agent_suspend

    def done(session: Session, viewer: Viewer) -> str | None:
        if not _has_page(viewer, agent):
            return None
        standing = suspensions.get(session, agent)
        if suspending:
            # One with all agents would end when the others are resumed.
            return f"/agents/{agent}" if standing and not standing.with_all else None
        return None if standing else f"/agents/{agent}?resumed=1"

    def answers_for(session: Session, scope: Scope) -> bool:
        return scope.agents == {agent} and bool(done(session, known))

    return Press(operation, arguments, done, answers_for)


async def _answer(desk: Desk, request: Request, known: Viewer, press: Press) -> Response:
    stop, threads = is_stop(press.operation, press.arguments), desk.gate.threads
    # Until the forge has said who they are, under which name, and which agents they see.
    viewer = known

    def read_back() -> str | None:
        with desk.bot.store.begin() as session:
            return press.done(session, viewer)

    def carry_out() -> Result:
        report = desk.call(viewer, press.operation, **press.arguments)
        if press.answers_for:
            progress.keep(desk.bot, report, press.answers_for)
        return report

    try:
        with as_refusals():
            viewer = await desk.entrance.admit(request, known, urgent=stop)
        pool = threads.stops if stop else threads.calls
        errand, waited = Errand(pool, viewer.key, carry_out), 0.0
        while stop or waited < LONGEST_SECONDS:
            await asyncio.wait([errand.task], timeout=PATIENCE_SECONDS)
            waited += PATIENCE_SECONDS
            report = errand.task.result() if errand.task.done() else None
            if path := await threads.stop_lookups.run(known.key, read_back):
                # One that still waits for a thread must not undo what someone does next.
                if not stop:
                    errand.call_off()
                return go_to(path)
            if report:
                raise _not_on_record(report)
        raise forge_is_silent() if errand.call_off() else _still_going()
    except RefusalError as refusal:
        if refusal.status not in _NOT_TRIED:
            with suppress(*database.FAILURES):
                if path := await threads.stop_lookups.run(known.key, read_back):
                    return go_to(path)
        if refusal.status == 502:
            raise refusal.followed_by("Nothing was changed.") from None
        raise


def _still_going() -> RefusalError:
    message = (
        "This is taking long. It is not on record yet, but the bot is still at it, so it may be in "
        "a moment. Look at the desk again. Pressing the button a second time does no harm."
    )
    return RefusalError(202, "still-going", message)


def _not_on_record(report: Result) -> RefusalError:
    said = [item["text"] for key in ("findings", "actions") for item in report.get(key, ())]
    return RefusalError(503, "unavailable", "; ".join(["That is not on record", *said]) + ".")
