"""Policies for the tests of the planner and of receipts."""

import yaml

from bot.forge.wanted import Wanted
from policy_schema import File, Reader
from policy_schema.model.layout import personnel_path

OFFICE = {
    "org": "o",
    "forge_url": "https://git.example.org",
    "office_url": "https://office.example.org",
    "approvers": ["alice"],
    "repos": ["billing", "docs"],
}


def agent(read=(), write=(), **fields):
    entries = {"forge.read": read, "forge.write": write}
    capabilities = [{name: {"repos": list(repos)}} for name, repos in entries.items() if repos]
    return {"name": "A", "role": "analyst", "capabilities": capabilities, **fields}


def wanted(office=(), suspended=(), **agents):
    values = {personnel_path(slug): fields for slug, fields in agents.items()}
    values["office.yaml"] = OFFICE | dict(office)
    texts = {path: yaml.safe_dump(value) for path, value in values.items()}
    reading = Reader().read({path: File(None, len(t), t.encode) for path, t in texts.items()})
    assert reading.policy, reading.problems
    return Wanted(reading.policy, frozenset(suspended))
