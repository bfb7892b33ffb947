"""Takes one git request from its token to the last byte of the forge's answer.

Bytes move on the event loop, and hold no thread. What needs one takes it from the gateway's own
pools, so no webhook, page or stop ever waits behind an agent's git.
"""

import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeVar

import anyio
import structlog

from bot import metrics
from bot.context import Bot
from bot.forge.patience import hurried
from bot.forge.values import GitRemote
from bot.gateway import admission as admissions
from bot.gateway import pushes, refs
from bot.gateway.admission import Admission, TokenHolder
from bot.gateway.protocol import NotUnderstoodError, Push, PushReader
from bot.gateway.remotes import Remotes
from bot.gateway.transfers import Transfer, Transfers
from bot.gateway.upstream import Upstream, answer_type
from bot.office.allowance import Allowance
from bot.office.gate import as_refusals
from bot.office.operation import RefusalError
from bot.office.threads import Pool
from bot.office.use import Uses
from bot.store import ledger
from policy_schema.model.problems import printable

log = structlog.get_logger()
P = ParamSpec("P")
T = TypeVar("T")

FETCH, PUSH = "git-upload-pack", "git-receive-pack"

# A fetch is about this many requests, and counts as one call does. So does a refusal.
_REQUESTS_IN_A_CALL = 3
_FORGE_SECONDS = 10.0
# No byte of a push is passed on under an older ruling: a sender could wait for its moment.
RULING_SECONDS = 5.0
# The forge may still finish a push whose connection has just gone.
_SETTLING_SECONDS = 1.0


@dataclass(frozen=True)
class GitRequest:
    secret: str
    # As the request spells it.
    repo: str
    service: str
    version: int
    # None if it asks for the list of refs.
    body: AsyncIterator[bytes] | None


class GitAnswer(Protocol):
    async def start(self, content_type: str) -> None: ...

    async def write(self, data: bytes) -> None: ...

    @property
    def unwanted(self) -> bool:
        """Whether the agent has hung up."""


class _PushRefusedError(Exception):
    def __init__(self, reasons: Mapping[str, str]) -> None:
        self.reasons = reasons


