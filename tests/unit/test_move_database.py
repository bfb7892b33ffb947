"""`move-database`, on the databases that the release wrote."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa

from bot.demo.server import free_port
from bot.errors import BotError
from bot.store import Store, ledger, move
from bot.store.chores import Chore
from bot.store.findings import OpenFinding
from tests.release import stored


@pytest.fixture(params=stored.KINDS)
def old(request, tmp_path, postgres):
    return stored.restore(request.param, tmp_path, postgres)


@pytest.fixture
def new(old, tmp_path, postgres):
    """An empty database of the other kind."""
    return postgres.new_database() if old.startswith("sqlite") else f"sqlite:///{tmp_path}/new.db"


@pytest.fixture
def source(old):
    with closing(Store(old)) as store:
        yield store


def contents(url):
    return {name: sorted(rows, key=repr) for name, rows in stored.rows(url).items() if rows}


def command(url, folder, *args, given=""):
    return subprocess.run(
        [sys.executable, "-m", "bot", *args],
        env={**os.environ, **stored.settings(url, folder)},
        input=given,
        capture_output=True,
        text=True,
    )


def test_every_row_arrives_and_the_old_database_stays_as_it_was(old, new, source, tmp_path):
    with source.begin() as session:
        for number in range(450):
            ledger.record(session, "note", f"Zoë {number}", odd=["\0", None, 0.1, 2**70])
    source.close()
    before = contents(old)

    done = command(old, tmp_path, "move-database", "-", given=f"{new}\n")

    assert (done.returncode, done.stderr) == (0, "")
    assert f"{len(before['ledger'])} events" in done.stdout
    assert contents(new) == contents(old) == before
    saved = command(new, tmp_path, "ledger", "--all", "--json")
    assert len(json.loads(saved.stdout)["events"]) == len(before["ledger"])


def test_ids_go_on_after_the_last_one_ever_given_and_the_ledger_stays_append_only(source, new):
    with source.begin() as session:
        session.add(deleted := Chore(scope={}))
        session.flush()
        session.execute(sa.delete(Chore))

    counts = move.move(source, new)

    with closing(Store(new)) as store:
        with store.begin() as session:
            session.add_all([chore := Chore(scope={}), OpenFinding(kind="notice", text="New")])
            ledger.record(session, "note", "The first since the move")
        with store.begin() as session:
            assert ledger.search(session, limit=1)[0].id == counts["ledger"] + 1
        assert chore.id == deleted.id + 1
        with pytest.raises(sa.exc.DBAPIError, match="append-only"), store.begin() as session:
            session.execute(sa.text("DELETE FROM ledger"))


def test_a_database_that_holds_anything_is_refused_and_left_alone(source, old, new):
    with stored.connection_to(new) as connection:
        connection.exec_driver_sql("CREATE TABLE invoices (id integer)")

    with pytest.raises(BotError, match=r"not empty \(it has a table invoices\)"):
        move.move(source, new)
    with pytest.raises(BotError, match=r"not empty \(it has rows in "):
        move.move(source, old)

    assert list(stored.rows(new)) == ["invoices"]


def test_nothing_is_copied_while_another_process_has_the_database_open(
    source, old, new, monkeypatch
):
    hold = "from bot.store import Store; s = Store(input()); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", hold], **pipes) as server:
        print(old, file=server.stdin, flush=True)
        assert server.stdout.readline()
        with monkeypatch.context() as patch, pytest.raises(BotError, match="is in use"):
            patch.setattr(move, "_PATIENCE_SECONDS", 0.2)
            move.move(source, new)
        assert contents(new) == {}
        server.communicate("\n")

    assert move.move(source, new)["ledger"]


def test_a_server_that_starts_during_the_copy_undoes_it(postgres, tmp_path, monkeypatch):
    old, new = stored.restore("postgresql", tmp_path, postgres), f"sqlite:///{tmp_path}/new.db"
    copy, servers = move._copy, []

    def copy_as_a_server_starts(*args):
        servers.extend(() if servers else [Store(old)])
        return copy(*args)

    monkeypatch.setattr(move, "_copy", copy_as_a_server_starts)
    with closing(Store(old)) as source, pytest.raises(BotError, match="is in use"):
        move.move(source, new)
    servers[0].close()

    assert contents(new) == {}


def test_a_copy_that_differs_is_undone_and_can_be_made_again(postgres, tmp_path):
    new = postgres.new_database()
    Store(new).close()
    postgres.sql("ALTER TABLE runs ALTER cost_usd TYPE numeric(3, 1)", new)

    with closing(Store(stored.restore("sqlite", tmp_path))) as source:
        with pytest.raises(BotError, match="the copy of runs differs"):
            move.move(source, new)
        assert contents(new) == {}
        postgres.sql("ALTER TABLE runs ALTER cost_usd TYPE double precision", new)
        assert move.move(source, new)["runs"] == 1


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://policybot:hunter2@127.0.0.1:{postgres}/postgres",
        "postgresql://policybot:hunter2@127.0.0.1:{closed}/name",
        "postgresql://policybot@127.0.0.1:{closed}/name?password=hunter2",
        "postgresql://policybot:a@hunter2@127.0.0.1:{closed}/name",
        "postgresql://policybot:hunter2",
        "mysql://policybot:hunter2@127.0.0.1:{closed}/name",
        "sqlite:///{folder}/missing/new.db",
        "",
    ],
)
def test_an_address_that_does_not_work_gets_one_line_without_its_password(url, postgres, tmp_path):
    url = url.format(postgres=postgres.port, closed=free_port(), folder=tmp_path)
    with (
        closing(Store(stored.restore("sqlite", tmp_path))) as source,
        pytest.raises(BotError, match=r"the new (address|database)") as refused,
    ):
        move.move(source, url)

    assert "hunter2" not in str(refused.value)
    assert "\n" not in str(refused.value)


def test_a_data_folder_with_no_policy_is_not_moved(tmp_path):
    done = command("", tmp_path, "move-database", f"sqlite:///{tmp_path}/new.db")

    assert (done.returncode, "no policy is in force" in done.stderr) == (2, True)
    assert not (tmp_path / "new.db").exists()
