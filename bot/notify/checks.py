"""`doctor`'s part: a test message to each address, all at once."""

from functools import partial

from bot.errors import BotError
from bot.forge.values import Check, Checks
from bot.notify import addresses, messages
from bot.notify.addresses import Address
from bot.parallel import in_background
from bot.settings import Settings
from bot.store import Store, outbox

_FIX = "Check that address in POLICYBOT_NOTIFY, and that this machine can reach its service."


def check_addresses(settings: Settings, store: Store) -> Checks:
    trials = []
    for number, url in enumerate(addresses.urls(settings), 1):
        try:
            address = Address(number, url)
        except BotError as error:
            yield Check("notify", "problem", str(error), "Mend that, and run doctor again.")
        else:
            send = partial(address.send, messages.trial(settings.browser_url))
            trials.append((address, in_background(send)))
    for address, trial in trials:
        if fault := trial():
            yield Check("notify", "problem", f"{address.name} failed a test message: {fault}", _FIX)
        else:
            yield Check("notify", "ok", f"{address.name} took a test message")
        with store.begin() as session:
            failed = outbox.count(session, address.key, failed=True)
        if failed:
            text = f"the server has failed to send {address.name} {failed} of its messages"
            yield Check("notify", "warning", text, "It keeps trying; its log says why they fail.")
