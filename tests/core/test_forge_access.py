"""`forge_access: gateway`: what is compiled, what the review says, and moving either way."""

import pytest

from bot.review.comment import as_json, describe
from policy_schema import Context, Power, compile
from policy_schema.diff import diff
from policy_schema.diff.effect import assess, narrow, waiting
from policy_schema.diff.owners import reviews_needed
from tests.core.company import OFFICE as DIRECT
from tests.core.company import PAYMENTS, edited, engineer, pushed, state
from tests.core.test_diff import texts, warned

GATEWAY = DIRECT + "forge_access: gateway\n"
READER = engineer("forge.issues: { repos: [invoices, website] }")
ONLY_WITH_A_TOKEN = (
    *("publish releases", "force-push", "commit status", "people's pull requests"),
    *("Only branch protection", "its forge token", "reach main"),
)


def at(forge, office, more=""):
    urls = "https://git.acme.example", forge, "https://office.acme.example", office
    return edited(*urls, office=GATEWAY + more)


def hire(office, *entries):
    return diff(state(office, ada=None).policy, state(office, ada=engineer(*entries)).policy)


def compiled(office, *addresses):
    policy = state(office).policy
    return compile(policy.agents["ada"], policy.office, Context(local_addresses=addresses))


def hosts(office, *addresses):
    return compiled(office, *addresses).settings["sandbox"]["network"]["allowedDomains"]


def test_the_gateway_takes_the_scopes_and_the_forges_host_and_nothing_else():
    direct, gateway = compiled(DIRECT).as_json(), compiled(GATEWAY).as_json()
    direct["settings"]["sandbox"]["network"]["allowedDomains"].remove("git.acme.example")
    assert gateway == direct | {"token_scopes": []} != direct


@pytest.mark.parametrize(
    ("forge", "office", "listed"),
    [
        ("https://a.example:3000", "https://a.example", "a.example:443"),
        ("https://A.example.", "http://a.example:7700/office", "a.example:7700"),
        ("http://[fd00::1]:3000", "http://[fd00::1]", "[fd00::1]:80"),
    ],
)
def test_an_office_on_the_forges_host_is_listed_with_its_port(forge, office, listed):
    assert hosts(at(forge, office)) == [listed]


def test_the_forges_local_address_is_left_out():
    office = at("http://git.test:3000", "http://office.test:7700")
    assert hosts(office, "127.0.0.1:3000", "127.0.0.1:7700") == ["office.test", "127.0.0.1:7700"]


def test_a_hire_names_its_branches_and_has_only_the_caveats_that_are_true():
    direct, gateway = (describe(hire(office, PAYMENTS)) for office in (DIRECT, GATEWAY))
    assert "push its own branches under ada/ to Billing and ledger, and open pull" in gateway
    for caveat in ONLY_WITH_A_TOKEN:
        assert caveat in direct
        assert caveat not in gateway
    for caveat in ("full shell", "only for git through the office", "CI", "workflow files"):
        assert caveat in gateway
    assert all(w["standing"] for w in as_json(hire(GATEWAY, PAYMENTS), ())["warnings"])


def test_repos_with_different_globs_are_told_apart():
    docs = "forge.write: { repos: [website], branches: [docs/**] }"
    office = edited("- mail.read", f"- {docs}", office=GATEWAY)
    assert "under ada/ to Billing, ledger and website, also docs/** to website, and" in describe(
        hire(office, PAYMENTS)
    )


def test_agents_that_differ_only_in_their_prefix_are_one_group():
    crowd = dict.fromkeys(("cy", "di", "ed"), engineer(PAYMENTS))
    effect = diff(state(GATEWAY).policy, state(GATEWAY, **crowd).policy)
    assert describe(effect).count("+ can now push its own branches under <its slug>/ to") == 1
    assert "under cy/ to" in effect.reason
    assert effect.reason.endswith("(and so for 2 more)")
    assert sum("under di/ to" in change["text"] for change in as_json(effect, ())["changes"]) == 1


@pytest.mark.parametrize(
    ("office", "entry", "why"),
    [
        (GATEWAY + "host: { sandbox: false }\n", "shell", "the sandbox is off"),
        (at("https://a.example/git", "https://a.example:443"), "shell", "the forge has the office"),
        (GATEWAY, "net.egress: [git.acme.example]", "its net.egress covers git.acme.example"),
        (GATEWAY, 'net.egress: ["*.acme.example"]', "its net.egress covers git.acme.example"),
        (GATEWAY, "net.egress: [acme.example]", None),
        (at("https://a.example:3000", "https://a.example"), "shell", None),
        (DIRECT, "net.egress: [git.acme.example]", None),
    ],
)
def test_the_review_says_where_a_run_can_still_reach_the_forge(office, entry, why):
    said = warned(hire(office, entry))
    assert (f"still reach the forge, though without a token: {why or ''}" in said) == bool(why)


