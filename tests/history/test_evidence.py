import hashlib
import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import UTC
from pathlib import Path

import pytest

from bot.clock import stamp
from bot.errors import BotError
from bot.evidence import rows as sources
from bot.evidence import sheets, writing
from bot.trust.who_can import who_can
from tests.e2e.office import reads
from tests.forked import run_bot
from tests.history.conftest import FORMULA, play
from tests.history.office import PastOffice, march, rows
from tests.postgres import POSTGRESQL
from tests.release import stored

SPAN = "--from", "2025-03-03", "--to", "2025-03-11"


def table(folder, name, columns):
    """Times lose their year, their month and their seconds."""
    lines = (" | ".join(row[column] for column in columns.split()) for row in rows(folder, name))
    return [re.sub(r"2025-03-(\d\d)T(\d\d:\d\d):\d\d\+00:00", r"\1 \2", line) for line in lines]


def write(office, out, first=None, last=None):
    return writing.write(office.bot, first or march(3), last or march(12), out, "olga", bom=False)


@pytest.fixture(scope="module")
def made(past, tmp_path_factory):
    out = tmp_path_factory.mktemp("evidence") / "new" / "q1"
    done = past.cli("evidence", *SPAN, "--out", out)
    assert (done.returncode, done.stderr) == (0, "")
    return out


def test_each_power_has_its_times_and_why_it_began_and_ended(made):
    assert sorted(table(made, "powers", "agent capability target from until began ended")) == [
        "ada | forge.read | Billing | 07 09:00 | 11 23:59 | left of a wider power | still held",
        "ada | forge.write | Billing | 03 00:00 | 07 09:00 | held before the span | narrowed",
        "ada | mail.read |  | 03 00:00 | 11 23:59 | held before the span | still held",
        "ada | net.egress | *.example.org | 03 00:00 | 11 23:59 | held before the span | "
        "still held",
        "ben | forge.read | Billing | 04 10:00 | 04 12:00 | window opened | window ran out",
        "ben | forge.write | docs | 03 00:00 | 10 09:00 | held before the span | fired",
        "ben | forge.write | wiki | 03 00:00 | 10 09:00 | held before the span | fired",
        "cleo | forge.read | Billing | 03 00:00 | 05 09:00 | held before the span | "
        "suspended by an operator",
        "cleo | forge.read | Billing | 06 09:00 | 08 09:00 | resumed | removed",
        "cleo | forge.read | Billing | 09 09:00 | 11 23:59 | granted | still held",
    ]


def test_each_power_has_its_source_and_its_own_approval(made):
    columns = "agent through file proposed_by approved_by reviewed_by pull approved_at"
    assert set(table(made, "powers", columns)) == {
        "ada | its own line | agents/ada/personnel.yaml |  | operator:olga |  |  | 01 09:00",
        "ben | role writer, group texts | office.yaml |  | operator:olga |  |  | 01 09:00",
        "ben | window 1 |  | ben | lena |  |  | 04 10:00",
        "cleo | its own line | agents/cleo/personnel.yaml | bob | alice | carol | 1 | 02 09:00",
        "cleo | its own line | agents/cleo/personnel.yaml | ada | bob |  | 3 | 09 09:00",
    }


def test_a_use_counts_for_the_period_that_it_fell_in(made):
    assert sorted(table(made, "powers", "agent capability from use last_used last_read")) == [
        "ada | forge.read | 07 09:00 | none on record |  | ",
        "ada | forge.write | 03 00:00 | used | 03 09:00 | 03 09:00",
        "ada | mail.read | 03 00:00 | none on record |  | ",
        "ada | net.egress | 03 00:00 | unknown |  | ",
        "ben | forge.read | 04 10:00 | used | 04 11:00 | ",
        "ben | forge.write | 03 00:00 | none on record |  | ",
        "ben | forge.write | 03 00:00 | none on record |  | 09 12:00",
        "cleo | forge.read | 03 00:00 | used | 04 18:00 | ",
        "cleo | forge.read | 06 09:00 | none on record |  | ",
        "cleo | forge.read | 09 09:00 | none on record |  | ",
    ]


@pytest.mark.parametrize(
    ("first", "last", "why"),
    [
        (march(11), march(13), "on `forge_access: direct`"),
        (march(4, 9), march(4, 17), "used before and after"),
    ],
)
def test_a_use_that_could_have_been_missed_is_unknown(past, tmp_path, first, last, why):
    write(past, tmp_path, first, last)
    (held,) = (row for row in rows(tmp_path, "powers") if row["agent"] == "cleo")
    assert (held["use"], held["why_unknown"][: len(why)]) == ("unknown", why)


