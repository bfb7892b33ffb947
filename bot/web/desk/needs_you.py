"""The first page: all that waits for a human."""

from concurrent.futures import Future, ThreadPoolExecutor

from fastapi import APIRouter, Request, Response

from bot.errors import BotError
from bot.forge.wanted import grants_of
from bot.office import approvals
from bot.office.leads import DECIDE
from bot.office.lending import deciders_of
from bot.office.request_endings import window_end
from bot.review.main import main_reading
from bot.store import Session, proposals, requests, reviews
from bot.store.current import InForce
from bot.store.findings import every as all_findings
from bot.store.requests import ApprovalRequest, powers_of
from bot.store.reviews import Reviewed
from bot.web.desk import progress
from bot.web.desk.agent import sentences, window_named
from bot.web.desk.rendering import Desk, number
from bot.web.desk.viewer import Viewer
from policy_schema.diff import Diff
from policy_schema.diff.effect import waiting

FETCH_SECONDS = 2.0


def add_routes(router: APIRouter, desk: Desk) -> None:
    bot = desk.bot

    fetching = ThreadPoolExecutor(1, "desk-fetch")
    latest: Future[object] | None = None

    def waiting_on_main(in_force: InForce) -> Diff | None:
        """None if that cannot be told. git takes its time, so all pages share one fetch."""
        nonlocal latest
        if not bot.mirror.has(in_force.commit):  # Another replica judged it.
            if latest is None or latest.done():
                latest = fetching.submit(bot.mirror.fetch_branch, in_force.policy_repo.branch)
            try:
                latest.result(FETCH_SECONDS)
            except (TimeoutError, BotError):
                return None
        return waiting(in_force.policy, main_reading(bot, in_force), windows=in_force.windows)

    @desk.shows(router, "/", in_outage=True)
    def needs_you(request: Request, viewer: Viewer) -> Response:
        desk.gate.admit(viewer.call, "needs_you", ("policy:read", DECIDE))
        call, in_force = viewer.call, viewer.call.in_force
        found = (
            waiting_on_main(in_force) if viewer.confirmed and viewer.can("policy:read") else Diff()
        )
        waits = Diff() if found is None else found
        with bot.store.begin() as session:
            pending, pulls = requests.pending(session), proposals.open_reviews(session)
            awaited = {pull.number for pull, _ in pulls if _awaits(session, pull, viewer)}
            windows = requests.open_windows(session) if viewer.is_owner else ()
            findings = all_findings(session)
            decided = requests.get(session, number(request.query_params.get("decided")) or 0)
            ended, lag = None, None
            if window := window_named(session, request, viewer):
                ended = window_end(session, window)
                lag = progress.lag_of(session, window.agent, grants_of(window))
        findings = [finding for finding in findings if viewer.sees(finding.agent)]
        return desk.page(
            request,
            "needs_you",
            requests=[
                approvals.describe(in_force, asked, call.bot.forge.wording)
                | {"yours": approvals.may_decide(call, asked)}
                for asked in pending
                if viewer.sees(asked.agent) or approvals.may_see(call, asked)
            ],
            windows=[
                (w, sentences(in_force.office, powers_of(w), w.agent))
                for w in windows
                if _is_owned_by(viewer, w)
            ],
            pulls=[
                (pull, by)
                for pull, by in pulls
                if pull.number in awaited or viewer.sees(by.agent if by else None)
            ],
            awaited=awaited,
            main_unread=found is None,
            ended=ended,
            lag=lag,
            waiting=[change for change in waits.changes if viewer.sees(change.agent)],
            office_waiting=waits.office_changes if viewer.sees_all else (),
            troubles=[finding for finding in findings if finding.kind != "notice"],
            notices=[finding for finding in findings if finding.kind == "notice"],
            decided=decided if decided and decided.decided_by == call.caller.name else None,
        )


def _awaits(session: Session, pull: Reviewed, viewer: Viewer) -> bool:
    """Whether its last review asked for this viewer's."""
    if pull.state != "pending" or pull.draft or not viewer.sees_office:
        return False
    return viewer.call.caller.is_among(reviews.last_posted(session, pull.number).get("awaited", ()))


def _is_owned_by(viewer: Viewer, window: ApprovalRequest) -> bool:
    deciders = deciders_of(viewer.call.in_force.office, powers_of(window))
    return bool(deciders.owned) and viewer.call.caller.is_among(deciders.logins)
