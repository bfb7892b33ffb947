"""The first page: all that waits for a human."""

from fastapi import APIRouter, Request, Response

from bot.office import approvals
from bot.review.main import main_reading
from bot.store import proposals, requests
from bot.store.current import InForce
from bot.store.findings import every as all_findings
from bot.web.api import classed
from bot.web.desk.rendering import Desk, go_to, number
from bot.web.desk.viewer import Viewer
from policy_schema.diff import Diff
from policy_schema.diff.effect import waiting


def add_routes(router: APIRouter, desk: Desk) -> None:
    bot = desk.bot

    def waiting_on_main(in_force: InForce) -> Diff:
        if not bot.mirror.has(in_force.commit):  # Another replica judged it.
            bot.mirror.fetch_branch(in_force.policy_repo.branch)
        return waiting(in_force.policy, main_reading(bot, in_force), windows=in_force.windows)

    @desk.shows(router, "/", in_outage=True)
    def needs_you(request: Request, viewer: Viewer) -> Response:
        desk.gate.admit(viewer.call, "needs_you", ("policy:read",))
        in_force = viewer.call.in_force
        # A fetch from a forge that hangs may be holding the mirror.
        waits = waiting_on_main(in_force) if viewer.confirmed else Diff()
        with bot.store.begin() as session:
            pending, pulls = requests.pending(session), proposals.open_reviews(session)
            findings = all_findings(session)
            decided = requests.get(session, number(request.query_params.get("decided")) or 0)
        findings = [finding for finding in findings if viewer.sees(finding.agent)]
        return desk.page(
            request,
            "needs_you",
            requests=[
                approvals.describe(in_force, asked) for asked in pending if viewer.sees(asked.agent)
            ],
            pulls=[(pull, by) for pull, by in pulls if viewer.sees(by.agent if by else None)],
            waiting=[change for change in waits.changes if viewer.sees(change.agent)],
            office_waiting=waits.office_changes if viewer.sees_all else (),
            troubles=[finding for finding in findings if finding.kind != "notice"],
            notices=[finding for finding in findings if finding.kind == "notice"],
            decided=decided if decided and decided.decided_by == viewer.call.caller.name else None,
        )

    @router.post("/requests/{id}", openapi_extra=classed("signed-in", "approval.decide"))
    async def decide(request: Request) -> Response:
        known, fields = await desk.form(request, stop=True)
        given = {
            "id": request.path_params["id"],
            "decision": fields.get("decision"),
            "note": fields.get("note"),
        }
        deciding = await desk.submit(request, known, approvals.approval_decide, **given)
        decided = await deciding
        return go_to(f"/?decided={decided['id']}")
