"""Lets a request in to the desk, on the forge's word on who sent it.

Stopping an agent must work while the forge is down. So for a stop, and for the pages that lead to
one, a lead, an approver or an owner whom the forge does not answer for in time is taken as they
signed in.
"""

import asyncio
from contextlib import nullcontext, suppress

from fastapi import Request

from bot.forge.errors import ForgeError
from bot.forge.patience import hurried
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.office.threads import begun
from bot.office.tokens import hashed
from bot.reconcile.stops import REQUEST_SECONDS
from bot.web.desk.viewer import Viewer, viewer_of, viewer_on_record

COOKIE = "policybot_desk"
PATIENCE_SECONDS = 2.0


class ViewerLookup:
    def __init__(self, gate: Gate) -> None:
        self._bot, self._threads = gate.bot, gate.threads
        # The policy repo as a browser reaches it, which need not be as the bot does.
        self.policy_url: str | None = None
        # The sign-ins that the forge turned away when last asked. An outage must not let them in.
        self._turned_away: set[str] = set()

    async def on_record(self, request: Request, *, stop: bool = False) -> Viewer:
        secret = request.cookies.get(COOKIE, "")
        pool = self._threads.stop_lookups if stop else self._threads.lookups
        known = await pool.run(secret, viewer_on_record, self._bot, secret) if secret else None
        if known is None:
            raise _signed_out()
        return known

    async def admit(self, request: Request, known: Viewer, *, urgent: bool) -> Viewer:
        secret = request.cookies[COOKIE]
        stops = known.sees_all or known.is_owner
        may_do_without = urgent and stops and hashed(secret) not in self._turned_away
        # Otherwise the requests that nobody waits for would hold this viewer's threads for minutes.
        with hurried(REQUEST_SECONDS) if may_do_without else nullcontext():
            asking = begun(self._threads.viewers.run(known.key, self._ask, secret))
        await asyncio.wait([asking], timeout=PATIENCE_SECONDS if may_do_without else None)
        answer = asking.result() if asking.done() else known
        if isinstance(answer, ForgeError):
            if not may_do_without:
                # So that the page that says so offers Sign out.
                request.state.viewer = None if hashed(secret) in self._turned_away else known
                raise answer
            answer = known
        if answer is None:
            raise _signed_out()
        request.state.viewer = answer
        if answer.is_stranger:
            message = (
                "The desk shows the agents whose vault you can read, and you can read none. "
                "Ask an approver."
            )
            raise RefusalError(403, "stranger", message)
        return answer

    def find_policy_url(self) -> str:
        self.policy_url = self.policy_url or self._bot.forge.web_url(self._bot.settings.repo)
        return self.policy_url

    def _ask(self, secret: str) -> Viewer | ForgeError | None:
        """The forge's failure is returned, since by then nobody may be waiting to catch it."""
        try:
            viewer = viewer_of(self._bot, secret)
        except ForgeError as error:
            return error
        if viewer is None:
            self._turned_away.add(hashed(secret))
            return None
        self._turned_away.discard(hashed(secret))
        with suppress(ForgeError):
            self.find_policy_url()
        return viewer


def _signed_out() -> RefusalError:
    return RefusalError(401, "unauthorized", "Sign in to see this page.")