def test_that_is_said_too_when_only_office_yaml_changes():
    apart, together = (at("https://a.example:1", f"https://a.example:{port}") for port in (2, 1))
    for before in (apart, together.replace("gateway", "direct")):
        assert "fraud: It can still reach" in warned(
            diff(state(before).policy, state(together).policy)
        )


def test_another_forge_host_is_no_new_reach_on_the_gateway():
    moved = state(at("https://new.example", "https://office.acme.example")).policy
    assert diff(state(GATEWAY).policy, moved).changes == ()


def test_moving_to_the_gateway_narrows_and_needs_no_owner():
    start = state()
    result = assess(start.policy, start, state(GATEWAY))
    assert (result.effect.widens, result.effect.agents) == (False, ("ada",))
    assert texts(result.effect)[0].startswith("can no longer use a forge token to push tags")
    assert reviews_needed(start.policy, result.effect) == ()
    assert result.target.office.by_gateway


def test_an_approved_move_comes_into_force_and_leaves_the_rest_of_main_waiting():
    more = edited("[alice, bob]", "[alice, bob, eve]")
    main = state(more)
    result = assess(pushed(main), main, state(more + "forge_access: gateway\n"))
    assert result.target.office == state(GATEWAY).office
    assert not result.approves_waiting


def test_an_unapproved_move_waits_also_through_a_merge_that_only_narrows():
    main = state(GATEWAY)
    in_force = pushed(main)
    assert not in_force.office.by_gateway
    assert [c.field for c in waiting(in_force, main).office_changes] == ["forge_access"]
    for merged in (state(GATEWAY, bo=None), state(GATEWAY + "reviews: { high: 2 }\n")):
        result = assess(in_force, main, merged)
        assert result.effect
        assert not result.target.office.by_gateway


def test_moving_back_widens_each_agent_with_a_grant_and_needs_the_owners():
    start, back = state(GATEWAY, cy=READER), state(cy=READER)
    effect = assess(start.policy, start, back).effect
    assert [(c.agent, c.direction, c.risk, c.targets) for c in effect.changes] == [
        ("ada", "widens", "high", ("Billing", "ledger")),
        ("cy", "widens", "high", ("invoices", "website")),
    ]
    assert reviews_needed(start.policy, effect) == ((("pat",), ("Billing", "invoices", "ledger")),)
    assert all(caveat in describe(effect) for caveat in ONLY_WITH_A_TOKEN)
    assert "fraud: Its commands can read its forge token" in warned(effect)
    assert narrow(start.policy, start, back).office.by_gateway


def test_moving_back_says_which_windows_it_ends():
    lent = {
        "fraud": frozenset([Power("forge.write", "ledger")]),
        "bo": frozenset([Power("shell", "ls")]),
    }
    sides = state(GATEWAY).policy, state().policy
    ended = [w for w in diff(*sides, windows=lent).warnings if "open window" in w.text]
    assert ended == [
        (
            "fraud",
            "This ends its open window for forge.write on ledger, which was lent for the gateway.",
        )
    ]
    assert "This ends" not in warned(diff(*sides[::-1], windows=lent))


def test_an_approval_for_the_gateway_does_not_count_for_a_forge_token():
    assert hire(GATEWAY, PAYMENTS).fingerprint() != hire(DIRECT, PAYMENTS).fingerprint()
    assert hire(GATEWAY, "shell").fingerprint() == hire(DIRECT, "shell").fingerprint()


def test_a_power_that_a_window_outlasts_is_worded_for_the_gateway():
    lent = {"ada": frozenset([Power("forge.write", "ledger")])}
    effect = diff(state(GATEWAY).policy, state(GATEWAY, ada=engineer()).policy, windows=lent)
    assert "it can still push its own branches under ada/ to ledger" in warned(effect)


def test_moving_back_says_what_a_reviewer_regains():
    review = "forge.review: { repos: [website] }"
    # Only an engineer has a vault to push to, and so a token that can post a review.
    agents = {"cy": engineer(review), "di": engineer(review, role="auditor")}
    sides = state(GATEWAY, **agents).policy, state(**agents).policy
    assert "cy: A request for changes that it posts with a forge token" in warned(diff(*sides))
    for effect in (diff(*sides), diff(*sides[::-1])):
        assert [c.agent for c in effect.changes if "reviews" in c.text] == ["ada", "cy"]


def test_a_hire_on_the_gateway_promises_no_account_of_its_own():
    assert "with a forge account (unless agents share one), a" in texts(hire(GATEWAY, "shell"))[0]
    assert "with a forge account, a vault" in texts(hire(DIRECT, "shell"))[0]


def test_triage_is_worded_with_all_that_it_does():
    said = describe(hire(GATEWAY, "forge.issues: { repos: [website] }"))
    assert "open, comment on, label, close and reopen issues there" in said
