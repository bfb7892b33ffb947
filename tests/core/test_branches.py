"""`branches` in forge.write: what a glob matches, how it is read, and that it is a power."""

import json
import re
from itertools import product

import pygit2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema import Context, Power, compile, read_entry
from policy_schema.catalog.branches import matches, pushable
from policy_schema.catalog.powers import covers, effective
from policy_schema.diff import diff
from policy_schema.diff.effect import assess, narrow, waiting
from policy_schema.diff.owners import reviews_needed
from policy_schema.model.policy import source_of
from policy_schema.read.editing import edit
from tests.core.company import OFFICE as COMPANY
from tests.core.company import edited, engineer, line_of, pushed, state
from tests.core.samples import OFFICE, agent, codes, listing, problems_in, snippet
from tests.core.test_contracts import schema_accepts
from tests.core.test_diff import texts

ON_GATEWAY = COMPANY + "forge_access: gateway\n"


def write(*globs, on="repos: [billing]"):
    return f"forge.write: {{ {on}, branches: {json.dumps(globs)} }}"


def payments(*globs):
    return engineer(write(*globs, on="groups: [payments]"))


def may_push(policy, repo="billing"):
    return pushable(policy.agents["ada"].powers, "ada", repo)


def plainly(pattern, branch):
    parts = (map(re.escape, part.split("*")) for part in pattern.split("**"))
    return bool(re.fullmatch(".*".join("[^/]*".join(part) for part in parts), branch))


def words(letters, longest):
    return ["".join(w) for n in range(1, longest + 1) for w in product(letters, repeat=n)]


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("docs/**", ["docs/a", "docs/a/b"], ["docs", "Docs/a", "docs-a/b", "x/docs/a"]),
        ("fix-*", ["fix-", "fix-1"], ["fix-1/a", "a-fix-1"]),
        ("**/wip", ["a/wip", "a/b/wip"], ["wip", "a/wip/b"]),
        ("**", ["a", "a/b"], []),
        ("v1.{a,b}+", ["v1.{a,b}+"], ["v1.a", "v1x{a,b}+"]),
    ],
)
def test_a_star_stays_within_a_part_two_cross_and_nothing_else_is_special(glob, inside, outside):
    assert [branch for branch in inside + outside if matches(glob, branch)] == inside


def test_every_short_glob_matches_what_its_regular_expression_does():
    for glob, branch in product(words("a/*", 5), words("ab/", 4)):
        assert matches(glob, branch) == plainly(glob, branch), (glob, branch)


def test_a_glob_that_would_make_a_regular_expression_backtrack_for_ever_is_answered():
    assert not matches("**a" * 66 + "b", "a" * 50_000)
    assert matches("*a" * 99 + "b", "a" * 50_000 + "b")


def test_a_glob_covers_another_only_if_it_matches_all_that_the_other_does():
    branches, globs = words("a/", 6), [glob for glob in words("a/*", 4) if "***" not in glob]
    matched = {glob: {b for b in branches if matches(glob, b)} for glob in globs}
    pairs = [
        (wide, narrow)
        for wide, narrow in product(globs, repeat=2)
        if covers(Power("forge.write", f"r:{wide}"), Power("forge.write", f"R:{narrow}"))
    ]
    assert ("a/**", "a/*") in pairs
    assert all(matched[wide] >= matched[narrow] for wide, narrow in pairs)


def test_globs_count_on_the_repos_of_their_entry_and_its_own_prefix_always_does():
    office = edited("      - mail.read\n", f"      - {write('r/*', on='repos: [ledger]')}\n")
    own = write("docs/**", "ada/**", on="repos: [billing, ledger]")
    policy = state(office, ada=engineer(own, "forge.review: { repos: [website] }"), bo=None).policy
    assert may_push(policy, "BILLING") == ("ada/**", "docs/**")
    assert may_push(policy, "ledger") == ("ada/**", "docs/**", "r/*")
    assert may_push(policy, "website") == may_push(policy, "invoices") == ()


