import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema import CATALOG, Power, read_entry
from tests.core.samples import OFFICE, agent, codes, listing, problems_in, snippet

SOMEONE = "mail.send: { to: [some-agent] }"
HR = "mail.send: { to: [hr] }"
READ = "forge.read: { repos: [handbook] }"
WRITE = "forge.write: { repos: [Billing], via: pull_request }"
HOST = "net.egress: [a.example.org]"


@pytest.mark.parametrize(
    ("entries", "code", "mended"),
    [
        (["mail.raed"], "unknown-capability", "mail.read"),
        (["Vault.Write"], "unknown-capability", "vault.write"),
        (["approvals.requests"], "unknown-capability", "approval.request"),
        (["docs.reserch"], "unknown-capability", "docs.research"),
        (["forge.raed: { repos: [handbook] }"], "unknown-capability", READ),
        (["mail.sned: { to: [hr] }"], "unknown-capability", HR),
        (["mail.send.hr"], "unknown-capability", SOMEONE),
        (["mail.send:"], "missing-parameters", SOMEONE),
        (["mail.send: {}"], "missing-parameters", SOMEONE),
        (["mail.send: { to: [] }"], "missing-parameters", SOMEONE),
        (["mail.send: { to: }"], "missing-parameters", SOMEONE),
        (['mail.send: { to: ["*", hr] }'], "anyone-beside-names", HR),
        (["mail.send: { too: [hr] }"], "unknown-parameter", HR),
        (["mail.send: { except: [hr] }"], "unknown-parameter", SOMEONE),
        (["mail.send: [hr]"], "bad-parameters", HR),
        (["mail.send: { to: hr }"], "bad-parameters", HR),
        (["mail.send: { to: [hr, HR] }"], "duplicate-item", HR),
        (["mail.send:\n    to: [hr]"], "bad-entry", HR),
        (["mail.send", HR], "duplicate-capability", HR),
        (["mail.read", "mail.read"], "duplicate-capability", "mail.read"),
        (["docs.research", "docs.research"], "duplicate-capability", "docs.research"),
        (
            [READ, "forge.read: { repos: [billing] }"],
            "duplicate-capability",
            "forge.read: { repos: [handbook, Billing] }",
        ),
        (["mail.read: { to: [hr] }"], "bad-parameters", "mail.read"),
        (["mail.read:"], "bad-parameters", "mail.read"),
        (["forge.read: { repos: [handbook, HANDBOOK] }"], "duplicate-item", READ),
        (["forge.read: { repos: [handbok] }"], "unknown-repo", READ),
        (["forge.read: { repos: [acme/handbook] }"], "unknown-repo", READ),
        (["forge.read: { repos: [handbook], via: pull_request }"], "unknown-parameter", READ),
        (["forge.write: { repos: [billing], via: push }"], "bad-parameters", WRITE),
        (['net.egress: ["https://a.example.org:8443/v1"]'], "bad-host", HOST),
        (["net.egress: { hosts: [a.example.org] }"], "unknown-parameter", HOST),
        (["net.egress: []"], "missing-parameters", "net.egress: [api.example.org]"),
        (["shell: { profile: nod }"], "unknown-profile", "shell: { profile: node }"),
        (["shell: node"], "bad-parameters", "shell: { profile: node }"),
        (["shell:"], "missing-parameters", "shell: { profile: basic }"),
    ],
)
def test_a_bad_entry_gets_a_fix_that_validates(entries, code, mended):
    (problem,) = problems_in(listing(*entries))
    assert (problem.code, snippet(problem)) == (code, mended)
    assert agent(listing(mended)).powers


def test_a_misspelling_of_a_listed_capability_is_mended_by_merging():
    problems = problems_in(listing(HR, "mail.sedn: { to: [cfo] }"))
    assert {snippet(problem) for problem in problems} == {"mail.send: { to: [hr, cfo] }"}


@pytest.mark.parametrize(
    ("entry", "never"),
    [
        ("budget.overide: { usd: 5 }", "budget.override"),
        ("forge.readwrite: { repos: [handbook] }", "`forge.write"),
        ("forge.red: { repos: [handbook] }", "`forge.write"),
        ("forge: { repos: [handbook] }", "`forge.write"),
        ("vault.read", "`vault.write"),
        ('mail.send: { to: ["*", "Chief of Staff"] }', '"*"'),
    ],
)
def test_a_fix_never_suggests_more_than_was_asked(entry, never):
    problems = problems_in(listing(entry))
    assert problems
    assert not any(never in problem.fix for problem in problems)


@pytest.mark.parametrize(
    "host",
    [
        *("*", "*.com", "a.*.org", "*example.org", "**.example.org", ".example.org", ""),
        *("a.org:443", "a.org/x", "10.0.0.1", "0x7f.0x1", "2130706433", "[::1]", "::1"),
        *("localhost", "app.localhost", "LOCALHOST", "bücher.example", "a b.org", "a.org)"),
    ],
)
def test_only_plain_host_names_are_accepted(host):
    assert codes(problems_in(listing(f'net.egress: ["{host}"]'))) == ["bad-host"]


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("budget.override: { usd: 5 }", "window-only"),
        ("forge.read", "missing-parameters"),
        ("forge.read: { repos: [policy] }", "unknown-repo"),
        ('forge.read: { repos: ["*"] }', "unknown-repo"),
        ("mail.send: { to: [[hr]] }", "bad-parameters"),
        ("mail.send: { to: [a_b] }", "bad-recipient"),
        ("{ shell: { profile: node }, mail.read: }", "bad-entry"),
        ("", "bad-entry"),
        ("launch.missiles", "unknown-capability"),
    ],
)
def test_other_bad_entries_are_errors(entry, code):
    assert codes(problems_in(listing(entry))) == [code]


def test_bare_mail_send_means_anyone():
    anyone = {Power("mail.send", "*")}
    assert agent(listing("mail.send")).powers == anyone
    assert agent(listing('mail.send: { to: ["*"] }')).powers == anyone


def test_a_password_in_a_host_is_not_repeated():
    (problem,) = problems_in(listing('net.egress: ["https://me:hunter2@a.example.org"]'))
    assert "hunter2" not in problem.message + problem.fix


@pytest.mark.parametrize("usd", [0, -1, True, "lots", float("nan"), float("inf"), None, [5]])
def test_an_override_needs_a_sum_above_zero(usd):
    powers, problems = read_entry({"budget.override": {"usd": usd}}, OFFICE, window=True)
    assert not powers
    assert len(problems) == 1


KEYS = ("repos", "branches", "to", "via", "profile", "usd")
WORDS = st.sampled_from([*CATALOG, *KEYS, "*", "handbook", "node"])
TEXT = WORDS | st.text(max_size=5)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    JSON
    | st.dictionaries(st.sampled_from(list(CATALOG)), JSON, min_size=1, max_size=1)
    | JSON.map(lambda given: {"forge.write": {"repos": ["handbook"], "branches": given}})
)
def test_any_json_gives_either_powers_or_printable_problems_with_fixes(entry):
    powers, problems = read_entry(entry, OFFICE, window=True)
    assert bool(powers) != bool(problems)
    assert all(p.fix and (p.message + p.fix).isprintable() for p in problems)
