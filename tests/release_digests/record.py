"""Writes digests.json: pull requests, each with the digest that the first release gave it.

It must run on the release's own code, so no test runs it. To add a case:

    mkdir /tmp/release && git archive 747970c | tar -x -C /tmp/release
    PYTHONPATH=/tmp/release .venv/bin/python tests/release_digests/record.py
"""

import json
from itertools import permutations
from pathlib import Path

import yaml

from bot.review import approvals
from policy_schema import File, Reader
from policy_schema.diff.effect import assess, narrow

OFFICE = {
    "org": "acme",
    "forge_url": "https://git.acme.example",
    "office_url": "https://office.acme.example",
    "approvers": ["alice", "Bob"],
    "repos": ["handbook", "Billing", "api"],
    "shell_profiles": {"rust": ["cargo test"]},
    "custom_capabilities": {"docs": {"includes": [{"forge.read": {"repos": ["handbook"]}}]}},
}
READ, WRITE = ({f"forge.{how}": {"repos": ["billing", "api"]}} for how in ("read", "write"))
ENTRIES = [
    "vault.write", "mail.send", "mail.read", "office.read", "hr.propose", "artifact.publish",
    "approval.request", "shell", "docs", READ, WRITE, {"mail.send": {"to": ["bo", "ada"]}},
    {"net.egress": ["b.example.org", "a.example.org"]}, {"net.egress": ["*.example.org"]},
    {"shell": {"profile": "node"}}, {"shell": {"profile": "rust"}},
]  # fmt: skip
BUDGETS = [
    None,
    {"daily_usd": 0},
    {"daily_usd": 10},
    {"daily_usd": 10, "mode": "warn"},
    {"daily_usd": 100.05},
    {"daily_usd": 1e21, "mode": "warn"},
]
SETTINGS = [
    {"status": "suspended"},
    {"status": "terminated"},
    {"run": {"mode": "acceptEdits"}},
    {"run": {"mode": "dontAsk", "model": "opus"}},
    {"instructions": 'Zoë says "no spending limit",\n\ttwice \U0001f642\n'},
]
OFFICE_EDITS = [
    {"approvers": ["alice"]},
    {"approvers": ["alice", "Carol"], "leads": ["dana"]},
    {"repos": ["handbook", "Billing", "api", "Web"]},
    {"reviews": {"medium": 1, "high": 0}},
    {"org": "Other", "policy_repo": "Rules"},
    {"forge_url": "https://Forge.example:3000/git"},
    {"office_url": "http://desk.example"},
    {"host": {"sandbox": False}},
    {"host": {"os": "macos", "ca_bundle": "/opt/CA.pem"}},
    {"host": {"state_dir": "/var/State", "homes_dir": "/srv/homes"}},
    {"adopt": {"ada": "Old-Bot"}},
    {"shell_profiles": {"rust": ["cargo", "just ci"], "basic": ["ls"]}},
    {"custom_capabilities": {"docs": {"includes": [WRITE, "mail.read"]}}},
]


def office(**fields):
    return {"office.yaml": yaml.safe_dump(OFFICE | fields, default_flow_style=True)}


def agent(*entries, slug="ada", **fields):
    file = {"name": "A", "role": "r", "capabilities": list(entries), **fields}
    text = yaml.safe_dump({k: v for k, v in file.items() if v}, default_flow_style=True)
    return {f"agents/{slug}/personnel.yaml": text}


def cases():
    """What was approved, what main holds, and what the merge would hold."""
    busy = agent("docs", {"shell": {"profile": "rust"}})
    pairs = [({}, {}), (agent(READ), agent(WRITE)), (agent(ENTRIES[12]), agent(ENTRIES[13]))]
    pairs += [(agent(), agent(entry)) for entry in ENTRIES]
    pairs += [({}, agent(budget=budget)) for budget in BUDGETS]
    pairs += [(agent(READ), agent(READ, **fields)) for fields in SETTINGS]
    pairs += [({}, agent(WRITE, **fields)) for fields in SETTINGS]
    pairs += [(agent(status="suspended"), agent(budget=BUDGETS[3]))]
    pairs += [(busy, busy | office(**fields)) for fields in OFFICE_EDITS]
    pairs += [({}, agent(READ) | office(adopt={"ada": "Old-Bot"}))]
    pairs += [(agent(WRITE, "mail.read"), agent(READ, "shell") | agent(WRITE, slug="bo"))]
    pairs += [(after, before) for before, after in pairs[1:]]
    pairs += [(agent(budget=a), agent(budget=b)) for a, b in permutations(BUDGETS, 2)]
    yield from ((before, before, after) for before, after in pairs)
    pushed, bo = agent(WRITE, budget=BUDGETS[2]), agent("shell", slug="bo")
    yield agent(READ), pushed, pushed | bo
    yield agent(READ) | bo, pushed | bo, pushed
    yield agent(READ) | bo, agent("vault.wrte") | bo, agent("vault.wrte")


def read(texts):
    return Reader().read({p: File(None, len(t), t.encode) for p, t in (office() | texts).items()})


def record(number, approved, main, merged):
    in_force = narrow(read(approved).policy, read(approved), read(main))
    assessment = assess(in_force, read(main), read(merged))
    assert not assessment.blocking, assessment.blocking
    digest = approvals.digest_of(assessment.effect, number, "pepper")
    case = {"number": number, "digest": digest, "approved": approved, "merged": merged}
    return json.dumps(case if main is approved else case | {"main": main})


if __name__ == "__main__":
    assert not hasattr(approvals, "digests_of"), "this is not the release's code"
    lines = ",\n".join(record(number, *case) for number, case in enumerate(cases(), 1))
    text = f'{{"salt": "pepper", "files": {json.dumps(office())}, "cases": [\n{lines}\n]}}\n'
    Path(__file__).with_name("digests.json").write_text(text)
