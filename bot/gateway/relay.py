"""Takes one git request from its token to the last byte of the forge's answer.

Bytes move on the event loop, and hold no thread. What needs one takes it from the gateway's own
pools, so no webhook, page or stop ever waits behind an agent's git.
"""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, TypeVar

import anyio
import structlog

from bot import metrics
from bot.context import Bot
from bot.forge.patience import hurried, ranked
from bot.forge.values import GitRemote
from bot.gateway import admission as admissions
from bot.gateway import pushes, record, refs, streams
from bot.gateway.admission import Admission
from bot.gateway.protocol import NotUnderstoodError, Push, outcomes
from bot.gateway.remotes import Remotes
from bot.gateway.request import FETCH, PUSH, GitAnswer, GitRequest
from bot.gateway.transfers import Transfer, Transfers
from bot.gateway.upstream import Upstream
from bot.office.allowance import Allowance
from bot.office.gate import as_refusals
from bot.office.operation import RefusalError
from bot.office.threads import Pool, begun
from bot.store import ledger
from bot.store.current import InForce
from policy_schema.model.problems import printable

log = structlog.get_logger()
P = ParamSpec("P")
T = TypeVar("T")

# A fetch is about this many requests, and counts as one call does. So does a refusal.
_REQUESTS_IN_A_CALL = 3
_FORGE_SECONDS = 10.0
# The forge may still finish a push whose connection has just gone.
_SETTLING_SECONDS = 1.0


@dataclass(frozen=True)
class _Admitted:
    in_force: InForce
    admission: Admission
    transfer: Transfer
    request: GitRequest
    answer: GitAnswer

    async def answer_with(self, pieces: AsyncIterator[bytes]) -> None:
        await self.answer.start(self.request.answer_type)
        async for piece in self.transfer.watching(pieces):
            await self.answer.write(piece)
            # A push is heard out, since the forge goes through with it.
            if self.answer.unwanted and self.request.service == FETCH:
                break
        metrics.GIT_REQUESTS.labels(self.request.service, "relayed").inc()


class _RefsRefusedError(Exception):
    def __init__(self, reasons: Mapping[str, str]) -> None:
        self.reasons = reasons


