"""Roles and groups: what they expand to, their mistakes, and how a change to one shows."""

import jsonschema
import pytest
import yaml

from policy_schema import Budget, Power, Run, read_entry
from policy_schema.diff import diff
from policy_schema.diff.effect import assess, narrow, waiting
from policy_schema.model.policy import SourceLine, source_of
from policy_schema.read.json_schema import office_schema, personnel_schema
from tests.core.company import (
    OFFICE,
    PAYMENTS,
    edited,
    engineer,
    line_of,
    pushed,
    replaced,
    state,
)
from tests.core.samples import ADA, codes, snippet

WITHOUT_GUARDS = OFFICE[: OFFICE.index("owners:")]


def repos(policy, slug="ada"):
    return {target for name, target in policy.agents[slug].powers if name.startswith("forge")}


def test_an_agent_unites_its_roles_powers_and_follows_its_instructions():
    ada = state(ada=engineer(PAYMENTS, "mail.read", more="instructions: Be brief.")).agents["ada"]
    assert ada.powers == {
        Power("vault.write"),
        Power("mail.read"),
        Power("forge.write", "Billing"),
        Power("forge.write", "ledger"),
    }
    assert ada.instructions == "Open small pull requests.\n\nBe brief."
    assert (ada.run, ada.budget) == (Run(mode="dontAsk"), Budget(daily_usd=20))


def test_an_agents_own_run_and_budget_replace_the_roles_whole():
    ada = state(ada=engineer(more="run: {model: opus}\nbudget: {daily_usd: 30}")).agents["ada"]
    assert (ada.run, ada.budget) == (Run(model="opus"), Budget(daily_usd=30))


def test_groups_stand_beside_repos_in_a_file_a_bundle_and_a_window():
    entry = "forge.read: { repos: [website, ledger], groups: [Payments] }"
    office = OFFICE + f"custom_capabilities: {{ look: {{ includes: [{{ {entry} }}] }} }}"
    policy = state(office, ada=engineer(entry), cy=engineer("look")).policy
    window, problems = read_entry(yaml.safe_load(entry), policy.office, window=True)
    assert not problems
    found = repos(policy), repos(policy, "cy"), {target for _, target in window}
    assert found == ({"Billing", "ledger", "website"},) * 3


@pytest.mark.parametrize(
    ("entry", "code", "meant"),
    [
        ("forge.read: { groups: [paymnets] }", "unknown-group", {"Billing", "ledger"}),
        ("forge.read: { groups: payments }", "bad-parameters", {"Billing", "ledger"}),
        ("forge.read: { groups: [payments, payments] }", "duplicate-item", {"Billing", "ledger"}),
        ("forge.read: { repos: [payments] }", "unknown-repo", {"Billing", "ledger"}),
        ("forge.read: { groups: [website] }", "unknown-group", {"website"}),
        ("forge.read: { group: [payments] }", "unknown-parameter", {"Billing", "ledger"}),
        ("forge.read: { groups: [], repos: [ledger] }", "missing-parameters", {"ledger"}),
        (
            "forge.read: { groups: [payments], via: pull_request }",
            "unknown-parameter",
            {"Billing", "ledger"},
        ),
        (
            "forge.write: { groups: [payments], repo: [website] }",
            "unknown-parameter",
            {"Billing", "ledger", "website"},
        ),
    ],
)
def test_the_fix_for_a_slip_with_groups_is_the_entry_that_was_meant(entry, code, meant):
    first, *_ = state(ada=engineer(entry)).errors
    assert (first.code, first.file, first.line) == (code, ADA, 5)
    assert repos(state(ada=engineer(snippet(first))).policy) == meant


@pytest.mark.parametrize(
    ("text", "code", "fix"),
    [
        (engineer(role="enginer"), "unknown-role", "Write `extends: engineer`."),
        (engineer(role="pilot"), "unknown-role", "Use engineer or auditor, or remove `extends`."),
        (engineer(role="Engineer"), "unknown-role", "Write `extends: engineer`."),
        (engineer(role="[engineer, auditor]"), "wrong-type", "Write one value"),
        (engineer(role=""), "empty-value", "Write it like `extends: engineer`."),
        (engineer("forge.read: { groups: [x] }"), "unknown-group", "The groups are payments."),
    ],
)
def test_a_personnel_file_that_names_no_role_or_group_is_told_which_there_are(text, code, fix):
    (problem,) = state(WITHOUT_GUARDS, ada=text).errors
    assert problem.code == code
    assert fix in problem.fix


