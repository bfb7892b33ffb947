"""`ledger` gives all that was asked for, or says that it did not."""

import csv
import io
import json
import os
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert

from bot.store import Store, ledger
from bot.store.ledger import Event
from tests.forked import run_bot
from tests.release import stored

COUNT = 2500
START = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ledger")
    url = f"sqlite:///{folder}/policybot.db"
    events = [
        {"kind": ("even", "odd")[n % 2], "actor": "ada", "text": f"{{event}}\n{n}", "data": {}}
        | {"at": START + timedelta(minutes=n)}
        for n in range(1, COUNT + 1)
    ]
    with closing(Store(url)) as store, store.begin() as session:
        session.execute(insert(Event), events)
    return stored.settings(url, folder) | {"POLICYBOT_FORGE_TOKEN": ""}


@pytest.mark.parametrize(
    ("options", "ids", "more"),
    [
        ("", range(2401, 2501), True),
        ("--limit 1250 --kind odd", range(1, 2501, 2), False),
        ("--all", range(1, 2501), False),
        ("--all --kind even --before 2400", range(2, 2400, 2), False),
        ("--all --until 2026-03-01 --kind odd", range(1, 1440, 2), False),
        ("--since 2026-03-02T02:00+01:00 --search 150", [*range(1500, 1510), 2150], False),
    ],
)
def test_a_list_says_whether_it_was_cut(env, options, ids, more):
    done = run_bot(env, "ledger", "--json", *options.split())

    answer = json.loads(done.stdout)
    assert ([event["id"] for event in answer["events"]], answer["more"]) == (list(ids), more)
    assert ("--all" in done.stderr and "--before 2401" in done.stderr) if more else not done.stderr


def test_all_as_text_has_one_line_for_each_event(env):
    heading, *lines = run_bot(env, "ledger", "--all").stdout.splitlines()

    assert heading.startswith("Id ")
    assert [line.split()[-1] for line in lines] == [f"{{event}}\\n{n + 1}" for n in range(COUNT)]


def test_csv_has_a_row_for_each_event_and_says_when_it_was_cut(env):
    done = run_bot(env, "ledger", "--csv", "--until", "2026-03-01", "--limit", "2")

    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["id"], row["at"], row["text"]) for row in rows] == [
        ("1438", "2026-03-01T23:58:00+00:00", "{event}\n1438"),
        ("1439", "2026-03-01T23:59:00+00:00", "{event}\n1439"),
    ]
    assert "--before 1438" in done.stderr


def test_csv_for_excel_is_utf_8_in_any_locale_and_holds_no_formula(tmp_path):
    url = f"sqlite:///{tmp_path}/policybot.db"
    with closing(Store(url)) as store, store.begin() as session:
        ledger.record(session, "note", "=Émile()")
    env = os.environ | stored.settings(url, tmp_path) | {"PYTHONIOENCODING": "ascii"}

    printed = subprocess.check_output(
        [sys.executable, "-m", "bot", "ledger", "--csv", "--bom"], env=env
    )

    assert printed.startswith(b'\xef\xbb\xbf"id",') and '"\'=Émile()"'.encode() in printed


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--all --limit 100", "either --all or --limit"),
        ("--csv --json", "either --json or --csv"),
        ("--bom", "goes with --csv"),
        ("--since 03/04/2026", "as in 2026-03-04"),
    ],
)
def test_options_that_make_no_sense_are_refused(env, options, says):
    done = run_bot(env, "ledger", *options.split())

    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr


def test_a_full_disk_is_an_error_and_not_a_short_file(env):
    command = [sys.executable, "-m", "bot", "ledger", "--all", "--json"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(command, env=os.environ | env, stdout=full, stderr=subprocess.PIPE)

    assert done.returncode == 2
    assert done.stderr == b"policybot: the output is incomplete: No space left on device\n"


def test_reading_every_event_does_not_keep_them(env):
    with closing(Store(env["POLICYBOT_DATABASE_URL"])) as store, store.begin() as session:
        held = [len(batch) for batch in ledger.batches(session)]

    assert sum(held) == COUNT
    assert max(held) <= 1000