def test_a_glob_changes_nothing_that_is_compiled():
    with_glob, without = (agent(listing(write(*globs))) for globs in (["**"], []))
    assert without.powers == {Power("forge.write", "Billing")} < with_glob.powers
    assert compile(with_glob, OFFICE, Context()) == compile(without, OFFICE, Context())


def test_a_window_lends_a_glob_and_one_without_write_gives_nothing():
    entry = {"forge.write": {"repos": ["billing"], "branches": ["hot/*"]}}
    lent, ada = read_entry(entry, OFFICE, window=True)[0], agent(listing("mail.read"))
    assert pushable(effective(ada, OFFICE, lent), "ada", "billing") == ("ada/**", "hot/*")
    stray = lent - {Power("forge.write", "Billing")}
    assert effective(ada, OFFICE, stray) == ada.powers
    assert pushable(stray, "ada", "billing") == ()


@pytest.mark.parametrize(
    ("written", "code", "mended"),
    [
        ("branches: [refs/heads/docs/**]", "bad-branch", '["docs/**"]'),
        ("branches: [docs/]", "bad-branch", '["docs/**"]'),
        ("branches: [/docs//a]", "bad-branch", "[docs/a]"),
        ("branches: [docs/***]", "bad-branch", '["docs/**"]'),
        ("branches: docs/**", "bad-parameters", '["docs/**"]'),
        ("branch: [wip]", "unknown-parameter", "[wip]"),
        ("branches: [wip, wip]", "duplicate-item", "[wip]"),
        ("branches: [wip], via: push", "bad-parameters", "[wip]"),
    ],
)
def test_a_slip_gets_the_whole_entry_mended(written, code, mended):
    (problem,) = problems_in(listing(f"forge.write: {{ repos: [billing], {written} }}"))
    entry = f"forge.write: {{ repos: [Billing], branches: {mended}, via: pull_request }}"
    assert (problem.code, snippet(problem)) == (code, entry)
    assert len(agent(listing(entry)).powers) == 2


@pytest.mark.parametrize(
    ("glob", "said"),
    [
        ("refs/tags/v*", "no agent push tags"),
        ("refs/heads/refs/tags/v1", "without refs/heads/"),
        ("!release/*", "list only what"),
        ("v[0-9]", "Only * "),
        ("a b", '" ", which git refuses'),
        ("a:b", '":", which git refuses'),
        ("docs/.*", "starts with a dot"),
        ("a\u200bb", "cannot be seen"),
        ("HEAD", "not a name"),
        ("", "not a name"),
        ("a" * 201, "longer than 200"),
    ],
)
def test_a_glob_that_cannot_be_mended_says_why(glob, said):
    (problem,) = problems_in(listing(write(glob)))
    assert problem.code == "bad-branch"
    assert said in problem.message + problem.fix


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"a/.*@{~ -", ".lock", "refs/", "heads/"]), max_size=5))
def test_an_accepted_glob_names_branches_that_git_takes_and_a_mended_one_is_accepted(pieces):
    glob = "".join(pieces).strip()
    problems = problems_in(listing(write(glob)))
    if not problems:
        assert pygit2.reference_is_valid_name(f"refs/heads/{glob.replace('*', 'x')}")
        assert schema_accepts("personnel", listing(write(glob)))
    elif problems[0].fix.startswith("Write `"):
        assert len(agent(listing(snippet(problems[0]))).powers) == 2


@pytest.mark.parametrize(
    ("entry", "found"),
    [
        (write(*map(str, range(20))), []),
        (write(*map(str, range(21))), ["bad-parameters"]),
        ("forge.write: { repos: [billing], branches: }", []),
        ("forge.write: { repos: [billing], branches: { a: b } }", ["bad-parameters"]),
        ("forge.write: { repos: [billing], branches: [[a]] }", ["bad-parameters"]),
        ("forge.write: { branches: [a] }", ["missing-parameters"]),
        ("forge.read: { repos: [billing], branches: [a] }", ["unknown-parameter"]),
        ("forge.write: { repos: ['billing:a'] }", ["unknown-repo"]),
    ],
)
def test_the_shape_of_branches_is_checked_as_the_schema_checks_it(entry, found):
    assert codes(problems_in(listing(entry))) == found
    assert schema_accepts("personnel", listing(entry)) == (not found)


