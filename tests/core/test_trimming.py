from random import Random

import pytest

from policy_schema import Power, read_personnel
from policy_schema.catalog.powers import beyond, holds
from policy_schema.catalog.profiles import BASIC
from policy_schema.read.trimming import trimmed
from tests.core.samples import HEAD, listing, office_with, read

OFFICE = read(
    {},
    office_with(
        "repos: [handbook, Billing, ledger, site]\n"
        "repo_groups: { payments: [Billing, ledger] }\n"
        "roles: { clerk: { capabilities: [mail.read, { forge.read: { repos: [site] } }] } }"
    ),
).office


def trim(text, unused, keep_reading=()):
    idle = {Power(*each.split(" ", 1)) for each in unused}
    kept = {Power("forge.read", repo) for repo in keep_reading}

    def may_go(power):
        return holds(idle, power) and not holds(kept, power)

    return trimmed(text.encode(), OFFICE, may_go, keep_reading).decode()


# The entries, what is unused, the repos that are still read, and the entries afterwards.
CASES = {
    "one target goes": (
        ["net.egress: [a.example.org, b.example.org]  # feeds", "mail.read"],
        ["net.egress a.example.org"],
        [],
        ["net.egress: [b.example.org]  # feeds", "mail.read"],
    ),
    "the last recipient takes the entry along, and does not leave `anyone`": (
        ["mail.send: { to: [cfo] }", "mail.read"],
        ["mail.send cfo"],
        [],
        ["mail.read"],
    ),
    "write that was only fetched becomes read": (
        ["forge.write: { repos: [billing, site], via: pull_request }"],
        ["forge.write Billing"],
        ["Billing"],
        ["forge.write: { repos: [site], via: pull_request }", "forge.read: { repos: [Billing] }"],
    ),
    "read joins the entry that is there": (
        ["forge.read: { repos: [site] }", "forge.write: { repos: [ledger] }"],
        ["forge.write ledger"],
        ["ledger"],
        ["forge.read: { repos: [site, ledger] }"],
    ),
    "read is not added where another power gives it": (
        ["forge.review: { repos: [site] }", "forge.write: { repos: [site] }"],
        ["forge.write site"],
        ["site"],
        ["forge.review: { repos: [site] }"],
    ),
    "a read that write had covered goes with it": (
        ["forge.read: { repos: [site] }", "forge.write: { repos: [site] }", "mail.read"],
        ["forge.write site"],
        [],
        ["mail.read"],
    ),
    "a repo takes its globs along": (
        ['forge.write: { repos: [site, ledger], branches: ["docs/**"] }'],
        ["forge.write site"],
        [],
        ['forge.write: { repos: [ledger], branches: ["docs/**"] }'],
    ),
    "a glob goes only if no repo uses it": (
        ['forge.write: { repos: [site, ledger], branches: ["docs/**", "fix-*"] }'],
        ["forge.write site:docs/**", "forge.write site:fix-*", "forge.write ledger:fix-*"],
        [],
        ['forge.write: { repos: [site, ledger], branches: ["docs/**"] }'],
    ),
    "a group that is partly used stays": (
        ["forge.read: { groups: [payments] }"],
        ["forge.read ledger"],
        [],
        ["forge.read: { groups: [payments] }"],
    ),
    "a group that is only read stays a group": (
        ["forge.write: { groups: [payments], repos: [site] }"],
        ["forge.write ledger", "forge.write Billing"],
        ["ledger", "Billing"],
        ["forge.write: { repos: [site] }", "forge.read: { groups: [payments] }"],
    ),
    "a custom capability that is partly used stays": (
        ["docs.research"],
        ["forge.read handbook"],
        [],
        ["docs.research"],
    ),
    "a custom capability goes whole": (
        ["docs.research", "mail.read"],
        ["forge.read handbook", "net.egress docs.example.org"],
        [],
        ["mail.read"],
    ),
    "a profile falls back to the basic one": (
        ["shell: { profile: node }"],
        ["shell node", "shell npm", "shell npx"],
        [],
        ["shell"],
    ),
    "but not one that never had the basic commands": (
        ["shell: { profile: rust }"],
        [f"shell {command}" for command in BASIC],
        [],
        ["shell: { profile: rust }"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_file_loses_what_is_unused_and_nothing_else(case):
    before, unused, keep_reading, after = CASES[case]
    assert trim(listing(*before), unused, keep_reading) == listing(*after)


def test_an_entry_that_the_role_repeats_stays_since_nothing_would_change():
    text = listing("mail.read", "forge.write: { repos: [site] }").replace(
        HEAD, f"{HEAD}extends: clerk\n"
    )
    after = trim(text, ["mail.read", "forge.write site"], ["site"])
    assert after == text.replace("  - forge.write: { repos: [site] }\n", "")


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_stay(line_end):
    def saved(text):
        return "\ufeff" + text.replace("\n", line_end)

    before = saved(listing("mail.read", "office.read", "forge.write: { repos: [site] }"))
    after = trim(before, ["mail.read", "forge.write site"], ["site"])
    assert after == saved(listing("office.read", "forge.read: { repos: [site] }"))


def test_no_choice_of_unused_powers_widens_breaks_the_file_or_takes_another():
    random = Random(16)
    entries = sorted({entry for before, *_ in CASES.values() for entry in before})

    def powers(text):
        personnel, problems = read_personnel("ada", text.encode(), OFFICE)
        assert not problems, text
        return personnel.powers

    changed = 0
    for _ in range(150):
        chosen = {entry.split(":")[0]: entry for entry in random.sample(entries, 5)}
        text = listing(*chosen.values())
        held = powers(text)
        idle = {power for power in sorted(held) if random.random() < 0.6}
        used = {p for p in held - idle if ":" not in p.target}
        idle = {power for power in idle if not holds(used, power)}
        kept = sorted({p.target for p in used if p.capability == "forge.read"})
        after = trim(text, [" ".join(power).strip() for power in idle], kept)
        assert not beyond(powers(after), held), (text, after)
        assert not beyond(frozenset(used), powers(after)), (text, after)
        changed += after != text
    assert changed > 100
