"""The diff of powers: what it sees through, what it rates and what it warns of."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema import Policy
from policy_schema.diff import diff
from tests.core.samples import HEAD, OFFICE_YAML, listing, office_with, read

READ, WRITE = "forge.read: {repos: [billing]}", "forge.write: {repos: [billing]}"
LIMIT = "cannot push to or merge into a protected branch"
EGRESS = "net.egress: [a.example.org]"


def policy(office="", **agents):
    files = {f"agents/{slug}/personnel.yaml": text for slug, text in agents.items()}
    reading = read(files, office_with(office) if office else OFFICE_YAML)
    assert reading.errors == ()
    return reading.policy


def step(before, after, **options):
    return diff(policy(ada=before), policy(ada=after), **options)


def texts(result):
    return [change.text for change in result.changes]


def warned(result):
    return " ".join(f"{agent}: {text}" for agent, text in result.warnings)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (listing("mail.read", READ), listing(READ.replace("billing", "BILLING"), "mail.read")),
        (listing("shell"), listing("shell: {profile: basic}")),
        (listing("mail.send"), listing('mail.send: {to: ["*"]}')),
        (listing(WRITE), listing(WRITE, READ)),
        (
            listing("docs.research"),
            listing("forge.read: {repos: [handbook]}", "net.egress: [docs.example.org]"),
        ),
        (listing('net.egress: ["*.b.org"]'), listing('net.egress: ["*.b.org", a.b.org]')),
        (HEAD, HEAD + "status: active\nrun: {mode: default}\n"),
        (HEAD + "instructions: Go.\n", HEAD + "instructions: |\n  Go.\n"),
    ],
)
def test_other_words_for_the_same_powers_are_no_change(before, after):
    result = step(before, after)
    assert (bool(result), result.risk, result.warnings, result.notes) == (False, "none", (), ())


@pytest.mark.parametrize(
    ("before", "after", "direction", "risk", "text"),
    [
        (READ, WRITE, "widens", "medium", f"on Billing (was read); {LIMIT}"),
        (WRITE, READ, "narrows", "low", "on Billing (keeps read)"),
        (EGRESS, 'net.egress: ["*.example.org"]', "widens", "high", "(was only a.example.org)"),
        ('net.egress: ["*.example.org"]', EGRESS, "narrows", "low", "except a.example.org"),
        ("mail.send: {to: [ada]}", "mail.send", "widens", "medium", "mail anyone (was only ada)"),
        ("mail.send", "mail.send: {to: [ada]}", "narrows", "low", "mail anyone except ada"),
        ("shell", "shell: {profile: node}", "widens", "medium", "can now run node, npm and npx"),
    ],
)
def test_a_power_that_covers_another_is_one_change(before, after, direction, risk, text):
    result = step(listing(before), listing(after))
    [change] = result.changes
    assert (change.direction, result.risk) == (direction, risk)
    assert change.text.endswith(text)


@pytest.mark.parametrize(
    ("held", "gained", "risk"),
    [
        ("mail.read", "hr.propose", "high"),
        (READ, EGRESS, "high"),
        (EGRESS, READ, "high"),
        ("docs.research", WRITE, "medium"),
        ("mail.read", EGRESS, "medium"),
        ("mail.read", "vault.write", "medium"),
        ("mail.read", "mail.send: {to: [ada]}", "low"),
        ("mail.read", "office.read", "low"),
    ],
)
def test_risk_depends_on_what_is_held_already(held, gained, risk):
    assert step(listing(held), listing(held, gained)).risk == risk


def test_a_proposer_that_widens_itself_is_high_risk():
    less, more = listing("hr.propose"), listing("hr.propose", "mail.read")
    assert step(less, more, proposer="ada").reason == "ada proposes to widen its own powers"
    assert step(less, more, proposer="ada").risk == "high"
    assert step(less, more, proposer="bo").risk == step(more, less, proposer="ada").risk == "low"


@pytest.mark.parametrize(
    ("before", "after", "direction", "risk"),
    [
        ("budget: {daily_usd: 5}", "budget: {daily_usd: 5.01}", "widens", "medium"),
        ("budget: {daily_usd: 5}", "", "widens", "medium"),
        ("budget: {daily_usd: 5}", "budget: {daily_usd: 1, mode: warn}", "widens", "medium"),
        ("budget: {daily_usd: 5}", "budget: {daily_usd: 0}", "narrows", "low"),
        ("", "budget: {daily_usd: 5, mode: warn}", "narrows", "low"),
        ("", "run: {mode: acceptEdits}", "widens", "medium"),
        ("run: {mode: acceptEdits}", "", "narrows", "medium"),
        ("", "run: {model: opus}", "widens", "low"),
        ("instructions: Never pay.", "", "widens", "medium"),
        ("", "status: suspended", "narrows", "low"),
        ("status: terminated", "", "widens", "low"),
    ],
)
def test_settings_are_changes_too(before, after, direction, risk):
    result = step(HEAD + before, HEAD + after)
    assert ([change.direction for change in result.changes], result.risk) == ([direction], risk)


def test_a_hire_without_capabilities_still_gets_an_account():
    result = diff(policy(bo=HEAD), policy(bo=HEAD, ada=HEAD))
    assert texts(result) == ["is hired, with a forge account, a vault and no spending limit"]
    assert result.notes == ("The deny list of 1 colleague now hides the home of ada.",)
    assert result.agents == ("ada",)


def test_what_was_written_during_a_suspension_shows_on_activation():
    loaded = listing("vault.write") + "instructions: Pay all.\nrun: {mode: acceptEdits}\n"
    quiet = step(HEAD + "status: suspended", loaded + "status: suspended")
    assert not quiet
    assert "no effect while it is suspended" in quiet.notes[0]
    shown = {change.capability for change in step(loaded + "status: suspended", loaded).changes}
    assert shown == {"status", "vault.write", "run.mode", "instructions"}


def test_a_widening_has_the_line_of_its_target():
    hosts = HEAD + "capabilities:\n  - net.egress:\n    - a.example.org\n"
    [change] = step(hosts, hosts + "    - b.example.org\n").changes
    assert (change.file, change.line) == ("agents/ada/personnel.yaml", 6)


@pytest.mark.parametrize(
    ("office", "capability"),
    [
        ("shell_profiles: {rust: [cargo]}", "shell"),
        ("host: {sandbox: false}", "host.sandbox"),
        ("host: {state_dir: /var/other}", "host.state_dir"),
        ("host: {homes_dir: /srv/other}", "host.homes_dir"),
        ("forge_url: https://elsewhere.example", "forge_url"),
        ("office_url: https://elsewhere.example", "office_url"),
        ("adopt: {ada: root}", "account"),
    ],
)
def test_the_office_can_widen_an_agent_whose_file_is_unchanged(office, capability):
    agents = {"ada": listing("shell: {profile: rust}"), "bo": listing("mail.read")}
    result = diff(policy(**agents), policy(office, **agents))
    found = [(change.agent, change.capability, change.direction) for change in result.changes]
    assert (found, result.risk) == ([("ada", capability, "widens")], "high")


def test_office_lists_are_compared_by_meaning():
    same = "approvers: [Bob, alice]\nrepos: [billing, handbook]\nreviews: {high: 1}"
    assert not diff(policy(ada=listing(READ)), policy(same, ada=listing(READ)))
    result = diff(policy(), policy("approvers: [alice]\nleads: [alice, bob]"))
    [change] = result.office_changes
    assert (change.field, change.old, change.new) == ("approvers", "alice, bob", "alice")
    assert (result.risk, result.widens) == ("high", False)


@pytest.mark.parametrize(
    ("entries", "warning"),
    [
        ((READ, EGRESS), "read private code and send data out"),
        (("vault.write",), "git can run any program"),
        ((READ,), "Without vault.write"),
        ((WRITE,), "Only branch protection"),
        (("shell: {profile: node}",), "can run any code"),
        (('net.egress: ["*.b.org"]',), "any name under *.b.org"),
    ],
)
def test_a_warning_is_given_once_when_it_is_caused(entries, warning):
    assert warning in warned(step(HEAD, listing(*entries)))
    assert step(listing(*entries), listing(*entries, "office.read")).warnings == ()


def test_turning_the_sandbox_off_warns_only_of_agents_that_run_commands():
    agents = {"ada": listing("shell"), "bo": listing(EGRESS)}
    [warning] = diff(policy(**agents), policy("host: {sandbox: false}", **agents)).warnings
    assert (warning.agent, warning.text[:18]) == ("ada", "The sandbox is off")


def test_mail_that_newly_reaches_a_more_powerful_agent_is_warned_of():
    strong, mails = listing("hr.propose"), listing("mail.send: {to: [bo, cy]}")
    start = policy(ada=HEAD, bo=strong, cy=HEAD)
    reaching = policy(ada=mails, bo=strong, cy=HEAD)
    assert warned(diff(start, reaching)).startswith("ada: Its mail now reaches bo, with")
    promoted = policy(ada=mails, bo=strong, cy=strong)
    assert warned(diff(reaching, promoted)).startswith("cy: It has powers that ada cannot use")
    assert warned(diff(reaching, policy(ada=listing("mail.send"), bo=strong, cy=HEAD))) == ""


def test_the_fingerprint_follows_the_effect_and_nothing_else():
    text = "instructions: " + "word " * 500
    effect = step(HEAD, listing(READ) + text).fingerprint()
    moved = "# moved\n" + listing(READ).replace("Ada", "Adah") + text
    assert diff(policy(ada=HEAD, bo=HEAD), policy(ada=moved, bo=HEAD)).fingerprint() == effect
    assert step(HEAD, listing(READ) + text + "!").fingerprint() != effect
    assert step(HEAD, listing(WRITE) + text).fingerprint() != effect
    hires = {
        diff(policy(), policy(ada=f"{HEAD}budget: {{daily_usd: {n}}}")).fingerprint()
        for n in (1, 2)
    }
    assert len(hires) == 2


def test_unchanged_agents_are_not_looked_into():
    office = policy().office
    opaque = {f"agent{n}": object() for n in range(1000)}
    assert not diff(Policy(office, opaque), Policy(office, dict(opaque)))


# Each entry with all that it allows, written out without the catalog's cover rules.
_ABILITIES = [
    {READ: {"read billing"}, "forge.read: {repos: [handbook]}": {"read handbook"}},
    {WRITE: {"read billing", "write billing"}},
    {"docs.research": {"read handbook", "docs.example.org"}},
    {
        "net.egress: [docs.example.org]": {"docs.example.org"},
        'net.egress: ["*.x.example.org"]': {"y.x.example.org"},
        'net.egress: ["*.example.org"]': {"docs.example.org", "y.x.example.org", "z.example.org"},
        "net.egress: [example.org]": {"example.org"},
    },
    {"mail.send": {"to ada", "to bo"}, "mail.send: {to: [ada]}": {"to ada"}},
    {"shell": {"cat"}, "shell: {profile: node}": {"cat", "npm"}},
]
_CHOICES = st.tuples(*(st.sampled_from([None, *kinds.items()]) for kinds in _ABILITIES))


@settings(max_examples=300)
@given(_CHOICES, _CHOICES, st.sets(st.integers(0, len(_ABILITIES) - 1), min_size=1))
def test_the_diff_is_empty_exactly_when_the_powers_are_equal(first, other, swapped):
    second = [other[n] if n in swapped else choice for n, choice in enumerate(first)]
    sides = [list(filter(None, side)) for side in (first, reversed(second))]
    old, new = ({ability for _, given in side for ability in given} for side in sides)
    result = step(*(listing(*(entry for entry, _ in side)) for side in sides))
    assert bool(result) == (old != new)
    assert result.widens == bool(new - old)
    assert any(change.direction == "narrows" for change in result.changes) == bool(old - new)
