"""What the desk makes of an artifact's names and text, without a forge."""

import csv
import io
import unicodedata
from contextlib import closing

import pytest

from bot.office.artifact_names import among, checked_path, legible, slug
from bot.office.operation import RefusalError
from bot.store import artifacts
from bot.store.database import Store
from bot.web.desk.artifact_markdown import MarkdownTooLargeError, rendered
from bot.web.desk.artifact_text import LONGEST_TEXT, NoTableError, excerpt, is_heading, table
from tests.postgres import POSTGRESQL

ROWS = [
    ["Name, first", "l'été", "Price\n(EUR)"],
    ["Müller", "'a' or 'b'", "1,50"],
    ['5" nail', "two\r\nlines; | \t", ""],
]


def cells(text):
    return table(excerpt(text.encode()))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_table_has_the_cells_that_were_written(delimiter, quoting):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows(ROWS)
    assert cells(f"\ufeff{written.getvalue()}\r\n") == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name;price\nMüller;1,50", [["name", "price"], ["Müller", "1,50"]]),
        ("Müller;1,50", [["Müller", "1,50"]]),
        ("Müller;1,50\r\nMeier;-1.002,75\r\n", [["Müller", "1,50"], ["Meier", "-1.002,75"]]),
        ("1,50\tMüller, Eva\n2\tJan", [["1,50", "Müller, Eva"], ["2", "Jan"]]),
        ("Name;Preis, EUR\nMüller;1,50", [["Name", "Preis, EUR"], ["Müller", "1,50"]]),
        ("Name;rot,grün\nMüller;1", [["Name", "rot,grün"], ["Müller", "1"]]),
        ("id,tags\n1,2;3", [["id", "tags"], ["1", "2;3"]]),
        ('"Müller";"1,50"', [["Müller", "1,50"]]),
        ("year,2025\r  \r1,50\r", [["year", "2025"], ["1", "50"]]),
        ('a, "b, c"\n1, 2', [["a", "b, c"], ["1", "2"]]),
    ],
)
def test_a_small_file_with_one_reading_is_a_table(text, rows):
    assert cells(text) == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b,c\nMüller;1,50", "either commas or semicolons"),
        ("Müller;1,50\nMeier 2,00", "row 2 has 1"),
        ("1,50\n2,75", "part of the values"),
        ("Müller, Eva\nMeier, Jan", "part of the values"),
        ("price\n1,50\n2,75", "not divided"),
        ("name,price\nMüller,1,50", "row 2 has 3"),
        ('a,b\n1,"2\n3,4', "quotes in row 2"),
        # csv's sniffer alone would not come to an end on this one.
        (',"",' + '"!' * 40_000 + "a", "quotes in row 1"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_could_be_misread_is_no_table(text, cause):
    with pytest.raises(NoTableError, match=cause):
        cells(text)


def test_a_first_row_with_an_amount_is_no_heading():
    assert is_heading(["Name", "2025"]) and not is_heading(["Müller", "1,50"])


@pytest.mark.parametrize("note", ["plain", "one\ntwo\nthree\nfour"])
@pytest.mark.parametrize("shift", range(0, 30, 3))
def test_a_long_table_is_cut_after_a_whole_row(note, shift):
    rows = [["note" + "x" * shift, "sum"], *[[note, "1234567.89"]] * 7000]
    written = io.StringIO()
    csv.writer(written).writerows(rows)
    shown = cells(written.getvalue())
    assert 2500 < len(shown) < len(rows) and shown == rows[: len(shown)]


def test_a_huge_field_leaves_out_its_row():
    assert cells(f'a,b\n1,2\n3,"{"x" * 2 * LONGEST_TEXT}"\n') == [["a", "b"], ["1", "2"]]


def test_text_is_cut_at_a_lines_end_and_other_encodings_are_not_guessed():
    start = excerpt(b"1234567\n" * 20_000 + b"8")
    assert start.cut and set(start.text.splitlines(keepends=True)) == {"1234567\n"}
    assert [excerpt("Müller".encode(other)) for other in ("cp1252", "utf-16")] == [None, None]


def markdown(text):
    return rendered(text, "docs/a.md", ["docs/a.md", "b é.md", "docs/i/c.png"], "/base/")


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("![c](i/c.png?v=2)", '<img src="/base/docs/i/c.png" alt="c" />'),
        ("[b](<../b e\u0301.md#top>)", 'href="?file=b+%C3%A9.md#md-top"'),
        ("# Q3 sums\n[up](#q3-sums)", '<h1 id="md-q3-sums">Q3 sums</h1>\n<p><a href="#md-q3-sums"'),
        ("|a|\n|-:|\n|1|", '<td class="right">1</td>'),
        ("<b onclick=x>", "<p>&lt;b onclick=x&gt;</p>"),
        ("![<b>](https://example.org/c.png)", "<p>[Image not in this artifact: &lt;b&gt;]</p>"),
        ("![c](/ledger)", "<p>[Image not in this artifact: c]</p>"),
        ("[a](/sign-in) [b](//example.org) [c](../../x)", "<a>a</a> <a>b</a> <a>c</a>"),
        ("[a](https://example.org)", '<a href="https://example.org" rel="noreferrer">'),
    ],
)
def test_markdown_reaches_its_own_files_and_loads_nothing_else(text, html):
    assert html in markdown(text)