def test_the_other_files_hold_what_happened_in_the_span(past, made):
    assert table(made, "approvals", "pull merged_at in_force_at approved_by") == [
        "2 | 06 17:00 | 07 09:00 | alice",
        "3 |  | 09 09:00 | bob",
        "4 |  | 10 09:00 | alice",
    ]
    assert table(made, "unapproved", "in_force_at why effect") == [
        "08 09:00 | it was pushed, not merged | cleo can no longer clone and read Billing"
    ]
    assert table(made, "requests", "powers state decided_by note reason") == [
        "forge.read billing | approved | lena |  | A look",
        f"shell make | denied | lena | No | '{FORMULA}",
    ]
    assert table(made, "suspensions", "agent from until by reason resumed_by") == [
        "cleo | 05 09:00 | 06 09:00 | operator:olga | A drill: only | operator:otto"
    ]
    assert "cleo | 04 08:00 | 04 18:00" in table(made, "uses", "agent first last")
    printed = past.cli("ledger", "--all", "--csv", "--since", SPAN[1], "--until", SPAN[3]).stdout
    assert (made / "ledger.csv").read_text("utf-8").splitlines() == printed.splitlines()


def test_the_page_gives_alike_targets_one_line_and_counts_events(past, tmp_path):
    written = write(past, tmp_path, march(1), march(8)).sheets

    bens = [line["target"] for line in written["powers"].lines if line["agent"] == "ben"]
    assert bens == ["Billing", "docs, wiki"]
    kinds = {line["kind"]: int(line["rows"]) for line in written["ledger"].lines}
    assert kinds == Counter(row["kind"] for row in rows(tmp_path, "ledger"))
    assert "covers only" not in (tmp_path / "index.html").read_text("utf-8")


def test_the_page_is_inert_and_vouches_for_each_file(made):
    page = (made / "index.html").read_text("utf-8")

    assert "2025-03-03 00:00:00 to 2025-03-11 23:59:59" in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; \\u202eÉmile" in page
    assert not re.search(r'<script|<link|<img|src=|url\(|href="[^#]', page)
    files = list(made.glob("*.csv"))
    assert len(files) == 8 == len(list(made.iterdir())) - 1
    assert all(hashlib.sha256(file.read_bytes()).hexdigest() in page for file in files)
    assert made.stat().st_mode & 0o077 == 0


def test_the_manual_names_each_column(made):
    manual = (Path(__file__).parents[2] / "docs/evidence.md").read_text("utf-8")
    for file in made.glob("*.csv"):
        columns = re.findall(r"\w+", file.read_text("utf-8").partition("\n")[0])
        assert [name for name in (file.name, *columns) if f"`{name}`" not in manual] == []


def test_the_page_keeps_the_first_lines_and_says_where_the_rest_is(past, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "POWERS", replace(sheets.POWERS, most=2))
    monkeypatch.setattr(sheets, "_MOST_IN_A_CELL", 42)
    shown = write(past, tmp_path).sheets["powers"].lines

    page = (tmp_path / "index.html").read_text("utf-8")
    assert [(row["agent"], row["capability"]) for row in shown] == [
        ("ada", "forge.read"),
        ("ada", "forge.write"),
    ]
    assert "only 2 of the 10 rows in powers.csv" in page
    assert "Émile" not in page and len(rows(tmp_path, "powers")) == 10


@pytest.mark.parametrize(
    ("first", "last", "said"),
    [
        ("2025-03-04", "2025-03-03", "is before --from"),
        ("2025-01-01", "2025-02-28", "before the record, which begins at 2025-03-01 09:00:00 UTC"),
        ("2999-01-01", "2999-01-02", "--from is in the future"),
    ],
)
def test_a_span_of_which_nothing_is_known_is_refused(past, tmp_path, first, last, said):
    done = past.cli("evidence", "--from", first, "--to", last, "--out", tmp_path / "q1")
    assert (done.returncode, said in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("out", "said"),
    [
        ("", "already holds powers.csv"),
        ("powers.csv", "is not a folder"),
        ("powers.csv/q1", "cannot write to .*Not a directory"),
    ],
)
def test_nothing_of_the_users_is_overwritten(past, tmp_path, out, said):
    (tmp_path / "powers.csv").write_text("mine")
    with pytest.raises(BotError, match=said):
        write(past, tmp_path / out)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_disk_that_fills_up_leaves_nothing(past, tmp_path, monkeypatch):
    def fill_up(*args):
        (tmp_path / "q1/unfinished/ledger.csv").symlink_to("/dev/full")
        yield from ()

    monkeypatch.setattr(sources, "runs", fill_up)
    with pytest.raises(BotError, match="No space left on device; nothing was kept"):
        write(past, tmp_path / "q1")
    assert list(tmp_path.iterdir()) == []


