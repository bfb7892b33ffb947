import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, text, update
from sqlalchemy.event import listens_for
from sqlalchemy.exc import DBAPIError

from bot.clock import now
from bot.demo.process import free_port, wait_for
from bot.errors import BotError
from bot.forge.readings import AccountReading, ForgeReading, RepoReading
from bot.parallel import each
from bot.resources import TEMPLATES
from bot.store import Store, ledger, policy_format, readings
from bot.store.backends import BusyError
from bot.store.database import LockLostError
from bot.store.deliveries import Delivery
from bot.store.ledger import Event
from bot.store.steps import Step, policy_after
from bot.store.tables import SCHEMA
from policy_schema import File, Reader
from tests.postgres import POSTGRESQL

OFFICE = """\
version: 1
org: northwind
forge_url: https://git.northwind.example
office_url: https://office.northwind.example
approvers: [alice, bob]
repos: [handbook]
shell_profiles: { python: [python3] }
adopt: { zoe: old-zoe }
custom_capabilities:
  docs.research:
    description: Read
    includes: [{ forge.read: { repos: [handbook] } }, { net.egress: [docs.example.org] }]
"""
ZOE = """\
name: Zoë
role: analyst
status: suspended
budget: { daily_usd: 0.1, mode: warn }
capabilities: [docs.research, mail.send, { forge.write: { repos: [handbook] } }]
"""


@pytest.fixture(params=["sqlite", POSTGRESQL])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/policybot.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(url):
    with closing(Store(url)) as opened:
        yield opened


@pytest.fixture
def other(url):
    with closing(Store(url)) as opened:
        yield opened


only_postgres = pytest.mark.parametrize("url", [POSTGRESQL], indirect=True)


def note(store, words):
    with store.begin() as session:
        ledger.record(session, "note", words)


def notes(store, **query):
    with store.begin() as session:
        return [event.text for event in ledger.search(session, **query)]


def test_the_migrations_make_exactly_the_tables(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SCHEMA) == []


@pytest.mark.parametrize("change", [update(Event).values(text="other"), delete(Event)])
def test_the_ledger_refuses_to_be_rewritten(store, change):
    with store.begin() as session:
        ledger.record(session, "grant", "first")
    with pytest.raises(DBAPIError, match="append-only"), store.begin() as session:
        session.execute(change)
    with store.begin() as session:
        assert [event.text for event in ledger.search(session)] == ["first"]


def test_a_policy_comes_back_from_the_database_as_it_went_in(store):
    texts = {"office.yaml": OFFICE, "agents/zoe/personnel.yaml": ZOE}
    for role in (TEMPLATES / "roles").iterdir():
        body = role.read_text("utf-8")
        texts[f"agents/{role.stem}/personnel.yaml"] = (
            body if "\nname:" in f"\n{body}" else f"name: A\n{body}"
        )
    reading = Reader().read({path: File(None, len(t), t.encode) for path, t in texts.items()})
    assert reading.policy, reading.problems

    with store.begin() as session:
        session.add(Step(commit="abc", policy=policy_format.pack(reading.policy)))
    with store.begin() as session:
        assert policy_after(session.get_one(Step, 1)) == reading.policy


def test_a_database_from_a_newer_version_gives_one_line(store, url):
    with store.begin() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BotError, match=r"\Athe database was written by a newer policybot.*\Z"):
        Store(url)


def test_a_new_database_is_for_its_owner_alone(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/db")):
        assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("db", "db-wal")} == {0o600}


