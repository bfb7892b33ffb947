import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, text, update
from sqlalchemy.exc import DBAPIError

from bot.errors import BotError
from bot.resources import TEMPLATES
from bot.store import Store, in_force, ledger
from bot.store.tables import Event, Step, Table
from policy_schema import File, Reader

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


@pytest.fixture
def store(tmp_path):
    opened = Store(f"sqlite:///{tmp_path}/policybot.db")
    yield opened
    opened.close()


def test_the_migrations_make_exactly_the_tables(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Table.metadata) == []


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
        session.add(Step(commit="abc", policy=in_force.pack(reading.policy)))
    with store.begin() as session:
        assert in_force.policy_after(session.get_one(Step, 1)) == reading.policy


def test_a_database_from_a_newer_version_gives_one_line(store):
    with store.begin() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BotError, match=r"\Athe database was written by a newer policybot.*\Z"):
        Store(str(store.engine.url))


def test_a_file_that_is_no_database_gives_one_line_and_is_kept(tmp_path):
    (tmp_path / "notes").write_text("my notes\n" * 100)
    with pytest.raises(BotError, match=r"\Acannot open the database: file is not a database\Z"):
        Store(f"sqlite:///{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "my notes\n" * 100
