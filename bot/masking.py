"""Keeps secrets out of what is shown and stored about a run, and finds those in an address."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

MASK = "***"
# Many package indexes take a token as the user name. A shorter name is taken for a name.
_SHORTEST_TOKEN = 20
# A shorter one, such as the `x` that goes with such a token, is masked only in its address.
_SHORTEST_PASSWORD = 4
# A user name can be an e-mail address, if a password follows it and not a port or a path.
_USER = r"[^\s/:@]*(?:@[\w.-]+(?=:(?!\d+[?,])[^\s/]*@))?"
# A slash in a password is a mistake, and a server's complaint about it quotes the address. Go's
# drivers take an address without a scheme.
_LOGIN = re.compile(rf"(?:://|^(?=[^/\s]+@tcp\())({_USER})(?::([^/\s]*|(?!\d+[/?])\S{{1,200}}?))?@")
# Tokens of the office, of the model's maker and of GitHub, and an address's token or password.
_SHAPES = re.compile(
    r"(?:pbt_|sk-ant-|gh[opsur]_|github_pat_)[\w-]{16,}"
    rf"|(?P<kept>://(?=[^\s/:@]{{{_SHORTEST_TOKEN}}})|://{_USER}:)[^\s/]+(?=@)",
    re.ASCII,
)


class Login(NamedTuple):
    """What stands before the host in an address, as it is written there."""

    # What comes before the address's `://`, which ends in its scheme.
    before: str
    user: str
    password: str


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """Without these secrets, and without whatever has the shape of one."""
    # A call's arguments are shown as JSON.
    forms = {form for s in secrets if s for form in (s, json.dumps(s, ensure_ascii=False)[1:-1])}
    for secret in sorted(forms, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SHAPES.sub(lambda found: (found["kept"] or "") + MASK, text)


def logins_in(text: str) -> Iterator[Login]:
    """Not by a URL parser, which finds no address within a text, and stops at a password's /."""
    for found in _LOGIN.finditer(text):
        yield Login(text[: found.start()], found[1], found[2] or "")


def secrets_in_addresses(addresses: Iterable[str]) -> set[str]:
    """The passwords and tokens in them, both as written and with each %XX decoded."""
    written = set()
    for url in addresses:
        # The last @ may be in the path, or end a password that holds a /. Both readings count.
        user, _, password = url.partition("://")[2].rpartition("@")[0].partition(":")
        for login in (Login("", user, password), *logins_in(url)):
            parts = (login.user, _SHORTEST_TOKEN), (login.password, _SHORTEST_PASSWORD)
            written |= {part for part, shortest in parts if len(part) >= shortest}
    return {*written, *map(unquote, written)}


def shortened(text: str, most: int) -> str:
    """Mask first: half a secret is not recognised."""
    return text if len(text) <= most else text[: most - 1] + "…"