def test_a_fix_for_another_slip_keeps_the_globs_and_never_spreads_one_to_more_repos():
    (problem,) = problems_in(listing(write("a/*", on="repos: [biling]")))
    assert agent(listing(snippet(problem))).powers == agent(listing(write("a/*"))).powers

    (problem,) = problems_in(listing(write("a/*", "b"), write("b", on="repos: [handbook]")))
    assert "{ repos: [Billing, handbook], branches: [b], via" in problem.fix
    assert "leaves out the globs" in problem.fix


def test_a_glob_widens_at_its_own_line_and_needs_the_owners():
    file = engineer("forge.write:\n      groups: [payments]\n      branches:\n        - docs/**")
    before, after = state(ON_GATEWAY).policy, state(ON_GATEWAY, ada=file).policy
    effect = diff(before, after)
    (change,) = effect.changes
    assert change.text.startswith("can now push its own branches matching docs/** to Billing and")
    assert (effect.risk, change.line) == ("medium", line_of("docs/**", file))
    assert reviews_needed(before, effect) == ((("pat",), ("Billing", "ledger")),)
    assert source_of(after, "ada", Power("forge.write", "ledger:docs/**")).via == "group payments"
    assert not diff(after, before).widens


def test_on_direct_the_review_says_that_globs_do_not_limit_the_token():
    (text,) = texts(diff(state(ada=engineer()).policy, state(ada=engineer(write("a"))).policy))
    assert text.startswith("can now push branches and tags, publish releases")
    assert "push a to Billing through the gateway (no list of branches limits its forge" in text


def test_a_glob_within_an_earlier_one_only_narrows():
    wide, within = (state(ON_GATEWAY, ada=payments(glob)).policy for glob in ("a/**", "a/b/*"))
    (change,) = diff(wide, within).changes
    assert change.direction == "narrows"
    assert change.text.endswith("a/** to Billing and ledger (keeps a/b/*)")


def passing_for(before, after):
    return [
        each for each in diff(before.policy, after.policy).warnings if "passes for" in each.text
    ]


@pytest.mark.parametrize(
    ("glob", "whose"),
    [
        *((glob, "a colleague's") for glob in ("**", "*/x", "b*/**", "fix-*", "b**.x", "b*o/x")),
        *((glob, "bo's") for glob in ("bo/**", "Bo/fix-*", "bo")),
        *((glob, None) for glob in ("docs/**", "docs/*/a", "v1.*", "ada/x/**", "bob/**")),
    ],
)
def test_a_glob_that_can_take_a_colleagues_prefix_gets_a_warning_of_its_own(glob, whose):
    said = passing_for(state(ON_GATEWAY), state(ON_GATEWAY, ada=payments(glob)))
    assert [f"passes for {whose}" in text for _, text in said] == [True] * bool(whose)


def test_that_is_said_once_when_the_glob_the_colleague_or_the_gateway_is_new():
    ada = payments("docs/**")
    before, after = state(ON_GATEWAY, ada=ada), state(ON_GATEWAY, ada=ada, docs=engineer())
    said = [("ada", "With docs/** it can create a branch whose name passes for docs's.")]
    assert passing_for(before, after) == said
    assert passing_for(state(ada=ada, docs=engineer()), after) == said
    later = state(ON_GATEWAY, ada=payments("docs/**", "x/**"), docs=engineer(), cy=engineer())
    assert passing_for(after, later) == []


def test_a_role_tells_globs_apart_by_case():
    old, new = (
        state(edited("forge.read: { groups: [payments] }\nowners", f"{write(glob)}\nowners")).policy
        for glob in ("docs/*", "Docs/*")
    )
    assert [(c.field, c.direction) for c in diff(old, new).office_changes] == [
        ("roles.auditor", "widens")
    ]


