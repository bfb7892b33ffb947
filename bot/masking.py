"""Keeps secrets out of what is shown and stored about a run."""

import json
import re
from collections.abc import Iterable
from urllib.parse import unquote

MASK = "***"
# Many package indexes take a token as the user name. A shorter name is taken for a name.
_SHORTEST_TOKEN = 20
# A shorter one, such as the `x` that goes with such a token, is masked only in its address.
_SHORTEST_PASSWORD = 4
# Tokens of the office, of the model's maker and of GitHub, and an address's token or password.
_SHAPES = re.compile(
    r"(?:pbt_|sk-ant-|gh[opsur]_|github_pat_)[\w-]{16,}"
    rf"|(?P<kept>://(?=[^\s/:@]{{{_SHORTEST_TOKEN}}})|://[^\s/:@]*:)[^\s/]+(?=@)",
    re.ASCII,
)


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """Without these secrets, and without whatever has the shape of one."""
    # A call's arguments are shown as JSON.
    forms = {form for s in secrets if s for form in (s, json.dumps(s, ensure_ascii=False)[1:-1])}
    for secret in sorted(forms, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SHAPES.sub(lambda found: (found["kept"] or "") + MASK, text)


def secrets_in_addresses(addresses: Iterable[str]) -> set[str]:
    """As written and as meant. Not by a URL parser, which stops at a / in a careless one."""
    written = set()
    for url in addresses:
        user, _, password = url.partition("://")[2].rpartition("@")[0].partition(":")
        parts = (user, _SHORTEST_TOKEN), (password, _SHORTEST_PASSWORD)
        written |= {part for part, shortest in parts if len(part) >= shortest}
    return {*written, *map(unquote, written)}


def shortened(text: str, most: int) -> str:
    """Mask first: half a secret is not recognised."""
    return text if len(text) <= most else text[: most - 1] + "…"