class Gateway:
    def __init__(self, bot: Bot) -> None:
        self._bot, self._remotes, self._uses = bot, Remotes(bot), Uses(bot.store)
        self._allowance = Allowance(bot.settings.calls_per_minute * _REQUESTS_IN_A_CALL)
        # Apart, so that a forge that hangs holds up neither a refusal nor a cut.
        self._lookups, self._watch, self._work = Pool(4, 2), Pool(1, 1), Pool(16, 4)
        self._transfers = Transfers(self._lost)
        self.upstream = Upstream(bot.settings.forge_timeout)

    async def serve(self, request: GitRequest, answer: GitAnswer) -> None:
        """Raises RefusalError, which may be after the answer has started."""
        if not request.secret:
            raise admissions.unauthorized()
        with as_refusals():
            holder = await self._lookups.run(
                request.secret, admissions.identify, self._bot, request.secret
            )
        self._allowance.spend(holder.agent)
        try:
            admission = admissions.admit(holder, request.repo, pushing=request.service == PUSH)
        except RefusalError as refusal:
            await self._deny(holder.agent, request, str(refusal), **refusal.details)
            raise
        async with self._transfers.one(admission) as transfer:
            if request.body and request.service == PUSH:
                await self._push(holder, transfer, request, _moving(request.body, transfer), answer)
                return
            remote = request.body and self._remotes.recent(admission)
            remote = remote or await self._ask(holder.agent, self._find, holder, admission)
            body = request.body and _moving(request.body, transfer)
            await self._pass_on(remote, transfer, request, body, answer)

    def _find(self, holder: TokenHolder, admission: Admission) -> GitRemote:
        remote = self._remotes.find(holder.in_force, admission)
        if admission.power and not admission.patterns:
            self._uses.note(admission.agent, admission.power)
        return remote

    async def _pass_on(
        self,
        remote: GitRemote,
        transfer: Transfer,
        request: GitRequest,
        body: AsyncIterator[bytes] | None,
        answer: GitAnswer,
    ) -> None:
        service = request.service
        async with self.upstream.exchange(remote, service, request.version, body) as pieces:
            await answer.start(answer_type(service, advertising=body is None))
            async for piece in pieces:
                transfer.move()
                await answer.write(piece)
                # A push is heard out, since the forge goes through with it.
                if answer.unwanted and service == FETCH:
                    break
        metrics.GIT_REQUESTS.labels(service, "relayed").inc()

    async def _push(
        self,
        holder: TokenHolder,
        transfer: Transfer,
        request: GitRequest,
        body: AsyncIterator[bytes],
        answer: GitAnswer,
    ) -> None:
        try:
            push, start = await _opening(body)
        except NotUnderstoodError as error:
            message = f"The gateway does not understand this push: {error}."
            await self._deny(holder.agent, request, message)
            raise RefusalError(400, "not-understood", message) from None
        if not push.updates:
            await answer.start(answer_type(PUSH, advertising=False))
            return
        try:
            await self._judged_push(holder, transfer, request, push, _after(start, body), answer)
        except _PushRefusedError as refused:
            ref, reason = next(iter(refused.reasons.items()))
            named = [ref[:300] for ref in refused.reasons][:20]
            capability = transfer.admission.power and transfer.admission.power.capability
            await self._deny(
                holder.agent, request, f"{ref[:300]}: {reason}", refs=named, capability=capability
            )
            if not push.wants_report:
                raise RefusalError(403, "forbidden", printable(f"{ref}: {reason}.")) from None
            # Git shows the reasons only in a report, and reads that when it has sent everything.
            async for _ in body:
                pass
            await answer.start(answer_type(PUSH, advertising=False))
            await answer.write(push.report(refused.reasons))

    async def _judged_push(
        self,
        holder: TokenHolder,
        transfer: Transfer,
        request: GitRequest,
        push: Push,
        pack: AsyncIterator[bytes],
        answer: GitAnswer,
    ) -> None:
        admission, agent, bot = transfer.admission, holder.agent, self._bot
        if reasons := refs.objections(push, admission.patterns):
            raise _PushRefusedError(reasons)
        remote = await self._ask(agent, self._find, holder, admission)
        facts = bot, admission, remote.repo, push

        async def judge() -> float:
            reasons = (
                {} if admission.is_vault else await self._ask(agent, pushes.objections, *facts)
            )
            if reasons:
                raise _PushRefusedError(reasons)
            return time.monotonic()

        async def judged(since: float) -> AsyncIterator[bytes]:
            yield push.encoded
            async for piece in pack:
                if time.monotonic() - since > RULING_SECONDS:
                    since = await judge()
                yield piece

        since, settling = await judge(), _SETTLING_SECONDS
        if not admission.is_vault:
            await self._ask(agent, pushes.claim, *facts)
        try:
            await self._pass_on(remote, transfer, request, judged(since), answer)
            settling = 0
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.sleep(settling)
                await self._record(admission, remote, push)

    async def _record(self, admission: Admission, remote: GitRemote, push: Push) -> None:
        def write() -> None:
            pushes.record(self._bot, admission, remote.repo, push)
            if admission.power:
                self._uses.note(admission.agent, admission.power)

        try:
            await self._ask(admission.agent, write)
        except RefusalError:
            # The forge has answered the agent, so the log is all that is left.
            updates = [vars(update) for update in push.updates]
            facts = {"agent": admission.agent, "repo": remote.repo.name, "refs": updates}
            log.error("a push could not be written to the ledger", **facts)

    async def _deny(self, agent: str, request: GitRequest, why: str, **facts: Any) -> None:
        tool = "git push" if request.service == PUSH else "git fetch"
        repo = printable(request.repo.removesuffix(".git")[:100])
        metrics.GIT_REQUESTS.labels(request.service, "refused").inc()
        with suppress(RefusalError):
            self._allowance.spend(agent, _REQUESTS_IN_A_CALL - 1)

        def write() -> None:
            text = printable(f"{agent} was refused {tool} on {repo}: {why}")
            with as_refusals(), self._bot.store.begin() as session:
                about = {"tool": tool, "repo": repo, **facts}
                ledger.record(session, "run.denied", text, agent=agent, actor=agent, **about)

        await self._lookups.run(agent, write)

    async def _ask(self, who: str, work: Callable[P, T], /, *args: P.args, **named: P.kwargs) -> T:
        def patiently() -> T:
            with as_refusals(), hurried(_FORGE_SECONDS):
                return work(*args, **named)

        return await self._work.run(who, patiently)

    async def _lost(self, held: Collection[Admission]) -> Mapping[Admission, RefusalError]:
        return await self._watch.run("", admissions.lost, self._bot, held)


async def _opening(body: AsyncIterator[bytes]) -> tuple[Push, bytes]:
    """With what has come of the pack so far."""
    reader = PushReader()
    async for piece in body:
        if push := reader.feed(piece):
            return push, reader.rest
    raise NotUnderstoodError("it ends before its list of refs does")


async def _after(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    if start:
        yield start
    async for piece in rest:
        yield piece


async def _moving(body: AsyncIterator[bytes], transfer: Transfer) -> AsyncIterator[bytes]:
    async for piece in body:
        transfer.move()
        yield piece