class Gateway:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._remotes = bot, Remotes(bot)
        self._allowance = Allowance(bot.settings.calls_per_minute * _REQUESTS_IN_A_CALL)
        # Apart, so that a forge that hangs holds up neither a refusal nor a cut.
        self._lookups, self._watch, self._work = Pool(8, 2), Pool(1, 1), Pool(32, 4)
        self._transfers = Transfers(self._lost)
        self.upstream = Upstream(bot.settings.forge_timeout)

    async def serve(self, request: GitRequest, answer: GitAnswer) -> None:
        """Raises RefusalError, which may be after the answer has started."""
        if not (secret := request.secret):
            raise admissions.unauthorized()
        with as_refusals():
            holder = await self._lookups.run(secret, admissions.identify, self._bot, secret)
        self._allowance.spend(holder.agent)
        try:
            admission = admissions.admit(holder, request.repo, pushing=request.service == PUSH)
        except RefusalError as refusal:
            await self._deny(holder, request, str(refusal), **refusal.details)
            raise
        async with self._transfers.one(admission) as transfer:
            request = replace(request, body=request.body and transfer.watching(request.body))
            asked = _Admitted(holder.in_force, admission, transfer, request, answer)
            if request.body is None:
                await self._list_refs(asked)
            elif request.service == PUSH:
                await self._push(asked, request.body)
            else:
                remote = self._remotes.just_confirmed(admission) or await self._find(asked)
                await self._pass_on(asked, remote)

    async def _find(self, asked: _Admitted) -> GitRemote:
        admission = asked.admission

        def find() -> GitRemote:
            remote = self._remotes.find(asked.in_force, admission)
            if asked.request.service == FETCH:
                record.fetched(self._bot, admission)
            return remote

        return await self._ask(admission.agent, find)

    async def _pass_on(self, asked: _Admitted, remote: GitRemote) -> None:
        async with self.upstream.exchange(remote, asked.request) as pieces:
            await asked.answer_with(pieces)

    async def _list_refs(self, asked: _Admitted) -> None:
        """To save time, asks the last fetch's remote while the lookup is still running.

        Nothing of its answer is passed on until the lookup has confirmed that remote.
        """
        likely, found = self._remotes.likely(asked.admission), begun(self._find(asked))
        # After a cut nobody reads its failure, which asyncio would log.
        found.add_done_callback(lambda task: task.cancelled() or task.exception())
        if likely:
            try:
                async with self.upstream.exchange(likely, asked.request) as pieces:
                    if await found is likely:
                        return await asked.answer_with(pieces)
            except RefusalError:
                if await found is likely:
                    raise
        return await self._pass_on(asked, await found)

    async def _push(self, asked: _Admitted, body: AsyncIterator[bytes]) -> None:
        agent, request, answer = asked.admission.agent, asked.request, asked.answer
        try:
            push, start = await streams.opening(body)
        except NotUnderstoodError as error:
            message = f"The gateway does not understand this push: {error}."
            await self._deny(asked.admission, request, message)
            raise RefusalError(400, "not-understood", message) from None
        if not push.updates:
            return await answer.start(request.answer_type)
        try:
            return await self._judged_push(asked, push, streams.after(start, body))
        except _RefsRefusedError as refused:
            reasons, power = refused.reasons, asked.admission.power
            named = [ref[:300] for ref in reasons][:20]
            why = f"{named[0]}: {next(iter(reasons.values()))}"
            await self._deny(
                asked.admission, request, why, refs=named, capability=power and power.capability
            )
            if not push.wants_report:
                raise RefusalError(403, "forbidden", printable(f"{why}.")) from None
        except RefusalError as refusal:
            if answer.started or not push.wants_report:
                raise
            log.warning(f"a push failed: {refusal}", agent=agent, repo=asked.admission.repo)
            reasons = refs.for_all(push, str(refusal))
        # Git shows reasons only in a report, and reads that when it has sent everything.
        async for _ in body:
            pass
        await answer.start(request.answer_type)
        return await answer.write(push.report(reasons))

    async def _judged_push(self, asked: _Admitted, push: Push, pack: AsyncIterator[bytes]) -> None:
        bot, admission, agent = self._bot, asked.admission, asked.admission.agent
        if reasons := refs.objections(push, admission.patterns):
            raise _RefsRefusedError(reasons)
        remote = self._remotes.just_confirmed(admission) or await self._find(asked)
        heard = bytearray()

        async def judge() -> None:
            facts = bot, asked.in_force, agent, remote.repo, push
            if reasons := await self._ask(agent, pushes.objections, *facts):
                raise _RefsRefusedError(reasons)

        # In a vault every branch is the agent's.
        body = streams.after(push.encoded, pack)
        if not admission.is_vault:
            await judge()
            await self._ask(agent, record.claim, bot, agent, remote.repo, push)
            body = streams.judged_throughout(body, judge)
        try:
            async with self.upstream.exchange(remote, replace(asked.request, body=body)) as pieces:
                await asked.answer_with(streams.copied(pieces, heard))
        finally:
            with anyio.CancelScope(shield=True):
                reported = outcomes(push, bytes(heard))
                await anyio.sleep(0 if reported else _SETTLING_SECONDS)
                await self._record(admission, remote, push, reported)

    async def _record(
        self, admission: Admission, remote: GitRemote, push: Push, reported: Mapping[str, bool]
    ) -> None:
        def write() -> None:
            record.finish(self._bot, admission, remote.repo, push, reported)

        try:
            await self._ask(admission.agent, write)
        except RefusalError:
            # The forge has answered the agent, so the log is all that is left.
            updates = [vars(update) for update in push.updates]
            facts = {"agent": admission.agent, "repo": remote.repo.name, "refs": updates}
            log.error("a push could not be written to the ledger", **facts)

    async def _deny(
        self, who: admissions.TokenHolder | Admission, request: GitRequest, why: str, **facts: Any
    ) -> None:
        agent = who.agent
        tool = "git push" if request.service == PUSH else "git fetch"
        repo = printable(request.repo.removesuffix(".git")[:100])
        metrics.GIT_REQUESTS.labels(request.service, "refused").inc()
        with suppress(RefusalError):
            self._allowance.spend(agent, _REQUESTS_IN_A_CALL - 1)

        def write() -> None:
            text = printable(f"{agent} was refused {tool} on {repo}: {why}")
            with as_refusals(), ledger.done_with(who.token_id), self._bot.store.begin() as session:
                about = {"tool": tool, "repo": repo, **facts}
                ledger.record(session, "run.denied", text, agent=agent, actor=agent, **about)

        await self._lookups.run(agent, write)

    async def _ask(self, who: str, work: Callable[P, T], /, *args: P.args, **named: P.kwargs) -> T:
        def patiently() -> T:
            with as_refusals(), hurried(_FORGE_SECONDS), ranked("agents"):
                return work(*args, **named)

        return await self._work.run(who, patiently)

    async def _lost(self, held: Collection[Admission]) -> Mapping[Admission, RefusalError]:
        return await self._watch.run("", admissions.lost, self._bot, held)