@pytest.mark.parametrize(
    "text",
    [
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250 + "\n") * 60,
        f"[a]: https://example.org/{'a' * 10_000}\n\n{'[a] ' * 300}",
    ],
    ids=["cells", "references"],
)
def test_markdown_that_asks_for_far_more_than_its_size_is_not_laid_out(text):
    with pytest.raises(MarkdownTooLargeError):
        markdown(text)


def test_a_name_that_an_earlier_release_stored_decomposed_is_found():
    stored = unicodedata.normalize("NFD", "보고서.txt")
    assert among([stored], stored) == among([stored], "보고서.txt") == stored
    assert among(["보고서.txt", stored], stored) == stored and among([stored], "a") is None


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("a/../b", "start with a dot"),
        ("\u200c.git/config", "start with a dot"),
        ("GIT~1/config", "for .git"),
        ("/a", "slash"),
        ("a\\b", "with \\ in it"),
        ("12:30.txt", "with : in it"),
        ("a\u202etxt.exe", "U+202E"),
        ("a\tb", "U+0009"),
        ("CLAUDE.md.", "end with a dot"),
        ("a /b", "space"),
        ("CLAUDE\u200d.md", "instructions"),
        ("र" * 67, "200 bytes"),
        ("E\u0301.txt", "twice"),
    ],
)
def test_an_unsafe_name_is_refused_with_its_cause(path, cause):
    with pytest.raises(RefusalError) as refusal:
        checked_path(path, ["é.txt"])
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("title", "folder"),
    [
        ("../Q3: L'été", "q3-l-ete"),
        ("मासिक रिपोर्ट", "मासिक-रिपोर्ट"),
        ("Отчёт за май", "отчёт-за-май"),
        (unicodedata.normalize("NFD", "보고서"), "보고서"),
        ("!?", "artifact"),
    ],
)
def test_a_folder_is_named_in_its_titles_script(title, folder):
    assert slug(title) == folder


def test_a_title_keeps_its_joiners_and_spaces_and_cannot_reorder_text():
    assert legible("می\u200cرود\u00a0:\u202e1") == "می\u200cرود\u00a0:\\u202e1"


@pytest.mark.parametrize("kind", ["sqlite", POSTGRESQL])
def test_search_ignores_case_in_any_script_and_versions_are_one_agents(kind, request, tmp_path):
    url = f"sqlite:///{tmp_path}/policybot.db"
    if kind != "sqlite":
        url = request.getfixturevalue("postgres").new_database()
    rest = {"repo_id": 1, "commit": "c", "folder": "f", "blobs": {}, "files": {"Straße.md": 1}}
    with closing(Store(url)) as store, store.begin() as session:
        for agent, title in [("ada", "Émile"), ("bea", "Émile"), ("ada", "5%"), ("ada", "Émile")]:
            artifacts.add(
                session, artifacts.Artifact(agent=agent, title=title, summary="ОТЧЁТ", **rest)
            )

        def found(text, limit=9, **filters):
            return [each.id for each in artifacts.latest(session, limit, text=text, **filters)]

        assert found("отчёт e\u0301mile STRASSE") == [4, 2, 1]
        assert found("émile", 1, before=4) == [2]
        assert found("émile", agent="ada") == found("émile", among=["ada"]) == [4, 1]
        assert (found("%"), found("nothing")) == ([3], [])
        versions = artifacts.versions(session, artifacts.latest(session, 3))
        assert versions == {4: [1, 4], 3: [3], 2: [2]}
        assert artifacts.versions(session, []) == {}
