"""The one way in to an operation, for routes, MCP tools and pages alike."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from pydantic import ValidationError

from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import ForgeError, RateLimitedError
from bot.forge.patience import Rank, ranked
from bot.office import tokens
from bot.office.allowance import Allowance
from bot.office.approvals import approval_decide
from bot.office.leads import confirm_lead
from bot.office.operation import Call, Operation, RefusalError, Result, denied, invalid, too_many
from bot.office.runners import run_report
from bot.office.stops import STOPS, is_stop
from bot.office.threads import Threads
from bot.store import current, ledger
from bot.store.current import UnknownAgentError
from bot.store.database import DatabaseError
from policy_schema import Power
from policy_schema.model.problems import listing, printable

log = structlog.get_logger()

# The forge does work for a call that writes, so it counts as this many.
WRITE_COST = 3


class Gate:
    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.threads = Threads()
        self._allowance = Allowance(bot.settings.calls_per_minute)

    def identify(self, authorization: str | None) -> Call:
        """Who holds this bearer token, and what they may do at this moment."""
        scheme, _, secret = (authorization or "").partition(" ")
        with as_refusals(), self.bot.store.begin() as session:
            token = tokens.find(session, secret.strip()) if scheme.lower() == "bearer" else None
            in_force = current.load(session) if token else None
        if (
            token is None
            or in_force is None
            or (token.agent and not in_force.is_active(token.agent))
        ):
            message = (
                "Send a valid token as `Authorization: Bearer ...`. This one is missing, "
                "expired or revoked."
            )
            raise RefusalError(401, "unauthorized", message)
        if tokens.is_for_git(token):
            raise RefusalError(401, "unauthorized", "This token is good for git alone.")
        return Call(self.bot, in_force, tokens.caller_for(token, in_force))

    def count(self, call: Call, cost: int = 1) -> None:
        """All of a holder's tokens draw on one allowance."""
        self._allowance.spend(call.caller.key, cost)

    def count_for(self, call: Call, operation: Operation) -> None:
        """A spent allowance must not hold up a stop, or cost a run its lease."""
        free = operation.name in STOPS or operation is run_report
        if not (free and operation.is_open_to(call.caller)):
            self.count(call, 1 if operation.method == "GET" else WRITE_COST)

    def require(self, call: Call, name: str, capabilities: tuple[str, ...]) -> None:
        """For a call that has been counted, so that refused calls cannot flood the ledger."""
        if call.caller.capabilities.isdisjoint(capabilities):
            with self._ledgered(call, name):
                raise denied(
                    f"{name} needs the capability {listing(capabilities, 'or')}.", capabilities[0]
                )

    def admit(self, call: Call, name: str, capabilities: tuple[str, ...]) -> None:
        self.count(call)
        self.require(call, name, capabilities)

    def perform(self, call: Call, operation: Operation, arguments: Any) -> Result:
        """For a call that has been admitted."""
        try:
            checked = operation.arguments.model_validate(arguments)
        except ValidationError as error:
            faults = [
                printable(f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}")[
                    :300
                ]
                for fault in error.errors()[:20]
            ]
            names = listing(operation.arguments.model_fields) or "no arguments"
            raise invalid(f"{'; '.join(faults)}. {operation.name} takes {names}.") from None
        stops = is_stop(operation, arguments)
        rank: Rank = "urgent" if stops else "agents" if call.caller.is_agent else "ordinary"
        # A power on a repo or a recipient is noted where that target is checked.
        if whole := call.caller.powers.intersection(map(Power, operation.capabilities)):
            self.bot.uses.note(call.caller.name, *whole)
        with self._ledgered(call, operation.name), as_refusals(), ranked(rank):
            if operation is approval_decide and not stops:
                confirm_lead(call)
            return operation.run(call, checked)

    def perform_as(self, authorization: str | None, operation: Operation, arguments: Any) -> Result:
        """For a call that has waited, for its body or its thread: powers may have gone since."""
        call = self.identify(authorization)
        self.require(call, operation.name, operation.capabilities)
        return self.perform(call, operation, arguments)

    def call(self, call: Call, operation: Operation, arguments: Any) -> Result:
        self.count_for(call, operation)
        self.require(call, operation.name, operation.capabilities)
        return self.perform(call, operation, arguments)

    def record_denial(self, call: Call, name: str, refusal: RefusalError) -> None:
        if refusal.status == 403 and call.caller.is_agent:
            agent = call.caller.name
            with (
                ledger.done_with(call.caller.token_id),
                as_refusals(),
                self.bot.store.begin() as session,
            ):
                text = f"{agent} was refused {name}: {refusal}"
                ledger.record(
                    session,
                    "run.denied",
                    text,
                    agent=agent,
                    actor=agent,
                    tool=name,
                    **refusal.details,
                )

    @contextmanager
    def _ledgered(self, call: Call, name: str) -> Iterator[None]:
        try:
            with ledger.done_with(call.caller.token_id):
                yield
        except RefusalError as refusal:
            self.record_denial(call, name, refusal)
            raise


@contextmanager
def as_refusals() -> Iterator[None]:
    try:
        yield
    except UnknownAgentError as error:
        raise RefusalError(404, "not-found", error.sentence) from None
    except RateLimitedError as error:
        what = "The office has used up its share of the forge's rate limit."
        raise too_many(what, max(1, math.ceil(error.retry_after))) from None
    except ForgeError as error:
        if error.status in (404, 409, 410, 413, 422, 423):
            raise RefusalError(409, "refused-by-forge", error.sentence) from None
        log.error(str(error))
        raise RefusalError(
            502, "forge-failed", "The forge failed to answer. Try again shortly."
        ) from None
    except BotError as error:
        raise RefusalError(409, "conflict", error.sentence) from None
    except DatabaseError:
        log.exception("the database failed")
        raise RefusalError(
            503, "unavailable", "The database failed to answer. Try again shortly."
        ) from None


@contextmanager
def saying_who_is_still_active(bot: Bot) -> Iterator[None]:
    """Around finding out who asks for a suspension, which cannot be done without the database."""
    try:
        with as_refusals():
            yield
    except RefusalError as refusal:
        if refusal.status != 503:
            raise
        advice = "`policybot suspend` locks its account without the database."
        if bot.identity.is_shared:
            advice = f"Try again once it is back, or, {bot.forge.wording.without_database}."
        message = f"The database failed to answer, so the agent is still active. {advice}"
        raise RefusalError(503, refusal.code, message) from None
