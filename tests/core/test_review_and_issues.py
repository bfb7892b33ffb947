"""forge.review and forge.issues beside other powers on a repo, and offices that took the names."""

from itertools import combinations

import pytest

from bot.office.choices import catalog
from bot.store.policy_format import pack, unpack
from policy_schema import Power, read_entry
from policy_schema.catalog.powers import forge_grants, holds
from policy_schema.diff import diff
from policy_schema.diff.owners import reviews_needed
from tests.core.company import EGRESS, OFFICE, engineer, pushed, state
from tests.core.samples import codes, compiled, listing, problems_in, snippet
from tests.core.test_contracts import schema_accepts
from tests.core.test_diff import step, texts, warned

NEW = ["forge.review", "forge.issues"]


def on_billing(*names):
    return [f"forge.{name.removeprefix('forge.')}: {{ repos: [billing] }}" for name in names]


def test_the_grant_is_the_highest_of_the_powers_on_a_repo_however_it_is_spelled():
    for names in (
        c for n in (1, 2, 3) for c in combinations(["read", "write", "review", "issues"], n)
    ):
        level = "write" if "write" in names else "read"
        assert compiled(*on_billing(*names)).forge_grants == {"Billing": level}
    assert forge_grants([Power("forge.write", "A"), Power("forge.review", "a")]) == {"A": "write"}


@pytest.mark.parametrize("name", NEW)
def test_it_gives_no_write_scope_and_write_does_not_include_it(name):
    assert "write:repository" not in compiled(*on_billing(name)).token_scopes
    assert not holds([Power("forge.write", "a")], Power(name, "a"))


@pytest.mark.parametrize(
    ("before", "after", "endings"),
    [
        (["read"], ["review"], ["there (was read)"]),
        (["review"], ["review", "read"], []),
        (["write"], ["write", "issues"], ["there (had read already)"]),
        (["review"], ["read"], ["there (keeps read)"]),
        (["write"], ["review"], ["there (had read already)", "on Billing (keeps read)"]),
    ],
)
def test_a_change_between_powers_on_a_repo_says_that_read_stays(before, after, endings):
    said = texts(step(listing(*on_billing(*before)), listing(*on_billing(*after))))
    assert all(text.endswith(ending) for text, ending in zip(said, endings, strict=True))


@pytest.mark.parametrize("name", NEW)
def test_an_unapproved_swap_of_write_for_it_leaves_read(name):
    powers = pushed(state(ada=engineer(*on_billing(name)))).agents["ada"].powers
    assert {p for p in powers if p.target} == {Power("forge.read", "Billing")}


@pytest.mark.parametrize("name", NEW)
def test_it_counts_as_read_for_rules_owners_and_leaks(name):
    entry = f"{name}: {{ groups: [payments] }}"
    assert codes(state(bo=engineer(entry, EGRESS)).errors) == ["rule-broken"]
    start = state(fraud=engineer(EGRESS)).policy
    effect = diff(start, state(fraud=engineer(entry, EGRESS)).policy)
    assert effect.risk == "high"
    assert "It can read private code and send data out." in warned(effect)
    assert reviews_needed(start, effect) == ((("pat",), ("Billing", "ledger")),)


def test_a_label_is_said_to_start_workflows():
    assert "start a workflow" in warned(step(listing(), listing(*on_billing("issues"))))


@pytest.mark.parametrize(
    ("slip", "meant"),
    [("reviews", "review"), ("reveiw", "review"), ("issue", "issues"), ("red", "read")],
)
def test_a_slip_in_the_name_is_mended(slip, meant):
    (problem,) = problems_in(listing(*on_billing(slip)))
    assert snippet(problem) == f"forge.{meant}: {{ repos: [Billing] }}"


def with_custom(name, more=""):
    includes = "[office.read, { forge.read: { repos: [website] } }]"
    return f"{OFFICE}{more}custom_capabilities:\n  {name}: {{ includes: {includes} }}\n"


@pytest.mark.parametrize("name", NEW)
def test_a_custom_capability_of_that_name_means_what_any_other_would(name):
    def meaning(name):
        office = with_custom(name, f"  apart: {{ never: [{name}, hr.propose] }}\n")
        office = office.replace("- mail.read", f"- {name}")
        assert schema_accepts("office", office)
        assert schema_accepts("personnel", engineer(name))
        policy = unpack(pack(state(office, cy=engineer(name, role="auditor")).policy))
        broken = state(office, cy=engineer("hr.propose")).errors
        return policy.agents, read_entry(name, policy.office, window=True), broken

    assert meaning(name) == meaning("look.around")
    assert codes(meaning(name)[2]) == ["rule-broken"]


@pytest.mark.parametrize("name", NEW)
def test_such_an_office_is_not_offered_the_built_in_one_and_is_told_how_to_get_it(name):
    reading = state(with_custom(name), cy=engineer(*on_billing(name)))
    (problem,) = reading.errors
    assert "is a custom capability in this office" in problem.message
    assert "rename it" in problem.fix
    assert name not in [each["name"] for each in catalog(reading.office)["capabilities"]]
    nested = with_custom(name) + f"  other: {{ includes: [{{ {on_billing(name)[0]} }}] }}\n"
    assert codes(state(nested).errors) == ["nested-capability"]


def test_a_slip_in_office_yaml_does_not_make_each_use_of_the_custom_name_an_error():
    office = with_custom("forge.review").replace("custom_capabilities", "custom_capabilites")
    assert codes(state(office, cy=engineer("forge.review")).errors) == ["unknown-key"]