def test_a_file_that_is_no_database_gives_one_line_and_is_kept(tmp_path):
    (tmp_path / "notes").write_text("my notes\n" * 100)
    with pytest.raises(BotError, match=r"\Acannot open the database: file is not a database\Z"):
        Store(f"sqlite:///{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "my notes\n" * 100


def child(url, code):
    program = f"import sys; from bot.store import Store; store = Store(input())\n{code}"
    process = subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    print(url, file=process.stdin, flush=True)
    return process


def test_several_first_starts_at_once_all_succeed(url):
    children = [child(url, "print('open')") for _ in range(3)]
    assert [process.communicate()[0] for process in children] == ["open\n"] * 3


def test_a_lock_excludes_others_until_its_holder_is_killed(store, url):
    with child(url, "with store.lock('work'): print(flush=True); input()") as holder:
        holder.stdout.readline()
        with pytest.raises(BusyError), store.lock("work", patience=0.1):
            pass
        with store.lock("other-work", patience=0):
            holder.kill()
    with store.lock("work", patience=30), pytest.raises(BusyError), store.lock("work", patience=0):
        pass


def test_a_lock_is_free_after_its_holder_fails(store, other):
    with pytest.raises(ZeroDivisionError), store.lock("work"):
        raise ZeroDivisionError
    with other.lock("work", patience=0):
        note(other, "taken")
    assert notes(store) == ["taken"]


def begun(pool, work, store):
    """Starts `work(store)`, and returns once it has asked for its turn to write."""
    asked = threading.Event()

    @listens_for(store.engine, "before_cursor_execute")
    def notice(connection, cursor, statement, *_):
        if re.search("^BEGIN|^INSERT|pg_advisory_xact_lock", statement):
            asked.set()

    future = pool.submit(work, store)
    assert asked.wait(60), future.result(0)
    return future


def test_a_writer_waits_for_the_one_before_it_so_ids_appear_in_order(store, other):
    with ThreadPoolExecutor() as pool:
        with store.begin() as session:
            session.add(Event(kind="note", text="first", actor="me", data={}))
            session.flush()
            with other.impatient(0.05), pytest.raises(DBAPIError, match="lock"):
                note(other, "impatient")
            second = begun(pool, lambda by: note(by, "second"), other)
            assert notes(other) == []
        second.result()
    assert notes(other, after=0) == ["first", "second"]


def test_two_merges_of_a_new_row_both_succeed(store, other):
    def deliver(by):
        with by.begin() as session:
            session.merge(Delivery(result="accepted", at=now()))

    with ThreadPoolExecutor() as pool:
        with store.begin() as session:
            session.merge(Delivery(result="accepted", at=now()))
            # If it could look before its turn, it has found no row by now.
            second = begun(pool, deliver, other)
        second.result()
    with store.begin() as session:
        assert session.query(Delivery).count() == 1


def test_a_nul_or_half_a_character_is_stored(store):
    with store.begin() as session:
        ledger.record(session, "note", "Zoë\0b\ud800", given="a\0b\ud800")
    assert notes(store) == ["Zoë\ufffdb?"]
    with store.begin() as session:
        assert ledger.search(session)[0].data == {"given": "a\0b\ud800"}


@only_postgres
def test_the_ledger_cannot_be_truncated(store):
    with pytest.raises(DBAPIError, match="append-only"), store.begin() as session:
        session.execute(text("TRUNCATE ledger"))


@only_postgres
def test_whoever_has_lost_a_lock_commits_nothing_more_on_any_thread(store, other, postgres, url):
    with store.lock("work"):
        note(store, "held")
        postgres.cut_locks(url)
        with other.lock("work", patience=10):
            pass
        for _ in range(2):
            with pytest.raises(LockLostError):
                each(lambda words: note(store, words), ["lost", "lost too"])
    with store.lock("work", patience=0):
        note(store, "held again")
    assert notes(other) == ["held", "held again"]


@only_postgres
def test_replicas_see_one_leave_and_no_other_databases_replicas(store, other, postgres):
    with closing(Store(postgres.new_database())) as stranger:
        stranger.roll_call()
        alone = store.roll_call()
        assert len(alone) == 1
    assert other.roll_call() == store.roll_call() > alone
    other.close()
    wait_for(lambda: store.roll_call() == alone, "the other to leave")


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("postgresql://policybot:hunter2@127.0.0.1:{port}/postgres", "password authentication"),
        ("postgres://policybot:hunter2@127.0.0.1:{closed}/postgres", "refused"),
        ("postgresql://policybot:{password}@127.0.0.1:{port}/missing", "does not exist"),
        ("postgresql://policybot:{password}@127.0.0.1:{port}/postgres?ssl=1", "option"),
        ("postgresql://policybot:a@hunter2@127.0.0.1:{port}/postgres", "%40"),
        ("postgresql://policybot:hunter2/postgres", "not a database address"),
        ("host=127.0.0.1 password=hunter2", "not a database address"),
    ],
)
def test_a_wrong_address_gives_one_line_without_the_password(postgres, address, cause):
    with pytest.raises(BotError, match=cause) as raised:
        Store(address.format(port=postgres.port, password=postgres.password, closed=free_port()))
    for unwanted in ("\n", "hunter2", postgres.password):
        assert unwanted not in str(raised.value)


def test_a_small_pass_keeps_what_a_sweep_knew_unless_the_account_is_new(store):
    swept, later = readings.Checked(now(), 1), readings.Checked(now(), 2)
    ada, docs = AccountReading("ada", "open", complete=True), RepoReading("docs", ["crew"])
    whole = ForgeReading({"ada": ada}, {}, {"docs": docs}, {("ada", "docs"): "read"})
    part = ForgeReading(
        {"ada": AccountReading("ada", "locked")}, {}, {"docs": RepoReading("docs", None)}
    )
    with store.begin() as session:
        readings.keep_sweep(session, whole, swept)
        readings.keep_part(session, part, later)
        kept = readings.load(session)
        assert kept.accounts == {"ada": AccountReading("ada", "locked", complete=True)}
        assert (kept.repos, kept.grants) == (whole.repos, whole.grants)
        assert kept.checked == {"ada": later, ("ada", "docs"): swept}

        anew = ForgeReading({"ada": ada}, grants={("ada", "vault-ada"): "write"})
        readings.keep_part(session, anew, later)
        assert readings.load(session).grants == anew.grants
        readings.keep_sweep(session, ForgeReading(), later)
        assert readings.load(session) == readings.KeptReading(swept=later)
