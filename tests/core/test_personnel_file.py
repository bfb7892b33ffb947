import codecs
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.samples import (
    ADA,
    HEAD,
    OFFICE,
    OFFICE_YAML,
    agent,
    codes,
    listing,
    problems_in,
    read,
    snippet,
)

CLEAN = """\
name: Zoë Müller
role: analyst
instructions: |
  First line.
  Second line.
budget: { daily_usd: 10, mode: warn }
capabilities:
  - vault.write
  - net.egress: ["*.example.org"]
"""
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "markers": lambda text: f"# note\n---\n{text}...\n",
    "no final newline": str.rstrip,
    "wide spacing": lambda text: text.replace(": ", ":   ").replace("  ", "    "),
    "blank lines": lambda text: f"\n\n{text}\n\n",
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_read_the_same_however_they_are_saved(save):
    assert agent(save(CLEAN)) == agent(CLEAN)
    assert agent(save(CLEAN)).name == "Zoë Müller"
    assert read({}, save(OFFICE_YAML)).office == OFFICE


def test_flow_and_block_style_read_the_same():
    block = CLEAN.replace("{ daily_usd: 10, mode: warn }", "\n  daily_usd: 10\n  mode: warn")
    assert agent(block.replace('["*.example.org"]', "\n    - '*.example.org'")) == agent(CLEAN)


@pytest.mark.parametrize("name", ["No", "007", "1.10", "2024-01-01", "on", "O\u2019Neil"])
def test_text_that_looks_like_another_type_stays_text(name):
    assert agent(f"name: {name}\nrole: x").name == name


@pytest.mark.parametrize("line", ["capabilities:", "capabilities: []", "instructions:"])
def test_empty_means_none_where_that_grants_nothing(line):
    assert agent(HEAD + line) == agent(HEAD)


