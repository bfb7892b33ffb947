import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy_schema import CATALOG, Power
from policy_schema.catalog import SHELL_PROFILES
from policy_schema.catalog.powers import covers, holds, meet, minimal


def power(text):
    return Power(*text.split(" ", 1))


WIDER = [
    ("forge.write Billing", "forge.read billing"),
    ("forge.review Billing", "forge.read billing"),
    ("forge.issues billing", "forge.read billing"),
    ("forge.write Billing:a/**", "forge.write billing:a/b/*"),
    ("mail.send *", "mail.send hr"),
    ("net.egress *.example.org", "net.egress a.b.example.org"),
    ("net.egress *.example.org", "net.egress *.a.example.org"),
    ("shell npm", "shell npm test"),
]
UNRELATED = [
    ("forge.write billing", "forge.read handbook"),
    ("forge.review billing", "forge.issues handbook"),
    ("forge.write billing:a/**", "forge.write billing:A/b"),
    ("forge.write billing", "forge.write billing:a/**"),
    ("net.egress *.example.org", "net.egress example.org"),
    ("net.egress *.example.org", "net.egress badexample.org"),
    ("net.egress example.org", "net.egress a.example.org"),
    ("shell npm", "shell npmx"),
    ("mcp.use db/get", "mcp.use db/get/all"),
    ("mcp.use db/get", "mcp.use db/Get"),
    ("mail.send *", "mail.read"),
]
POWERS = sorted({power(text) for pair in WIDER + UNRELATED for text in pair})
SETS = st.frozensets(st.sampled_from(POWERS))


@pytest.mark.parametrize(("wide", "narrow"), WIDER)
def test_the_wider_power_covers_the_narrower_and_they_meet_in_the_narrower(wide, narrow):
    wide, narrow = power(wide), power(narrow)
    assert covers(wide, narrow)
    assert not covers(narrow, wide)
    assert minimal([wide, narrow]) == {wide}
    assert meet([wide], [narrow]) == meet([narrow], [wide]) == {narrow}


@pytest.mark.parametrize(("a", "b"), UNRELATED)
def test_unrelated_powers_have_nothing_in_common(a, b):
    assert meet([power(a)], [power(b)]) == set()


@settings(derandomize=True, deadline=None, database=None)
@given(SETS, SETS)
def test_meet_and_minimal_give_exactly_what_they_should(a, b):
    for each in POWERS:
        assert holds(meet(a, b), each) == (holds(a, each) and holds(b, each))
        assert holds(minimal(a), each) == holds(a, each) == any(covers(p, each) for p in a)
    assert meet(a, a | b) == a


@pytest.mark.parametrize(
    ("risk", "powers"),
    [
        ("high", ["hr.propose", "net.egress *.example.org"]),
        ("medium", ["forge.read a", "forge.write a", "net.egress a.org", "shell ls"]),
        ("medium", ["forge.review a", "forge.issues a"]),
        ("medium", ["vault.write", "mail.send *"]),
        ("low", ["mail.send hr", "mail.read", "office.read", "artifact.publish"]),
    ],
)
def test_the_risk_of_gaining_a_power(risk, powers):
    assert {CATALOG[name].risk(target) for name, target in map(power, powers)} == {risk}


def test_sentences_name_their_targets():
    assert CATALOG["mail.send"].sentence(["*"]) == "mail anyone"
    assert CATALOG["mail.send"].sentence(["a", "b", "c"]) == "mail a, b and c"
    assert (
        CATALOG["shell"].sentence(sorted(SHELL_PROFILES["node"]))
        == "run node, npm, npx and the basic file and text tools"
    )
