"""The addresses in `POLICYBOT_NOTIFY`, and sending to one through Apprise.

An address is a secret, and so may be anything that Apprise says about it. So it is named by its
place in the list and its service, and a failure is told in words of ours.
"""

import hashlib
import logging
import re
import threading
from concurrent.futures import Future
from contextlib import suppress

from bot.errors import BotError
from bot.settings import Settings

# Apprise limits each wait for the network, but not a reply that trickles in.
SEND_SECONDS = 30.0
_NOWHERE = logging.NullHandler()


class Address:
    def __init__(self, number: int, url: str) -> None:
        try:
            import apprise
        except ImportError:
            raise BotError(
                "POLICYBOT_NOTIFY needs Apprise; install policybot's extra `notify`"
            ) from None
        # Both write addresses into their warnings.
        for library in map(logging.getLogger, ("apprise", "urllib3")):
            library.addHandler(_NOWHERE)
            library.propagate = False
        # Otherwise Apprise sends on a pool of its own, whose threads keep the process from ending.
        asset = apprise.AppriseAsset(
            app_id="policybot", app_desc="policybot", async_mode=False, service_timeout=0
        )
        service = None
        with suppress(Exception):
            service = apprise.Apprise.instantiate(url, asset)
        if service is None:
            raise BotError(
                f"Apprise cannot use address {number} of POLICYBOT_NOTIFY; write it as "
                "https://appriseit.com/services/ shows, with %20 for a space"
            )
        self._apprise = apprise.Apprise(service, asset)
        self.number, self.name = number, f"address {number} ({service.service_name})"
        # Mail needs a subject. A chat would show one above the same sentence.
        self._is_mail = "mail" in str(service.service_name).lower()
        # A slow hash, because an address may hold a password that can be guessed.
        self.key = hashlib.scrypt(
            url.encode(errors="replace"), salt=b"policybot notify", n=2**14, r=8, p=1, dklen=16
        ).hex()

    def send(self, text: str) -> str | None:
        """Why the service did not take it, or None if it did."""
        fault: Future[str | None] = Future()
        threading.Thread(target=lambda: fault.set_result(self._send(text)), daemon=True).start()
        try:
            return fault.result(SEND_SECONDS)
        except TimeoutError:
            return f"it did not finish within {SEND_SECONDS:g} seconds"

    def _send(self, text: str) -> str | None:
        said, subject = "", text.rpartition(". ")[0] if self._is_mail else ""
        # With no format named it goes as it is. Escaping it for Markdown would break its link.
        with suppress(Exception), self._apprise.notify(text, subject) as result:
            if result:
                return None
            said = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"\berror=([1-5]\d\d)\b", said):
            return f"it answered {status[1]}"
        return "it did not answer" if "connection error" in said.lower() else "it was not accepted"


def urls(settings: Settings) -> list[str]:
    """Not Apprise's own splitting, which drops in silence what it does not recognise."""
    lines = (line for line in settings.addresses.splitlines() if not line.lstrip().startswith("#"))
    found = re.split(r",?\s+|,(?=\w+://)", "\n".join(lines) + "\n")
    if any(found) and not (settings.desk_url or settings.url):
        raise BotError("POLICYBOT_NOTIFY needs POLICYBOT_URL or POLICYBOT_DESK_URL, for its links")
    return list(dict.fromkeys(filter(None, found)))


def load(settings: Settings) -> list[Address]:
    return [Address(number, url) for number, url in enumerate(urls(settings), 1)]
