"""Rules and owners: what breaks a rule, and what a pull request, a push or a window may do."""

import pytest
import yaml

from policy_schema import Power
from policy_schema.diff import diff
from policy_schema.diff.effect import assess, waiting
from policy_schema.diff.owners import owned, reviews_needed
from policy_schema.diff.rules import must_end, refusals
from tests.core.company import (
    EGRESS,
    OFFICE,
    PAYMENTS,
    edited,
    engineer,
    line_of,
    pushed,
    replaced,
    state,
)
from tests.core.samples import ADA, HEAD, codes

LEAKY = engineer(PAYMENTS, EGRESS)
NO_RULES = replaced(rules={})
WAY_OUT, LEDGER = Power("net.egress", "api.example.org"), Power("forge.read", "ledger")


def merging(merged, main=None, **more):
    main = main or state()
    return assess(pushed(main), main, merged, **more)


def test_a_breach_names_the_rule_its_why_and_every_line():
    (problem,) = state(ada=engineer(EGRESS, role="auditor")).errors
    assert (problem.code, problem.file, problem.line) == ("rule-broken", ADA, 5)
    assert problem.message == (
        "ada breaks the rule billing-stays-in (Card data must not leave). It holds forge.read on "
        f"Billing and ledger (office.yaml line {line_of('- forge.read')}, role auditor, group "
        "payments) together with net.egress on api.example.org (line 5)."
    )
    assert problem.fix.startswith(
        "Take away either forge.read on Billing and ledger, or net.egress on api.example.org. "
        "What a role gives goes if you edit the role, or change or remove `extends`."
    )


@pytest.mark.parametrize(
    ("never", "entries", "broken"),
    [
        ("[forge.read]", ["forge.write: {repos: [website]}"], True),
        ("[forge.write]", ["forge.read: {repos: [website]}"], False),
        ("[forge.write: {repos: [website]}]", ["forge.read: {repos: [website]}"], False),
        ("[forge.read: {repos: [billing, ledger]}]", ["forge.write: {repos: [BILLING]}"], True),
        ("[forge.read: {repos: [billing]}]", ["forge.write: {repos: [ledger]}"], False),
        ("[net.egress: [a.example.org]]", ['net.egress: ["*.example.org"]'], True),
        ('[net.egress: ["*.example.org"]]', ['net.egress: ["*.a.example.org"]'], True),
        ('[net.egress: ["*.example.org"]]', ["net.egress: [example.org]"], False),
        ("[mail.send]", ["mail.send: {to: [ada]}"], True),
        ("[mail.send: {to: [bo]}]", ["mail.send"], True),
        ("[mail.send: {to: [bo]}]", ["mail.send: {to: [ada]}"], False),
        ("[shell]", ["shell: {profile: rust}"], True),
        ("[shell: {profile: rust}]", ["shell"], False),
        ("[shell, hr.propose]", ["shell"], False),
        ("[{forge.read: {groups: [none]}}, shell]", ["shell", "look"], False),
        ("[look]", ["forge.read: {repos: [website]}"], False),
        ("[look]", ["forge.write: {repos: [website]}", "office.read"], True),
        (
            "[forge.read: {repos: [billing]}, forge.read: {repos: [website]}]",
            ["forge.read: {repos: [billing]}"],
            False,
        ),
        (
            "[forge.read: {repos: [billing]}, forge.read: {repos: [website]}]",
            ["forge.read: {repos: [billing]}", "look"],
            True,
        ),
    ],
)
def test_an_entry_matches_a_power_that_covers_or_overlaps_it(never, entries, broken):
    office = replaced(
        rules={"r": {"never": yaml.safe_load(never)}},
        repo_groups={"payments": ["billing"], "none": []},
        shell_profiles={"rust": ["cargo"]},
        custom_capabilities={
            "look": {"includes": [{"forge.read": {"repos": ["website"]}}, "office.read"]}
        },
    )
    reading = state(office, ada=engineer(*entries), bo=engineer())
    assert codes(reading.errors) == ["rule-broken"] * broken


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (HEAD, "has no budget"),
        (engineer(more="budget: {daily_usd: 50.5}"), "has a hard_stop budget of 50.5 (line 5)"),
        (engineer(more="budget: {daily_usd: 1, mode: warn}"), "has a warn budget of 1 (line 5)"),
    ],
)
def test_a_cap_asks_every_active_agent_for_a_hard_stop_no_higher(text, fault):
    (problem,) = state(ada=text).errors
    assert fault in problem.message
    assert "`budget: { daily_usd: 50 }`" in problem.fix
    assert not state(ada=engineer(more="budget: {daily_usd: 50}")).errors
    assert not state(ada=text + "\nstatus: suspended").errors


