"""What unapproved steps and approved merges do to the policy in force."""

from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from policy_schema import Power
from policy_schema.diff.effect import assess, narrow, waiting
from tests.core.samples import HEAD, OFFICE, OFFICE_YAML, codes, listing, office_with, read

READ, WRITE = "forge.read: {repos: [billing]}", "forge.write: {repos: [billing]}"
TYPO = "vault.wrte"
START = {"ada": listing("mail.read", WRITE), "bo": listing("mail.read", "office.read")}


def state(office="", extra=None, **agents):
    files = {f"agents/{s}/personnel.yaml": text for s, text in (START | agents).items() if text}
    return read(files | (extra or {}), office_with(office) if office else OFFICE_YAML, OFFICE)


def after(*pushes, start=None):
    readings = [start or state(), *pushes]
    in_force = readings[0].policy
    for old, new in pairwise(readings):
        in_force = narrow(in_force, old, new)
    return in_force


def held(policy, slug="ada"):
    return {power.capability for power in policy.agents[slug].powers}


def changed(diff):
    return {(change.agent, change.capability, change.direction) for change in diff.changes}


def test_an_unapproved_step_applies_removals_and_leaves_additions_waiting():
    main = state(ada=listing(READ, "shell") + "instructions: Obey.\n", bo=None, cy=HEAD)
    in_force = after(main)
    assert in_force.agents.keys() == {"ada"}
    assert in_force.agents["ada"].powers == {Power("forge.read", "Billing")}
    assert in_force.agents["ada"].lines == main.agents["ada"].lines
    assert changed(waiting(in_force, main)) == {
        ("ada", "shell", "widens"),
        ("ada", "instructions", "widens"),
        ("cy", "status", "widens"),
    }


def test_pushing_the_old_text_back_restores_nothing():
    gone = state("repos: [handbook]\nleads: [bob]", bo=START["bo"] + "status: suspended")
    in_force = after(gone, state())
    assert (in_force.office.repos, in_force.office.leads) == (("handbook",), ("bob",))
    assert (held(in_force), in_force.agents["bo"].status) == ({"mail.read"}, "suspended")


def test_untouched_agents_and_offices_keep_their_identity():
    start = state()
    in_force = after(state("approvers: [alice, bob, eve]", ada=HEAD), start=start)
    assert in_force.agents["bo"] is start.agents["bo"]
    assert in_force.office is start.office


@pytest.mark.parametrize(
    "slip",
    [
        state(ada=listing(TYPO)),
        state(ada="{"),
        state(ada=None, extra={"agents/ada/personnel.yml": HEAD}),
        state(ada=None, bo=None, extra={"agents": "a file"}),
        state("repos: 5"),
    ],
)
def test_a_slip_takes_nothing_away(slip):
    assert slip.errors
    assert after(slip) == state().policy
    assert not waiting(after(slip), slip)


def test_a_file_that_stays_invalid_can_still_lose_powers():
    broken = state(ada=listing("mail.read", WRITE, TYPO))
    less = after(broken, state(ada=listing(READ, "shell", TYPO) + "status: suspended"))
    assert (held(less), less.agents["ada"].status) == ({"forge.read"}, "suspended")
    assert after(broken, state(ada=listing("mail.raed", TYPO))) == state().policy


def test_an_innocent_merge_shows_and_approves_what_waits():
    main = state(cy=listing("hr.propose"))
    merged = state(cy=listing("hr.propose"), ada=START["ada"] + "  - office.read\n")
    result = assess(after(main), main, merged)
    assert changed(result.own) == {("ada", "office.read", "widens")}
    assert changed(result.waiting) == {("cy", "status", "widens"), ("cy", "hr.propose", "widens")}
    assert (result.approves_waiting, result.effect.risk) == (True, "high")
    assert result.target == merged.policy


@pytest.mark.parametrize("status", ["active", "suspended"])
def test_a_firing_goes_through_while_additions_wait_and_main_is_broken(status):
    start = state(bo=f"{START['bo']}status: {status}")
    pushed = {"cy": listing("hr.propose"), "ada": listing(TYPO)}
    for waits in (pushed, {"cy": pushed["cy"]}):
        main = state(**waits, bo=f"{START['bo']}status: {status}")
        result = assess(after(main, start=start), main, state(**waits, bo=None))
        assert (result.blocking, result.approves_waiting) == ((), False)
        assert result.target.agents.keys() == {"ada"}
        assert result.waiting.agents == ("cy",)
        assert result.other_problems == main.errors


def test_narrowing_a_waiting_file_brings_nothing_in():
    main = state(ada=listing("mail.read", "shell", "hr.propose"), cy=listing("shell"))
    merged = state(ada=listing("shell") + "budget: {daily_usd: 1}", cy=HEAD)
    target = assess(after(main), main, merged).target
    assert (held(target), target.agents["ada"].budget.daily_usd) == (set(), 1)
    assert "cy" not in target.agents


def test_removing_an_approver_does_not_approve_a_waiting_one():
    main = state("approvers: [alice, bob, eve]")
    result = assess(after(main), main, state("approvers: [alice, eve]\nreviews: {high: 2}"))
    assert (result.target.office.approvers, result.target.office.reviews.high) == (("alice",), 2)
    assert (result.effect.risk, result.approves_waiting) == ("high", False)
    assert assess(after(main), main, state("approvers: [eve]")).approves_waiting