def test_a_kill_leaves_nothing_that_looks_whole(past, tmp_path):
    program = (
        "import os, pathlib, sys; from bot.evidence.folder import filling\n"
        "with filling(pathlib.Path(sys.argv[1])) as folder:\n"
        "    (folder / 'powers.csv').write_text('half'); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == -signal.SIGKILL

    assert [entry.name for entry in tmp_path.iterdir()] == ["unfinished"]
    with pytest.raises(BotError, match="that was killed or is still running"):
        write(past, tmp_path)


@pytest.mark.parametrize("kind", ["sqlite", POSTGRESQL])
def test_a_revocation_meanwhile_neither_waits_nor_shows(kind, made, request, tmp_path, monkeypatch):
    url = request.getfixturevalue("postgres").new_database() if kind != "sqlite" else None
    office, powers = PastOffice(tmp_path, url), sources.powers

    def interrupted(*args):
        for number, row in enumerate(powers(*args)):
            if number == 1:
                with office.playing():
                    office.at(march(11)).suspend("ada")
            yield row

    with closing(office.bot):
        with office.playing():
            play(office)
        monkeypatch.setattr(sources, "powers", interrupted)
        done = write(office, tmp_path / "q1", last=march(11, 23, 59).replace(second=59))
        (left,) = who_can(office.bot, "billing", "2025-03-11T12:00")
        assert (left.agent, left.last_used) == ("cleo", "2025-03-04T18:00:00+00:00")
    for name in done.sheets:
        ours, theirs = (rows(folder, name) for folder in (tmp_path / "q1", made))
        assert [row | {"links": ""} for row in ours] == [row | {"links": ""} for row in theirs]


def test_the_first_releases_database_gives_its_history_and_claims_no_disuse(tmp_path):
    env, out = stored.settings(stored.restore("sqlite", tmp_path), tmp_path), tmp_path / "all"
    span = "--from", "0001-01-01", "--to", "9999-12-31"
    done = run_bot(env, "evidence", *span, "--out", str(out))

    assert "The record begins at" in done.stdout and "The span is not over" in done.stdout
    held = table(out, "powers", "agent capability target began ended approved_by")
    assert "ben | forge.write | billing | adopted by an operator | narrowed | operator:olga" in held
    assert "ada | budget.override | 5 | window opened | window closed early | alice" in held
    assert "cleo | mail.read |  | resumed | suspended by an operator | alice" in held
    assert set(table(out, "powers", "use")) == {"unknown"}
    assert table(out, "runs", "agent outcome cost_usd") == ["ada | finished | 0.75"]
    assert len(rows(out, "ledger")) == 121


@pytest.mark.parametrize("forge_kind", ["gitea", "github"])
def test_a_merge_that_was_judged_late_has_both_of_its_times(office, tmp_path):
    ada = office.slug("ada")
    office.add_repo("billing")
    office.found(office.file(ada, reads("billing")), apply=False)
    number = office.propose(office.file(ada, "mail.read"))
    office.merge(number)
    office.next_second()
    office.catch_up()

    span = "--from", "2000-01-01", "--to", "2999-01-01"
    done = office.cli("evidence", *span, "--out", str(tmp_path / "all"))

    assert done.returncode == 0, done.stderr
    founded, merged = rows(tmp_path / "all", "approvals")
    assert (founded["how"], merged["pull"]) == ("init or trust", str(number))
    on_forge = office.bot.forge.pull(office.bot.settings.repo, number)
    assert merged["merged_at"] == stamp(on_forge.merged_at.astimezone(UTC)) <= merged["in_force_at"]
    lost, gained = rows(tmp_path / "all", "powers")
    assert (lost["ended_in"], lost["ended_by"]) == (f"#{number}", "alice")
    assert lost["until"] == gained["from"] == merged["in_force_at"]
    assert (gained["proposed_by"], gained["commit"]) == ("bob", office.bot.in_force().commit)
    lines = office.file(ada, "mail.read")[gained["file"]].splitlines()
    assert "mail.read" in lines[int(gained["line"]) - 1]