@pytest.mark.parametrize(
    ("old", "new", "code", "fix"),
    [
        ("    - ledger", "    - leger", "unknown-repo", "Write `ledger`."),
        ("    - ledger", "    - BILLING", "duplicate-item", "Write `payments: [billing]`."),
        ("    - ledger", "    - led*", "bad-repo", "wildcard"),
        ("- mail.read", "- mail.raed", "unknown-capability", "Write `mail.read`."),
        ("- mail.read", "- budget.override: {usd: 5}", "window-only", "Remove it."),
        ("run: { mode: dontAsk }", "extends: auditor", "unknown-key", "The keys here are"),
        ("run: { mode: dontAsk }", "run: { mode: dontask }", "bad-value", "`mode: dontAsk`"),
        ("budget: { daily_usd: 20 }", "budget:", "empty-value", "`budget: { daily_usd: 10 }`"),
        ("roles:", "rolls:", "unknown-key", "Rename it to `roles`."),
        ("repo_groups:", "repo_group:", "unknown-key", "Rename it to `repo_groups`."),
        ("[invoices]", "[invoice]", "unknown-repo", "Write `invoices`."),
        ("[invoices]", "[payments]", "unknown-repo", "Move it to `groups`."),
        ("- { groups: [payments], r", "- { groups: [payment], r", "unknown-group", "`payments`"),
        ("groups: [payments], repos: [invoices], ", "", "missing-key", "Add `repos"),
        ("[Pat]", "[agent-ada]", "agent-as-approver", "Remove it from owners."),
        ("[Pat]", "[]", "empty-value", "`people: [pat]`"),
        ("hours: 8", "hours: 0", "bad-value", "`max_window_hours: 8`"),
        ("hours: 8", "hours: ", "empty-value", "`max_window_hours: 8`"),
        ("except:", "exept:", "unknown-key", "Rename it to `except`."),
        ("never:", "nevr:", "unknown-key", "Rename it to `never`."),
        ("}, net.egress]", "}, net.egres]", "unknown-capability", "Write `net.egress`."),
        (
            "}, net.egress]",
            "}, {budget.override: {usd: 9}}]",
            "bad-parameters",
            "`budget.override`",
        ),
        ("max_daily_usd: 50", "max_daily_usd: $50", "bad-value", "`max_daily_usd: 50`"),
        ("max_daily_usd: 50", "why: Thrift", "missing-key", "Add `never"),
    ],
)
def test_a_mistake_in_office_yaml_is_one_error_on_its_line_with_a_fix(old, new, code, fix):
    (problem,) = state(edited(old, new)).errors
    assert (problem.code, problem.file, problem.line) == (code, "office.yaml", line_of(old))
    assert fix in problem.fix


def test_advice_follows_the_order_of_its_own_file_whatever_was_read_before():
    for first, second in (("alpha", "beta"), ("beta", "alpha")):
        office = OFFICE[: OFFICE.index("roles:")] + f"roles: {{ {first}: {{}}, {second}: {{}} }}"
        problem, *_ = state(office, ada=engineer(role="pilot")).errors
        assert problem.fix == f"Use {first} or {second}, or remove `extends`."


def test_a_role_may_be_called_what_a_key_is_called():
    (problem,) = state(edited("  auditor:\n    budget:", "  budget:\n    budgt:")).errors
    assert problem.fix == "Rename it to `budget`."


def test_the_schemas_take_the_new_keys_and_refuse_their_mistakes():
    def fits(text, schema):
        return jsonschema.Draft202012Validator(schema).is_valid(yaml.safe_load(text))

    assert fits(OFFICE, office_schema()) and fits(engineer(PAYMENTS), personnel_schema())
    assert not fits(engineer("forge.write: { via: pull_request }"), personnel_schema())
    assert not fits(engineer(role=""), personnel_schema())
    for old, new in [
        ("except:", "exept:"),
        ("max_daily_usd: 50", "why: Thrift"),
        ("hours: 8", "hours: "),
        ("budget: { daily_usd: 20 }", "budget:"),
        ("groups: [payments], repos: [invoices], ", ""),
        ("- mail.read", "- forge.read"),
    ]:
        assert not fits(edited(old, new), office_schema()), new


def test_each_power_has_the_line_that_gives_it():
    policy = state(cy=engineer(role="auditor")).policy
    assert source_of(policy, "ada", Power("forge.write", "ledger")) == (ADA, 5, "group payments")
    assert source_of(policy, "ada", Power("mail.read")) == SourceLine(
        "office.yaml", line_of("- mail.read"), "role engineer"
    )
    assert source_of(policy, "cy", Power("forge.read", "ledger")) == SourceLine(
        "office.yaml", line_of("- forge.read"), "role auditor, group payments"
    )


