from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from bot.last_use import CUT_COMMAND, LastUse
from bot.masking import shortened
from bot.office.run_uses import used_by
from bot.run_messages import LONGEST_TARGET, ToolCall
from bot.unused import wording
from bot.unused.judging import REASONS, Period, idle_powers
from bot.unused.periods import _start
from bot.unused.report import IdlePower
from policy_schema import Power
from policy_schema.catalog.profiles import SHELL_PROFILES
from policy_schema.model.problems import printable
from scripts.generate import ROOT

NOW = datetime(2026, 6, 1, tzinfo=UTC)
NODE = [f"shell {command}" for command in SHELL_PROFILES["node"]]


def ago(days):
    return NOW - timedelta(days=days)


def powers(*names):
    return frozenset(Power(*name.split(" ", 1)) for name in names)


def judged(held, used=(), **facts):
    period = replace(Period(ago(90), ago(90), powers(*held), had_run=True), **facts)
    times = {Power(*name.split(" ", 1)): ago(days) for name, days in dict(used).items()}
    return {
        " ".join(idle.power).strip(): idle.reason or ("read" if idle.keeps_read else "unused")
        for idle in idle_powers(period, LastUse(times))
    }


@pytest.mark.parametrize(
    ("held", "used", "expected"),
    [
        (["mail.read"], {"mail.read": 89}, {}),
        (["mail.read"], {"mail.read": 91}, {"mail.read": "unused"}),
        (["forge.write Docs"], {"forge.read docs": 1}, {"forge.write Docs": "read"}),
        (["forge.write docs"], {"forge.read docs": 91}, {"forge.write docs": "unused"}),
        (["forge.issues docs"], {"forge.read docs": 1}, {"forge.issues docs": "read"}),
        # It was narrowed after a push.
        (["forge.read docs"], {"forge.write docs": 1}, {}),
        (["mail.send *"], {"mail.send cfo": 1}, {}),
        (["mail.send cfo", "mail.send cto"], {"mail.send cfo": 1}, {"mail.send cto": "unused"}),
        (["net.egress *.example.org"], {"net.egress a.b.example.org": 1}, {}),
        (["forge.write a", "forge.write a:x/**"], {}, {"forge.write a": "unused"}),
        (
            ["forge.write a", "forge.write a:x/**"],
            {"forge.write a": 1},
            {"forge.write a:x/**": "unused"},
        ),
        (NODE, {"shell npm": 1}, {}),
        (NODE, {"shell ls": 1}, dict.fromkeys(["shell node", "shell npm", "shell npx"], "unused")),
        (NODE, {}, dict.fromkeys(NODE, "unused")),
        ([*NODE, "forge.read a"], {"shell npm": 1}, {"forge.read a": "commands"}),
        ([*NODE, "forge.write a"], {"shell npm": 1}, {"forge.write a": "read"}),
        (["shell ls", "forge.read a"], {"shell ls": 1}, {"forge.read a": "unused"}),
        (["shell rm", "vault.write"], {"shell rm": 1}, {"vault.write": "commands"}),
        (["net.egress a.org", "vault.write"], {"net.egress a.org": 1}, {"vault.write": "commands"}),
        (
            ["shell npm", "forge.read a"],
            {" ".join(CUT_COMMAND): 1},
            {"shell npm": "long-command", "forge.read a": "commands"},
        ),
    ],
)
def test_what_counts_as_a_use(held, used, expected):
    assert judged(held, used) == expected


HELD = ["forge.write a", "vault.write", "mail.read", "net.egress a.example.org", "shell ls"]


@pytest.mark.parametrize(
    ("facts", "reason", "unknown"),
    [
        ({"young": powers("mail.read")}, "young", ["mail.read"]),
        ({"before_upgrade": True}, "upgrade", HELD),
        ({"direct": True}, "direct", HELD[:2]),
        ({"adopted": True}, "adopted", HELD[:2]),
        ({"could_run_commands": True}, "commands", HELD[3:4]),
        ({"had_own_token": True}, "outside-runs", ["vault.write", *HELD[3:]]),
        ({"had_run": False}, "no-run", HELD[3:]),
    ],
)
def test_what_could_not_be_seen_is_unknown(facts, reason, unknown):
    assert judged(HELD, **facts) == dict.fromkeys(HELD, "unused") | dict.fromkeys(unknown, reason)


def test_write_stays_while_a_glob_that_would_go_with_it_is_young():
    held = ["forge.write a", "forge.write a:x/**"]
    assert judged(held, young=powers(held[1])) == {"forge.write a": "young"}


