"""How a value is spelled in YAML, for the file reader and the catalog's parameters alike."""

import json
import re
from unicodedata import normalize

NULLS = frozenset(("", "~", "null", "Null", "NULL"))
# A code, a message and a fix. `key:value` is valid YAML, so each reader of a key can meet it.
MISSING_SPACE = (
    "missing-space",
    "A space is missing after the colon.",
    "Put a space after the colon, as in `key: value`.",
)
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._/-]*")


def clean(text: str) -> str:
    return normalize("NFC", text).strip()


def flow(value: object) -> str:
    """A value as one line of YAML, in the style of the docs."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key}: {flow(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    text = str(value)
    return text if _PLAIN.fullmatch(text) and text not in NULLS else json.dumps(text)