@pytest.mark.parametrize(
    ("content", "code", "line"),
    [
        (CLEAN.encode("latin-1"), "encoding", 1),
        (HEAD.encode("utf-16-le"), "encoding", 1),
        (HEAD + "instructions: a\x1b[2J", "control-character", 3),
        (HEAD + 'instructions: "a\\e[2J"', "control-character", 3),
        (HEAD + "capabilities:\n\t- shell", "tab", 4),
        (HEAD + "capabilities:\n  -\u00a0shell", "no-break-space", 4),
        (HEAD + "run:\n\u00a0\u00a0mode: default", "no-break-space", 4),
        ("name:\u00a0Ada\nrole: x", "no-break-space", 1),
        ("name: \u201cAda\u201d\nrole: x", "curly-quotes", 1),
        (listing("net.egress: [\u201c*.example.org\u201d]"), "curly-quotes", 4),
        ("name:Ada\nrole: x", "missing-space", 1),
        ("name: Ada\nrole:x\nstatus: active", "missing-space", 2),
        (HEAD + "run: {mode:default}", "missing-space", 3),
        (HEAD + "run:\n  mode:default", "missing-space", 4),
        (listing("mail.send:{ to: [hr] }"), "missing-space", 4),
        (listing("mail.send: {to:[hr]}"), "missing-space", 4),
        (listing("shell:node"), "missing-space", 4),
        (HEAD + "<<<<<<< HEAD\nstatus: active\n=======\n>>>>>>> b\n", "merge-conflict", 3),
        (listing("mail.send: { to: [*] }"), "unquoted-star", 4),
        (HEAD + "instructions: Note: be brief", "yaml-syntax", 3),
        (HEAD + "capabilities: [shell\n", "yaml-syntax", 3),
        (f"```yaml\n{HEAD}```\n", "code-fence", 1),
        (HEAD + "role: other", "duplicate-key", 3),
        ("name: &a Ada\nrole: x", "yaml-anchor", 1),
        ("name: Ada\nrole: *a", "yaml-alias", 2),
        ("name: !!str Ada\nrole: x", "yaml-tag", 1),
        (HEAD + "---\nstatus: active", "second-document", 3),
        ("# nothing\n", "empty-file", 1),
        ("- name: Ada", "wrong-type", 1),
        ("name: Ada", "missing-key", 1),
        ("nmae: Ada\nrole: x", "unknown-key", 1),
        (HEAD + "run: { mode: default, x: 1 }", "unknown-key", 3),
        (HEAD + "budget:", "empty-value", 3),
        (HEAD + "status:", "empty-value", 3),
        (HEAD + "budget: { daily_usd: -1 }", "bad-value", 3),
        (HEAD + "budget: { daily_usd: nan }", "bad-value", 3),
        (HEAD + "budget: { daily_usd: $10 }", "bad-value", 3),
        (HEAD + "run: { model: --dangerously-skip-permissions }", "bad-model", 3),
        (HEAD + "capabilities: shell", "wrong-type", 3),
        (HEAD + "x: " + "[" * 100_000, "too-deep", 3),
        (HEAD + "#" * 256 * 1024, "file-too-large", 1),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_gets_one_problem_that_names_its_cause(content, code, line):
    assert [(problem.code, problem.line) for problem in problems_in(content)] == [(code, line)]


def test_an_unquoted_wildcard_is_shown_quoted():
    (problem,) = problems_in(listing("net.egress: [*.example.org]"))
    assert snippet(problem) == '"*.example.org"'


@pytest.mark.parametrize(
    ("line", "mended"),
    [
        ("status: inactive", "status: suspended"),
        ("status: Terminated", "status: terminated"),
        ("status: activ", "status: active"),
        ("run: { mode: bypassPermissions }", "mode: default"),
        ("budget: { daily_usd: 1, mode: stop }", "mode: hard_stop"),
    ],
)
def test_a_bad_choice_is_mended_to_the_one_meant_or_the_safest(line, mended):
    assert [snippet(problem) for problem in problems_in(HEAD + line)] == [mended]


def test_all_problems_come_at_once_each_at_its_place():
    content = listing("mail.raed", "forge.read: { repos: [handbook, x] }") + "status: on\nrun2: 1"
    assert [(p.code, p.line, p.column) for p in problems_in(content)] == [
        ("unknown-capability", 4, 5),
        ("unknown-repo", 5, 37),
        ("bad-value", 6, 9),
        ("unknown-key", 7, 1),
    ]


def test_a_flood_of_errors_is_cut_short():
    problems = problems_in(listing(*(f"x{n}" for n in range(500))))
    assert codes(problems) == ["unknown-capability"] * 100 + ["too-many-problems"]


def test_values_in_messages_are_short_and_printable():
    (problem,) = problems_in(HEAD + 'status: "a\\n\\e' + "b" * 5000 + '"')
    assert problem.message.isprintable()
    assert len(problem.message) < 200


def test_lines_locate_keys_and_powers():
    assert agent(listing("mail.read", "net.egress:\n    - a.org", "docs.research")).lines == {
        "name": 1,
        "role": 2,
        "capabilities": 3,
        "mail.read": 4,
        "net.egress a.org": 6,
        "forge.read handbook": 7,
        "net.egress docs.example.org": 7,
    }


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(
    st.integers(0, len(OFFICE_YAML)),
    st.integers(0, 30),
    st.text("*&!:-?#|>%@'\"[]{},\\ \t\r\n\u00a0\u2028\ufeff\x00a", max_size=3),
)
def test_damaged_files_give_problems_and_never_an_exception(start, length, junk):
    def damage(text):
        return text[: start % len(text)] + junk + text[start % len(text) + length :]

    reading = read({ADA: damage(CLEAN)}, damage(OFFICE_YAML))
    assert ("ada" in reading.agents) != any(p.file == ADA for p in reading.errors)
    for problem in reading.problems:
        assert problem.fix and problem.line >= 1 and problem.column >= 1
        assert (problem.message + problem.fix).isprintable()