def test_on_direct_a_fetch_that_was_seen_does_not_make_write_a_read():
    assert judged(HELD[:1], {"forge.read a": 1}, direct=True) == {"forge.write a": "direct"}


@pytest.mark.parametrize(
    ("suspended", "start"),
    [
        ([(30, 20)], 100),
        ([(30, None)], 120),
        ([(95, 85)], 100),
        ([(200, 100)], 90),
        ([(97, 95), (30, 20)], 102),
    ],
)
def test_time_under_suspension_does_not_count(suspended, start):
    periods = [(ago(began), ended and ago(ended)) for began, ended in suspended]
    assert _start(ago(90), NOW, periods) == ago(start)


def test_a_power_that_was_used_just_before_a_long_suspension_is_unknown():
    held = ["mail.read", "office.read"]
    found = judged(held, {"mail.read": 100, "office.read": 130}, start=ago(120))
    assert found == {"mail.read": "suspended", "office.read": "unused"}


def test_the_basic_commands_are_one_item_that_hides_no_other():
    idle = idle_powers(Period(ago(90), ago(90), powers(*NODE), had_run=True), LastUse({}))
    (line,) = wording.lines(IdlePower("ada", each, "a.yaml", 1, ()) for each in idle)
    assert line.targets == ["node", "npm", "npx", "the basic file and text tools"]


def test_the_manual_explains_every_reason():
    page = (ROOT / "docs/unused.md").read_text()
    assert [code for code in REASONS if f"| `{code}` |" not in page] == []


@pytest.mark.parametrize(
    ("tool", "target", "expected"),
    [
        ("Write", "/homes/ada/vault/notes.md", ["vault.write"]),
        ("Read", "/homes/ada/vault/work/Billing/a.csv", ["forge.read billing"]),
        ("Read", "/homes/ada/vault/notes/billing/a.csv", []),
        ("Grep", "total work/billing-old", []),
        ("Bash", "cd work/docs; ls", ["shell ls", "forge.read docs"]),
        ("Bash", "ls work", ["shell ls"]),
        ("Bash", "cat work/*/README.md", ["shell cat", "forge.read billing", "forge.read docs"]),
        ("Bash", "cd work && git -C docs log", ["vault.write", "forge.read docs"]),
        ("Bash", "CI=1 timeout 30 npm test | tail -n 3", ["shell npm", "shell tail"]),
        (
            "Bash",
            'echo "$(date)"; for f in a; do wc $f; done',
            ["shell echo", "shell date", "shell wc"],
        ),
        ("Bash", "echo use npm", ["shell echo"]),
        ("Bash", "cargo test --all", ["shell cargo test"]),
        ("Bash", "cargo build", []),
        ("Bash", "ls\ncd docs\n\tnpm test", ["shell ls", "forge.read docs", "shell npm"]),
        ("Bash", "cargo \\\n  test", ["shell cargo test"]),
        ("Bash", 'A="b c" timeout -s KILL 9 npm test', ["shell npm"]),
        ("Bash", "ls | xargs node", ["shell ls", "shell node"]),
        ("Bash", "./venv/bin/python a.py", ["shell python"]),
        ("Bash", "source .venv/bin/activate", ["shell in-venv"]),
        ("Bash", f"cat >a <<END\n{'a' * 500}\nEND\nnode a", ["shell cat", " ".join(CUT_COMMAND)]),
        ("WebFetch", "https://bücher.example.org/", ["net.egress xn--bcher-kva.example.org"]),
        ("Bash", "curl -s 'https://API.example.org./v1?a=1'", ["net.egress api.example.org"]),
        ("WebFetch", "https://me:secret@a.example.org:8443/x", ["net.egress a.example.org"]),
        ("WebFetch", "https://example.com/", []),
        ("WebFetch", "https://[broken", []),
        ("mcp__office__forge_list_prs", "repo=work/docs", []),
    ],
)
def test_which_powers_a_call_of_the_clients_uses(tool, target, expected):
    others = "forge.write Billing", "forge.read docs", "net.egress *.example.org", "vault.write"
    held = powers(*NODE, "shell cargo test", "shell python", "shell in-venv", *others)
    target = shortened(printable(target), LONGEST_TARGET)
    assert used_by([ToolCall(number=1, tool=tool, target=target)], held) == powers(*expected)
    assert not used_by([ToolCall(number=1, tool=tool, target=target, outcome="denied")], held)
