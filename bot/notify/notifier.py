"""The server's part in notifying: a thread for each address, which nothing ever waits for."""

import threading
from collections.abc import Callable

from bot import metrics
from bot.errors import BotError
from bot.notify import addresses, delivery
from bot.notify.addresses import Address
from bot.settings import Settings
from bot.store import Store, ledger, outbox

POLL_SECONDS = 1.0


class Notifier:
    def __init__(
        self, settings: Settings, store: Store, failed: Callable[[Exception], None]
    ) -> None:
        self._settings, self._store, self._failed = settings, store, failed
        self._urls: list[str] = []
        self._faults: list[BotError] = []
        # Set to end the threads of the present list.
        self._replaced = threading.Event()
        self._stopped = False

    def look(self) -> None:
        """Follows the list of addresses, whose file can change. A bad one stops no other."""
        urls = addresses.urls(self._settings)
        if urls != self._urls:
            with self._store.begin() as session:
                start = ledger.last_id(session)
            self._replaced.set()
            self._urls, self._faults, self._replaced = urls, [], threading.Event()
            metrics.UNSENT.clear()
            for number, url in enumerate(urls, 1):
                try:
                    args = Address(number, url), start, self._replaced
                except BotError as error:
                    self._faults.append(error)
                else:
                    threading.Thread(target=self._run, args=args, name="send", daemon=True).start()
        for fault in self._faults:
            self._failed(fault)

    def stop(self) -> None:
        """A send that is cut off is repeated by the next server."""
        self._stopped = True

    def _run(self, address: Address, start: int, replaced: threading.Event) -> None:
        store, desk = self._store, self._settings.browser_url
        while not self._stopped and not replaced.is_set():
            try:
                delivery.collect(store, address, desk, start)
                with store.begin() as session:
                    metrics.UNSENT.labels(address.number).set(outbox.count(session, address.key))
                if delivery.send_next(store, address, desk):
                    continue
            except Exception as error:
                self._failed(error)
            replaced.wait(POLL_SECONDS)
