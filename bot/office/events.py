"""Operations for humans and services: search the ledger, and follow it."""

from pydantic import Field

from bot import dates
from bot.office.operation import Arguments, Call, Id, Line, Result, invalid, operation
from bot.store import ledger
from bot.store.ledger_search import EventFilter, page


class After(Arguments):
    after: int | None = Field(None, ge=0, le=2**31 - 1, description="Only events after this id.")


class Search(After):
    agent: Line | None = Field(None, description="An agent's slug, or the name of its account.")
    kind: Line | None = Field(None, description="A kind, or any of its dotted parts.")
    text: Line | None = Field(
        None, description="Words in any order, found in the text, details, actor, agent or kind."
    )
    since: Line | None = Field(None, description="A date or an ISO time, UTC without an offset.")
    until: Line | None = Field(None, description="The same. A date includes its whole day.")
    before: Id | None = Field(None, description="Only events before this id.")
    limit: int = Field(100, ge=1, le=1000)


@operation("GET", "/ledger", "audit:read")
def ledger_search(call: Call, args: Search) -> Result:
    """The latest matching events, or with `after` the next ones. Oldest first. `more` says that
    the limit left some out."""
    try:
        since, until = dates.span(args.since, args.until, ("since", "until"))
    except dates.DateError as error:
        raise invalid(f"The value of {error.sentence}") from None
    wanted = EventFilter(
        args.text, args.agent, args.kind, since, until, args.before, args.after, call.caller.sees
    )
    with call.bot.store.begin() as session:
        events, more = page(session, wanted, args.limit, call.bot.pull_url)
    return {"events": events, "more": more}


@operation("GET", "/events/next", "event:subscribe")
def events_next(call: Call, args: After) -> Result:
    """Up to 200 events after an id, and the id to go on from. Without `after`: only that id."""
    with call.bot.store.begin() as session:
        if args.after is None:
            return {"events": [], "last": ledger.last_id(session)}
        events, _ = page(session, EventFilter(after=args.after), 200, call.bot.pull_url)
    return {"events": events, "last": events[-1]["id"] if events else args.after}
