"""Lets a request in to the desk, on the forge's word on who sent it.

Stopping an agent must work while the forge is down. So for a stop, and for the pages that lead to
one, a lead, an approver or an owner whom the forge does not answer for in time is taken as they
signed in.
"""

import asyncio
import time
from contextlib import suppress

from fastapi import Request

from bot.forge.errors import ForgeError, TimedOutError
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.office.threads import begun
from bot.office.tokens import hashed
from bot.web.desk import waiting
from bot.web.desk.viewer import Viewer, viewer_of, viewer_on_record

COOKIE = "policybot_desk"
PATIENCE_SECONDS = 2.0

_Answer = Viewer | ForgeError | None


class ViewerLookup:
    def __init__(self, gate: Gate) -> None:
        self._bot, self._threads = gate.bot, gate.threads
        # The policy repo as a browser reaches it, which need not be as the bot does.
        self.policy_url: str | None = None
        # The sign-ins that the forge turned away when last asked. An outage must not let them in.
        self._turned_away: set[str] = set()
        self._asking: dict[str, tuple[asyncio.Task[_Answer], float]] = {}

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
        asking, since = self._lookup(known, secret)
        left = max(0, since + PATIENCE_SECONDS - time.monotonic())
        await asyncio.wait([asking], timeout=left if may_do_without else waiting.LONGEST_SECONDS)
        answer = asking.result() if asking.done() else TimedOutError("the forge does not answer")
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

    def _lookup(self, known: Viewer, secret: str) -> tuple[asyncio.Task[_Answer], float]:
        """Reloads share the one under way, so a forge that hangs holds one thread a sign-in."""
        key = hashed(secret)
        if key not in self._asking:

            async def ask() -> _Answer:
                try:
                    return await self._threads.viewers.run(known.key, self._ask, secret)
                finally:
                    del self._asking[key]

            self._asking[key] = begun(ask()), time.monotonic()
        return self._asking[key]

    def find_policy_url(self) -> str:
        self.policy_url = self.policy_url or self._bot.forge.web_url(self._bot.settings.repo)
        return self.policy_url

    def _ask(self, secret: str) -> _Answer:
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
