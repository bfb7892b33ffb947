"""Keeps secrets out of what is shown and stored about a run."""

import re
from collections.abc import Iterable

MASK = "***"
# Tokens of the office, of the model's maker and of GitHub, and the password in an address.
_SHAPES = re.compile(
    r"(?:pbt_|sk-ant-|gh[opsur]_|github_pat_)[\w-]{16,}|(?P<user>://[^\s/:@]{0,200}:)[^\s/]+(?=@)",
    re.ASCII,
)


def masked(text: str, secrets: Iterable[str] = ()) -> str:
    """Without these secrets, and without whatever has the shape of one."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _SHAPES.sub(lambda found: (found["user"] or "") + MASK, text)


def shortened(text: str, most: int) -> str:
    """Mask first: half a secret is not recognised."""
    return text if len(text) <= most else text[: most - 1] + "…"