def test_an_exception_is_pointed_out_when_it_is_used_and_when_nobody_has_that_slug():
    effect = merging(state(fraud=LEAKY)).effect
    assert "Only its exception keeps it from breaking the rule billing" in effect.warnings[0].text
    assert not any("exception" in text for _, text in merging(state(cy=engineer())).effect.warnings)
    firing = merging(state(fraud=None))
    assert (firing.blocking, codes(firing.other_problems)) == ((), ["unknown-exception"])


@pytest.mark.parametrize(
    "lifted",
    [
        NO_RULES,
        edited("[fraud]", "[fraud, ada]"),
        edited("}, net.egress]", "}, net.egress, shell]"),
    ],
)
def test_lifting_a_rule_and_using_the_room_are_two_pull_requests(lifted):
    (problem,) = merging(state(lifted, ada=LEAKY)).blocking
    assert "breaks the rule in force billing-stays-in" in problem.message
    first = merging(state(lifted))
    assert first.effect.widens and not first.blocking
    assert not assess(first.target, state(lifted), state(lifted, ada=LEAKY)).blocking


def test_a_new_rule_is_invalid_until_its_agents_are_narrowed_or_excepted():
    rule = OFFICE + "  no-egress: { never: [net.egress] }"
    assert [p.rule for p in merging(state(rule)).blocking] == ["no-egress"]
    for mended in (state(rule, bo=engineer()), state(rule[:-2] + ", except: [bo] }")):
        result = merging(mended)
        assert (result.blocking, result.effect.widens) == ((), False)
        assert result.target == mended.policy


def test_a_change_that_only_narrows_is_not_blocked_by_a_breach_that_it_rewords():
    main = state(ada=LEAKY)
    less = state(ada=engineer("forge.read: { repos: [ledger] }", EGRESS))
    result = merging(less, main)
    assert (result.blocking, result.approves_waiting) == ((), False)
    assert result.target.agents["ada"].powers & {WAY_OUT, LEDGER} == {LEDGER}


def test_a_push_that_breaks_a_rule_still_takes_away_what_it_removes():
    main = state(ada=engineer("forge.read: { repos: [ledger] }", EGRESS))
    assert codes(main.errors) == ["rule-broken"]
    assert {p for p in pushed(main).agents["ada"].powers if p.target} == {LEDGER}


@pytest.mark.parametrize(
    ("office", "fields"),
    [
        (replaced(rules={}, owners=[]), {"rules.billing-stays-in", "rules.spend-is-capped"}),
        (edited("    - ledger\n", ""), {"repo_groups.payments", "rules.billing-stays-in"}),
    ],
)
def test_rules_and_owners_that_are_dropped_without_an_approval_go_on_guarding(office, fields):
    main = state(office)
    in_force = pushed(main)
    assert {c.field for c in waiting(in_force, main).office_changes} >= {*fields, "owners"}
    assert refusals(in_force, "bo", frozenset({LEDGER}))
    assert owned(in_force.office)["ledger"] == (("pat",), 8)
    assert merging(
        state(office, bo=engineer(EGRESS, "forge.read: {repos: [ledger]}")), main
    ).blocking
    assert merging(state(office, fraud=None), main).target.office == in_force.office


def test_a_narrowing_merge_does_not_shrink_a_group_under_a_rule_whose_removal_waits():
    main = state(replaced(rules={}, owners=[]))
    merged = state(replaced(rules={}, owners=[], repo_groups={"payments": ["billing"]}))
    result = merging(merged, main)
    assert (result.effect.widens, result.effect.agents) == (False, ("ada",))
    assert refusals(result.target, "bo", frozenset({LEDGER}))


def test_a_repo_can_leave_the_office_with_its_guards_as_a_narrowing():
    effect = merging(state(edited("    - ledger\n", "", "ledger, ", ""))).effect
    assert not effect.widens
    assert {"owners", "rules.billing-stays-in"} <= {c.field for c in effect.office_changes}