def test_a_role_that_grows_is_a_change_to_each_agent_that_extends_it():
    office = edited("      - mail.read\n", "      - mail.read\n      - office.read\n")
    auditor = {"cy": engineer(role="auditor")}
    effect = diff(state(**auditor).policy, state(office, **auditor).policy)
    where = "office.yaml", line_of("office.read", office)
    assert [(c.agent, c.capability, c.file, c.line) for c in effect.changes] == [
        (slug, "office.read", *where) for slug in ("ada", "bo", "fraud")
    ]
    assert [(c.field, c.direction, c.text) for c in effect.office_changes] == [
        ("roles.engineer", "widens", "gains office.read")
    ]


def test_a_group_that_grows_links_to_its_new_line():
    office = edited("    - ledger\n", "    - ledger\n    - website\n")
    (change,) = diff(state().policy, state(office).policy).changes
    assert (change.agent, change.targets) == ("ada", ("website",))
    assert change.sources == (("office.yaml", line_of("- website", office), "group payments"),)


def test_a_change_from_both_the_file_and_the_role_has_both_lines():
    hire = engineer("forge.read: { repos: [website] }", role="auditor")
    effect = diff(state(ada=None).policy, state(ada=hire).policy)
    (change,) = (c for c in effect.changes if c.capability == "forge.read")
    assert change.sources == (
        (ADA, 5, ""),
        ("office.yaml", line_of("- forge.read"), "role auditor, group payments"),
    )


def test_a_role_that_shrinks_applies_without_an_approval_and_one_that_grows_waits():
    less = state(edited("      - mail.read\n", ""))
    assert Power("mail.read") not in pushed(less).agents["bo"].powers
    assert not waiting(pushed(less), less)
    assert pushed(less, state()) == pushed(less)
    swapped = state(edited("- mail.read", "- hr.propose"))
    assert pushed(swapped).agents == pushed(less).agents
    assert {c.capability for c in waiting(pushed(swapped), swapped).changes} == {"hr.propose"}


def test_a_group_that_shrinks_applies_without_an_approval_also_to_windows():
    less = state(edited("    - ledger\n", "", office=WITHOUT_GUARDS))
    start = state(WITHOUT_GUARDS)
    in_force = narrow(start.policy, start, less)
    assert repos(in_force) == {"Billing"}
    assert read_entry(yaml.safe_load(PAYMENTS), in_force.office)[0] == {("forge.write", "Billing")}
    assert not waiting(in_force, less)


def test_a_group_gives_no_repo_that_has_left_the_office():
    in_force = pushed(state(edited("    - ledger\n", "", "ledger, ", "")))
    assert read_entry(yaml.safe_load(PAYMENTS), in_force.office)[0] == {("forge.write", "Billing")}


def test_a_role_that_is_deleted_under_its_agents_is_an_error_that_fires_nobody():
    main = state(replaced(roles={}))
    assert "unknown-role" in codes(main.errors)
    assert pushed(main).agents == state().agents


@pytest.mark.parametrize("fault", ["  - [oops\n", "colour: red\n"])
@pytest.mark.parametrize("approved", [True, False])
def test_a_role_and_a_group_that_shrink_reach_an_agent_whose_file_is_invalid(fault, approved):
    office = edited("      - vault.write\n", "", "      - mail.read\n", "      - office.read\n")
    text = engineer(PAYMENTS, "mail.read")
    start, main = state(ada=text), state(ada=text + fault)
    if approved:
        office = edited("      - vault.write\n", "", "      - mail.read\n", "      []\n")
        result = assess(start.policy, main, state(office, ada=text + fault))
        assert not result.blocking and "ada" in {change.agent for change in result.own.changes}
        after, repos = result.target, ["Billing", "ledger"]
    else:
        office = edited("    - ledger\n", "", office=office)
        after, repos = narrow(start.policy, main, state(office, ada=text + fault)), ["Billing"]

    kept = {Power("mail.read"), *(Power("forge.write", repo) for repo in repos)}
    assert after.agents["ada"].powers == kept


def test_a_repo_that_is_pushed_out_of_repos_is_revoked_although_a_group_still_names_it():
    def keeps_billing(office):
        in_force = pushed(state(office, state().office))
        return Power("forge.write", "Billing") in in_force.agents["ada"].powers

    without = edited("[Billing, ledger", "[ledger")
    assert not keeps_billing(without)
    assert keeps_billing(without + "colour: red\n")
    assert keeps_billing(edited("- billing", "- biling"))