def after_pushes(*readings):
    """Ada has the glob a/* on payments by an approval, and then these reach main without one."""
    in_force = (start := state(ada=payments("a/*"))).policy
    for old, new in zip((start, *readings), readings, strict=False):
        in_force = narrow(in_force, old, new)
    return in_force


def test_a_glob_that_nobody_approved_waits():
    main = state(ada=payments("a/*"))
    assert may_push(pushed(main)) == ("ada/**",)
    assert waiting(pushed(main), main).widens


@pytest.mark.parametrize(
    ("taken", "left"),
    [
        ({"ada": payments()}, ("ada/**",)),
        ({"ada": payments("a/b")}, ("ada/**",)),
        ({"ada": engineer("forge.read: { groups: [payments] }")}, ()),
        ({"ada": payments("a/*"), "office": edited("    - billing\n", "")}, ()),
        ({"ada": payments("a/*"), "office": edited("[Billing, ", "[")}, ()),
    ],
)
def test_a_glob_goes_with_an_unapproved_narrowing_and_does_not_come_back(taken, left):
    main = state(fallback=state().office, **taken)
    assert may_push(after_pushes(main)) == left
    again = after_pushes(main, state(ada=payments("a/*")))
    assert may_push(again) == left
    assert Power("forge.write", "Billing:a/*") not in again.agents["ada"].powers


def test_a_glob_goes_with_write_even_if_its_own_entry_cannot_be_read():
    office = edited("    - mail.read\n", "    - forge.write: { repos: [website] }\n")
    slip = "forge.write: { repos: [website], branches: [a], bad: key }"
    start, broken, roleless = (
        state(office, ada=text)
        for text in (
            engineer(write("a", on="repos: [website]")),
            engineer(slip),
            engineer(slip, role="auditor"),
        )
    )
    in_force = narrow(narrow(start.policy, start, broken), broken, roleless)
    assert not any(power.capability == "forge.write" for power in in_force.agents["ada"].powers)


def test_a_group_that_grows_brings_the_glob_and_links_to_the_new_repo():
    office = edited("    - ledger\n", "    - ledger\n    - website\n")
    start, grown = state(ada=payments("a")), state(office, ada=payments("a"))
    (change,) = assess(start.policy, start, grown).effect.changes
    assert change.targets == ("website", "website:a")
    assert (change.file, change.line) == ("office.yaml", line_of("- website", office))


def test_a_rule_forbids_a_whole_repo_and_says_so():
    rule = "  no-release: { never: [ENTRY] }\n"
    (problem,) = state(COMPANY + rule.replace("ENTRY", f"{{ {write('r/*')} }}"), ada=None).errors
    assert (problem.code, problem.fix) == ("bad-parameters", "Remove `branches`.")
    bundle = f"custom_capabilities: {{ ship: {{ includes: [{{ {write('r/*')} }}] }} }}\n"
    assert codes(state(COMPANY + rule.replace("ENTRY", "ship") + bundle).errors) == ["rule-broken"]


@pytest.mark.parametrize(
    "before",
    [
        write("docs/**"),
        "forge.write: { repos: [billing] }",
        "forge.write:\n      repos: [billing]\n      branches:\n        - docs/**  # for Pat",
        "forge.write:\n      repos: [billing]\n      branches:",
    ],
)
@pytest.mark.parametrize("globs", [[], ["docs/**", "**/wip", "{a,b}", "#1", "1.10"]])
def test_an_edit_in_place_keeps_globs_and_writes_new_ones_as_text(before, globs):
    data = listing(before, "shell").encode()
    assert before in edit(data, ["mail.read"], ["shell"], None).decode()
    entry = {"forge.write": {"repos": ["billing"], "branches": globs}}
    assert agent(edit(data, [entry], ["shell"], None)).powers == read_entry(entry, OFFICE)[0]
