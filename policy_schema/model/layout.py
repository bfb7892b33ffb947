"""Where things are and what they are called, in the policy repo, on the forge and on the host."""

import re
from typing import NamedTuple

OFFICE_FILE = "office.yaml"
AGENTS_DIR = "agents"
PERSONNEL_FILE = "personnel.yaml"
OFFICE_SCHEMA = "schemas/office.schema.json"
PERSONNEL_SCHEMA = "schemas/personnel.schema.json"
MAIL_REPO = "office-mail"
ACCOUNT_PREFIX = "agent-"
VAULT_PREFIX = "vault-"

MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_AGENTS = 10_000
MAX_SLUG_LENGTH = 32
MAX_PROBLEMS = 100

SLUG_PATTERN = r"[a-z][a-z0-9]*(?:-[a-z0-9]+)*"
SLUG_RULE = (
    "lower-case letters and digits with single hyphens, starting with a letter, "
    f"at most {MAX_SLUG_LENGTH} characters"
)
_SLUG = re.compile(SLUG_PATTERN)
_PERSONNEL_PATH = re.compile(rf"{AGENTS_DIR}/({SLUG_PATTERN})/{re.escape(PERSONNEL_FILE)}")


def is_slug(text: str) -> bool:
    return len(text) <= MAX_SLUG_LENGTH and _SLUG.fullmatch(text) is not None


def personnel_path(slug: str) -> str:
    return f"{AGENTS_DIR}/{slug}/{PERSONNEL_FILE}"


def schema_hint(path: str) -> str:
    """The first line of a policy file, which shows an editor the repo's copy of its schema."""
    schema = OFFICE_SCHEMA if path == OFFICE_FILE else PERSONNEL_SCHEMA
    return f"# yaml-language-server: $schema={'../' * path.count('/') or './'}{schema}\n"


def slug_of(path: str) -> str | None:
    """The agent whose personnel file is at exactly this path."""
    match = _PERSONNEL_PATH.fullmatch(path)
    return match[1] if match and len(match[1]) <= MAX_SLUG_LENGTH else None


def vault_name(slug: str) -> str:
    return VAULT_PREFIX + slug


class Reservation(NamedTuple):
    # Reads after "is": "the mail repo".
    purpose: str
    # Whose vault it would be. Until that agent is hired, a repo of this name can be granted.
    agent: str | None = None


def reserved_for(repo: str, policy_repo: str | None = None) -> Reservation | None:
    """What the office itself uses a repo of this name for. The forge ignores case."""
    name = repo.lower()
    if policy_repo is not None and name == policy_repo.lower():
        return Reservation("the policy repo")
    if name == MAIL_REPO:
        return Reservation("the mail repo")
    if name.startswith(VAULT_PREFIX) and is_slug(slug := name.removeprefix(VAULT_PREFIX)):
        return Reservation("the name of an agent's vault", slug)
    return None
