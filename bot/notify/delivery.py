"""Brings one address up to date: from the ledger into its outbox, and from there to the service.

A message leaves the outbox after the service has taken it, so a crash can repeat one but lose none.
No transaction is open during a send, and the only lock held is the address's own, which keeps
replicas from sending the same message.
"""

from contextlib import suppress
from datetime import timedelta

from bot import metrics
from bot.clock import now
from bot.errors import BotError
from bot.notify import messages
from bot.notify.addresses import Address
from bot.store import Store, ledger, outbox, reviews
from bot.store.backends import BusyError
from bot.store.outbox import Unsent

# More messages of one kind than this are sent as one that counts them.
MOST_SINGLY = 30
_PAGE = 1000
# Both databases limit the parameters of a statement.
_MOST_COUNTED = 10_000
_LONGEST_PAUSE_SECONDS = 300
# A dead address and a refused message look alike, until the address takes other messages.
_PASSED_OVER, _KEPT_AT_LEAST = 3, timedelta(days=1)


def collect(store: Store, address: Address, desk: str, start: int) -> None:
    """An address that is new to the database hears of the events after `start`."""
    while True:
        with store.begin() as session:
            was, last = outbox.position(session, address.key), ledger.last_id(session)
            events = ledger.of_kinds(session, messages.KINDS, was.event_id, _PAGE) if was else []
            still_open = reviews.open_heads(session) if was and (events or was.pulls) else {}
        if was is None:
            with store.begin(exclusive=True) as session:
                outbox.begin_at(session, address.key, min(start, last))
            continue
        found, told = messages.messages(events, was.pulls, desk)
        if more := len(events) == _PAGE:
            last = events[-1].id
        else:
            last = max([last, *(event.id for event in events)])
            told = {number: state for number, state in told.items() if int(number) in still_open}
        # Events of other kinds are not worth a write each.
        if events or told != was.pulls or last - was.event_id > _PAGE:
            with store.begin() as session:
                outbox.advance(session, was, last, told, found)
        if not more:
            return


def send_next(store: Store, address: Address, desk: str) -> bool:
    """False if nothing is due, or another replica is sending. Raises if the send fails."""
    with store.begin() as session:
        if outbox.next_due(session, address.key) is None:
            return False
    with suppress(BusyError), store.lock(f"notify-{address.key}", patience=0):
        with store.begin() as session:
            if (unsent := outbox.next_due(session, address.key)) is None:
                return False
            ids = outbox.ids_of_kind(session, address.key, unsent.kind, _MOST_COUNTED)
        if len(ids) > MOST_SINGLY:
            text = messages.summary(unsent.kind, len(ids), desk)
        else:
            ids, text = [unsent.id], unsent.text
        fault = address.send(text)
        result = "sent" if not fault else "failed"
        if fault and len(ids) == 1 and _is_refused_for_good(unsent):
            result = "dropped"
        metrics.NOTIFICATIONS.labels(address.number, result).inc()
        with store.begin() as session:
            if result == "failed":
                pause = min(2**unsent.failures, _LONGEST_PAUSE_SECONDS)
                outbox.postpone(session, ids, now() + timedelta(seconds=pause))
            else:
                outbox.remove(session, ids)
            if result == "sent":
                outbox.retry_now(session, address.key)
        if result == "dropped":
            raise BotError(f"{address.name} takes other messages, but never this one: {text}")
        if fault:
            raise BotError(f"could not notify {address.name}: {fault}")
        return True
    return False


def _is_refused_for_good(unsent: Unsent) -> bool:
    return unsent.passed_over >= _PASSED_OVER and now() - unsent.at > _KEPT_AT_LEAST