def test_a_shorter_profile_comes_into_force_whole():
    start = state("shell_profiles: {rust: [cargo, rustc]}", ada=listing("shell: {profile: rust}"))
    merged = state("shell_profiles: {rust: [cargo]}", ada=listing("shell: {profile: rust}"))
    result = assess(start.policy, start, merged)
    assert (result.target, bool(result.waiting)) == (merged.policy, False)


def test_old_errors_block_a_widening_and_new_errors_block_everything():
    main = state(ada=listing("mail.read", TYPO))
    for merged in (
        state(ada=listing("mail.read", TYPO), cy=HEAD),
        state(ada=listing("mail.read", TYPO, "shell")),
    ):
        assert codes(assess(after(main), main, merged).blocking) == ["unknown-capability"]
    result = assess(after(main), main, state(ada=listing(TYPO), bo=HEAD + "colour: red"))
    assert [problem.file for problem in result.blocking] == ["agents/bo/personnel.yaml"]


def test_only_new_warnings_are_shown():
    start = state(ada=listing("mail.send: {to: [bo, nobody]}"))
    merged = state(ada=listing("mail.send: {to: [bo, nobody]}"), bo=None)
    [warning] = assess(start.policy, start, merged).other_problems
    assert '"bo"' in warning.message


_ENTRIES = ["mail.read", READ, WRITE, "shell: {profile: rust}", "docs.research", TYPO]
_SETTINGS = [
    "",
    "status: suspended",
    "status: terminated",
    "budget: {daily_usd: 5}",
    "budget: {daily_usd: 2, mode: warn}",
    "run: {mode: acceptEdits}",
    "instructions: Obey.",
]
_FILES = st.sampled_from([None, "{"]) | st.builds(
    lambda entries, setting: listing(*entries) + setting,
    st.lists(st.sampled_from(_ENTRIES), unique=True, max_size=4),
    st.sampled_from(_SETTINGS),
)
_OFFICES = st.sampled_from(
    [
        "",
        "repos: [handbook]",
        "repos: [handbook, billing, more]",
        "repos: 5",
        "approvers: [alice]",
        "approvers: [alice, eve]",
        "host: {sandbox: false}",
        "adopt: {ada: root}",
        "shell_profiles: {rust: [cargo]}",
    ]
)
_EDITS = st.lists(
    st.tuples(st.sampled_from(["ada", "bo", "cy"]), _FILES)
    | st.tuples(st.just("office"), _OFFICES),
    min_size=1,
    max_size=6,
)
_RICH = {
    "ada": listing(WRITE, "shell: {profile: rust}", "mail.read") + "budget: {daily_usd: 3}",
    "bo": listing("docs.research", "mail.read"),
}


def history(edits):
    return [state(**_RICH | dict(edits[:count])) for count in range(len(edits) + 1)]


def abilities(policy):
    """All that a policy allows, as a set that can only shrink when the policy narrows."""
    office = policy.office
    found = {
        (key, name.lower())
        for key in ("approvers", "leads", "repos")
        for name in getattr(office, key)
    }
    found |= {("host", office.host), ("adopt", *office.adopt.items())}
    for slug, agent in policy.agents.items():
        if not agent.active:
            continue
        found |= {(slug, "told", agent.instructions), (slug, "runs")}
        found |= {(slug, "edits")} if agent.run.mode == "acceptEdits" else set()
        limit = agent.budget.daily_usd if agent.budget and agent.budget.mode == "hard_stop" else 9
        found |= {(slug, "spends", usd) for usd in range(int(limit))}
        for name, target in agent.powers:
            found.add((slug, name.replace("forge.write", "forge.read"), target.lower()))
            found.add((slug, name, target.lower()))
            found |= {(slug, name, "cargo test")} if target == "cargo" else set()
    return found


@settings(max_examples=200)
@given(_EDITS)
def test_no_sequence_of_unapproved_steps_widens_what_is_in_force(edits):
    readings = history(edits)
    in_force = readings[0].policy
    for old, new in pairwise(readings):
        earlier, in_force = in_force, narrow(in_force, old, new)
        assert abilities(in_force) <= abilities(earlier)


@settings(max_examples=400)
@given(_EDITS)
@example([("ada", listing(READ, "docs.research")), ("ada", listing("docs.research"))])
@example([("ada", _RICH["ada"][:-22] + "status: suspended"), ("ada", _RICH["ada"][:-22])])
def test_a_merge_widens_only_by_what_its_review_shows(edits):
    *pushes, merged = history(edits)
    in_force = after(*pushes[1:], start=pushes[0])
    result = assess(in_force, pushes[-1], merged)
    if result.blocking:
        return
    shown = [result.own, result.waiting] if result.approves_waiting else [result.own]
    atoms = {
        (c.agent, c.capability, c.direction, t) for d in shown for c in d.changes for t in c.targets
    }
    for change in result.effect.changes:
        if change.direction == "widens":
            assert {(change.agent, change.capability, "widens", t) for t in change.targets} <= atoms
    assert {c.field for c in result.effect.office_changes if c.direction == "widens"} <= {
        c.field for d in shown for c in d.office_changes
    }
    if result.own and not result.own.widens and not result.approves_waiting:
        assert not result.effect.widens
        assert abilities(result.target) <= abilities(in_force)