def test_a_new_rule_that_only_a_waiting_budget_keeps_approves_what_waits():
    start = state(NO_RULES, ada=HEAD)
    main, merged = (state(o, ada=HEAD + "budget: {daily_usd: 5}") for o in (NO_RULES, OFFICE))
    result = assess(start.policy, main, merged)
    assert (result.blocking, result.approves_waiting, result.target) == ((), True, merged.policy)


def test_a_window_is_refused_with_the_rule_and_counts_the_other_windows():
    policy = state(cy=engineer()).policy
    assert refusals(policy, "ada", frozenset({WAY_OUT})) == [
        "ada would break the rule billing-stays-in (Card data must not leave): it would hold "
        "forge.write on Billing and ledger together with net.egress on api.example.org."
    ]
    assert not refusals(policy, "cy", frozenset({WAY_OUT}))
    assert refusals(policy, "cy", frozenset({WAY_OUT, LEDGER}))
    assert not refusals(policy, "fraud", frozenset({WAY_OUT, LEDGER}))


def test_a_merge_that_would_break_a_rule_with_an_open_window_says_that_it_ends_it():
    start, lent = state(cy=engineer()), frozenset({WAY_OUT, Power("office.read")})
    result = assess(start.policy, start, state(cy=engineer(PAYMENTS)), windows={"cy": lent})
    assert (result.blocking, result.effect.risk) == ((), "medium")
    assert result.effect.warnings[0] == (
        "cy",
        "This ends its open window for net.egress on api.example.org, which would break the rule "
        "billing-stays-in (Card data must not leave).",
    )
    assert must_end(result.target, "cy", lent).keys() == {WAY_OUT}


def test_entries_for_one_repo_pool_their_people_and_keep_the_shortest_limit():
    more = "  - { repos: [ledger, website], people: [sam], max_window_hours: 2 }\nrules:"
    assert owned(state(edited("rules:", more)).office) == {
        "billing": (("pat",), 8),
        "invoices": (("pat",), 8),
        "ledger": (("pat", "sam"), 2),
        "website": (("sam",), 2),
    }


@pytest.mark.parametrize(
    ("merged", "repos"),
    [
        (state(cy=engineer(role="auditor")), ("Billing", "ledger")),
        (state(edited("    - ledger\n", "    - ledger\n    - invoices\n")), ("invoices",)),
        (state(replaced(owners=[]), cy=engineer("forge.read: {repos: [ledger]}")), ("ledger",)),
        (state(OFFICE + "adopt: { ada: robot }"), ("Billing", "ledger")),
        (state(cy=engineer("forge.read: {repos: [website]}")), ()),
        (state(ada=engineer("forge.read: { groups: [payments] }")), ()),
        (state(replaced(owners=[])), ()),
    ],
)
def test_a_widening_on_an_owned_repo_needs_an_owner_in_force(merged, repos):
    in_force = state().policy
    needed = reviews_needed(in_force, diff(in_force, merged.policy))
    assert needed == (((("pat",), repos),) if repos else ())


def test_a_bundle_in_never_whose_group_is_empty_forbids_nothing():
    includes = [{"forge.read": {"groups": ["payments"]}}, {"net.egress": ["*.example.org"]}]
    fields = {"custom_capabilities": {"leak": {"includes": includes}}}
    fields["rules"] = {"r": {"never": ["leak"]}}
    assert not state(replaced(**fields, repo_groups={"payments": []})).errors
    assert state(replaced(**fields), ada=engineer(PAYMENTS, EGRESS)).errors


def test_a_role_that_is_misspelt_is_not_also_a_missing_budget():
    assert [problem.code for problem in state(ada=engineer(role="enginer")).errors] == [
        "unknown-role"
    ]


@pytest.mark.parametrize(
    "entry", ['net.egress: ["*"]', 'forge.write: {repos: ["*"]}', "forge.write: "]
)
def test_the_fix_for_any_target_in_never_is_the_bare_name(entry):
    (problem,) = state(edited("net.egress]", f"{{{entry}}}]")).errors
    assert problem.fix.startswith(f"Write `{entry.partition(':')[0]}` alone")
