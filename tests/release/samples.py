"""The policies that `record` gives to the release. The tests read them from what it recorded."""

OFFICE = """\
org: northwind
forge_url: https://git.example.org:3000/forge
office_url: https://office.example.org
approvers: [alice, bob]
"""
_FULL_OFFICE = f"""\
{OFFICE}version: 1
policy_repo: people
leads: [alice]
repos: [handbook, Billing]
reviews: {{ medium: 1, high: 2 }}
adopt: {{ reader: old-robot }}
shell_profiles: {{ rust: [cargo test, ./check.sh] }}
custom_capabilities:
  docs.research:
    description: Look things up
    includes: [{{ forge.read: {{ repos: [handbook] }} }}, {{ net.egress: [docs.example.org] }}]
"""
_HEAD = "name: Ada\nrole: analyst\n"
_ENTRIES = {
    "vault": "vault.write",
    "mail-anyone": "mail.send",
    "mail-one": "mail.send: { to: [vault] }",
    "inbox": "mail.read",
    "office": "office.read",
    "reader": "forge.read: { repos: [handbook, billing] }",
    "writer": "forge.write: { repos: [Billing], via: pull_request }",
    "hr": "hr.propose",
    "author": "artifact.publish",
    "asker": "approval.request",
    "web": 'net.egress: [example.org, "*.example.net"]',
    "shell": "shell",
    "node": "shell: { profile: node }",
    "rust": "shell: { profile: rust }",
    "bundle": "docs.research",
}


def _holding(*entries):
    return _HEAD + "capabilities:\n" + "".join(f"  - {entry}\n" for entry in entries)


def _policy(office, agents):
    return {"office.yaml": office} | {f"agents/{s}/personnel.yaml": t for s, t in agents.items()}


_ALL = _holding(*(e for s, e in _ENTRIES.items() if s not in ("mail-one", "node", "rust")))
_FEW = {"nothing": _HEAD, "all": _ALL}

POLICIES = {
    "each capability alone": (
        _policy(_FULL_OFFICE, {slug: _holding(entry) for slug, entry in _ENTRIES.items()}),
        {},
    ),
    "statuses and modes": (
        _policy(
            _FULL_OFFICE,
            {
                "all": _ALL + "run: { mode: dontAsk, model: sonnet }\nbudget: { daily_usd: 5 }\n",
                "editor": _HEAD + "run: { mode: acceptEdits }\n",
                "suspended": _ALL + "status: suspended\n",
                "terminated": _ALL + "status: terminated\n",
            },
        ),
        {},
    ),
    "every default": (_policy(OFFICE, {"nothing": _HEAD}), {}),
    "macos": (_policy(_FULL_OFFICE + "host: { os: macos }\n", _FEW), {}),
    "no sandbox, other folders": (
        _policy(
            _FULL_OFFICE
            + "host: { sandbox: false, state_dir: /a, homes_dir: /b, ca_bundle: /c/ca.pem }\n",
            _FEW,
        ),
        {},
    ),
    "windows, and a forge on this host": (
        _policy(_FULL_OFFICE, _FEW),
        {
            "windows": [["forge.write", "handbook"], ["budget.override", "5"]],
            "local_addresses": ["127.0.0.1:3000"],
        },
    ),
}

_BAD_OFFICES = {
    "account-shared": OFFICE + "adopt: { a: robot, b: robot }",
    "agent-as-approver": OFFICE + "adopt: { a: alice }",
    "bad-command": OFFICE + "shell_profiles: { p: ['a; b'] }",
    "bad-login": OFFICE + "leads: ['a b']",
    "bad-name": OFFICE + "shell_profiles: { 'A B': [ls] }",
    "bad-path": OFFICE + "host: { state_dir: here }",
    "bad-repo": OFFICE + "repos: [org/repo]",
    "bad-slug": OFFICE + "adopt: { A_B: robot }",
    "bad-url": OFFICE.replace("https://office", "ftp://office"),
    "nested-capability": OFFICE
    + "custom_capabilities: { a: { includes: [shell] }, b: { includes: [a] } }",
    "nested-folders": OFFICE + "host: { state_dir: /a, homes_dir: /a/b }",
    "no-approvers": OFFICE.replace("[alice, bob]", "[]"),
    "reserved-name": OFFICE + "custom_capabilities: { shell: { includes: [mail.read] } }",
    "reserved-repo": OFFICE + "repos: [policy]",
    "url-credentials": OFFICE.replace("https://office", "https://a:b@office"),
}
_BAD_FILES = {
    "anyone-beside-names": _holding('mail.send: { to: ["*", ada] }'),
    "bad-entry": _holding("[a]"),
    "bad-host": _holding("net.egress: ['https://example.org/a']"),
    "bad-model": _HEAD + "run: { model: a b }",
    "bad-parameters": _holding("mail.read: { a: b }"),
    "bad-recipient": _holding("mail.send: { to: [A B] }"),
    "bad-value": _HEAD + "status: asleep",
    "code-fence": f"```yaml\n{_HEAD}```",
    "control-character": _HEAD + "instructions: a\x07",
    "curly-quotes": "name: \u201cAda\u201d\nrole: analyst",
    "duplicate-capability": _holding("mail.read", "mail.read"),
    "duplicate-item": _holding("net.egress: [example.org, example.org]"),
    "duplicate-key": _HEAD + "name: Bea",
    "empty-file": "",
    "empty-value": _HEAD + "budget:",
    "encoding": "name: Zo\udceb\nrole: analyst",
    "file-too-large": ["#", 10_000_000],
    "merge-conflict": f"<<<<<<< ours\n{_HEAD}=======\n>>>>>>> theirs\n",
    "missing-key": "name: Ada",
    "missing-parameters": _holding("forge.read"),
    "missing-space": "name:Ada\nrole: analyst",
    "no-break-space": "name:\u00a0Ada\nrole: analyst",
    "second-document": _HEAD + "---\nname: Bea",
    "symlink": "-> elsewhere",
    "tab": _HEAD + "run:\n\tmode: default",
    "too-deep": _HEAD + "run: " + "[" * 40 + "]" * 40,
    "too-many-problems": ["a: b\n", 2000],
    "unknown-capability": _holding("vault.wirte"),
    "unknown-key": _HEAD + "colour: red",
    "unknown-parameter": _holding("mail.send: { to: [ada], cc: [ada] }"),
    "unknown-profile": _holding("shell: { profile: cobol }"),
    "unknown-recipient": _holding("mail.send: { to: [nobody-here] }"),
    "unknown-repo": _holding("forge.read: { repos: [unlisted] }"),
    "unquoted-star": _holding("net.egress: [*.example.org]"),
    "window-only": _holding("budget.override: { usd: 5 }"),
    "wrong-type": _HEAD + "capabilities: 5",
    "yaml-alias": "name: Ada\nrole: *a",
    "yaml-anchor": "name: &a Ada\nrole: analyst",
    "yaml-syntax": 'name: "Ada\nrole: analyst',
    "yaml-tag": "name: !!str Ada\nrole: analyst",
}

MISTAKES = {
    **{code: _policy(text, {}) for code, text in _BAD_OFFICES.items()},
    **{code: _policy(OFFICE, {"ada": text}) for code, text in _BAD_FILES.items()},
    "layout-unreadable": {"office.yaml": OFFICE, "agents": "-> elsewhere"},
    "misplaced-file": {"office.yaml": OFFICE, "agents/ada.yaml": _HEAD},
    "missing-office": {},
    "too-many-agents": _policy(OFFICE, {"a{}": _HEAD}),
}
