import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from scripts.generate import GENERATED, ROOT
from tests.core.samples import ADA, HEAD, listing, office_with, problems_in, read

FILES_PAGE = (ROOT / "docs/files.md").read_text(encoding="utf-8")


def schema_accepts(name, content):
    schema = json.loads((ROOT / f"contracts/{name}.schema.json").read_bytes())
    return Draft202012Validator(schema).is_valid(yaml.safe_load(content))


@pytest.mark.parametrize("path", GENERATED)
def test_generated_files_are_current(path):
    committed = (ROOT / path).read_text(encoding="utf-8")
    assert committed == GENERATED[path](), "run python scripts/generate.py"


GOOD_ENTRIES = [
    *("vault.write", "mail.send", "shell", "docs.research", "shell: { profile: node }"),
    *('mail.send: { to: ["*"] }', "mail.send: { to: [a, b] }", 'net.egress: ["*.a.org", B.org]'),
    "forge.write: { repos: [billing], via: pull_request }",
]
BAD_ENTRIES = [
    *("forge.read", "budget.override", "budget.override: { usd: 1 }", "mail.read: {}"),
    *("mail.send:", "mail.send: {}", "mail.send: { to: [] }", 'mail.send: { to: ["*", a] }'),
    *('net.egress: ["*.com"]', "net.egress: [10.0.0.1]", "net.egress: [localhost]"),
    *("forge.write: { repos: [billing], via: push }", "forge.read: { repos: [billing, billing] }"),
]


@pytest.mark.parametrize(
    ("content", "valid"),
    [
        *((listing(entry), True) for entry in GOOD_ENTRIES),
        *((listing(entry), False) for entry in BAD_ENTRIES),
        (listing(), True),
        (HEAD + "budget: { daily_usd: 2.5 }\nrun: { model: 'opus[1m]' }", True),
        (HEAD + "budget:", False),
        (HEAD + "run: { mode: bypassPermissions }", False),
        (HEAD + "extra: 1", False),
        ("name: Ada", False),
    ],
)
def test_the_personnel_schema_agrees_with_the_code(content, valid):
    assert schema_accepts("personnel", content) == (not problems_in(content)) == valid


@pytest.mark.parametrize(
    ("lines", "valid"),
    [
        ("adopt: { triage: robot }\nhost: { os: macos, sandbox: false }", True),
        ("adopt:", True),
        ("custom_capabilities: { a: { description: , includes: [shell] } }", True),
        ("adopt: { Triage: robot }", False),
        ("leads:", False),
        ("approvers: []", False),
        ("version: 2", False),
        ("forge_url: https://a:b@c.example", False),
        ("host: { state_dir: /a/* }", False),
        ("shell_profiles: { p: ['*'] }", False),
        ("custom_capabilities: { a: { includes: [b] } }", False),
    ],
)
def test_the_office_schema_agrees_with_the_code(lines, valid):
    content = office_with(lines)
    assert schema_accepts("office", content) == (not read({}, content).errors) == valid


def test_the_examples_in_the_docs_are_valid():
    personnel, *parts = re.findall(r"```yaml\n(.*?)```", FILES_PAGE, re.S)
    office = "".join(parts)
    assert read({ADA: personnel}, office).errors == ()
    assert schema_accepts("personnel", personnel)
    assert schema_accepts("office", office)
