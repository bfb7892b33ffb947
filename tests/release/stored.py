"""The databases that the release wrote: restoring one, and asking the bot what it holds."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager

import sqlalchemy as sa

from bot.demo.server import free_port, run_bot, running_bot
from tests.release.compare import RECORDED
from tests.release.day import POLICY, Api

KINDS = ("sqlite", "postgresql")
_COMMANDS = ("who-can forge.read", "ledger --limit 1000", "token list --all")
_CALLS = {
    "alice": [
        *(("policy_compiled", {"agent": agent}) for agent in ("ada", "ben", "cleo", "robot")),
        *(("who_can", {"what": what}) for what in ("billing", "research", "shell", "mail.read")),
        ("approvals_list", {}),
    ],
    "ada": [("colleagues_list", {}), ("approval_request", {"id": 1})],
}


@contextmanager
def connection_to(url):
    """Past the bot, so nothing is migrated."""
    address = url.replace("postgresql:", "postgresql+psycopg:")
    with sa.create_engine(address, poolclass=sa.NullPool).begin() as connection:
        yield connection


def restore(kind, folder, postgres=None, source=RECORDED):
    """The address of a copy. Its open window stays open, whatever today's date is."""
    if kind == "sqlite":
        url = f"sqlite:///{shutil.copyfile(source / 'sqlite.db', folder / 'released.db')}"
    else:
        url = postgres.new_database()
        postgres.sql((source / "postgresql.sql").read_text("utf-8"), url)
    with connection_to(url) as connection:
        connection.exec_driver_sql(
            "UPDATE approval_requests SET ends_at = '2999-01-01 00:00:00.000000' WHERE open"
        )
    return url


def rows(url):
    with connection_to(url) as connection:
        schema = sa.MetaData()
        schema.reflect(connection)
        return {
            name: [dict(row) for row in connection.execute(table.select()).mappings()]
            for name, table in schema.tables.items()
            if name != "alembic_version"
        }


def downgrade(file):
    """Leaves in a SQLite file only the tables and columns that the release had, with their rows."""
    recorded = f"{(RECORDED / 'sqlite.db').as_uri()}?immutable=1"
    with (
        closing(sqlite3.connect(recorded, uri=True)) as release,
        closing(sqlite3.connect(":memory:", isolation_level=None)) as copy,
        closing(sqlite3.connect(file)) as database,
    ):
        schema = "SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'"
        copy.execute("ATTACH ? AS later", [str(file)])
        for kind, name, sql in release.execute(schema).fetchall():
            copy.execute(sql)
            if kind == "table":
                found = release.execute("SELECT name FROM pragma_table_info(?)", [name])
                columns = ", ".join(f"`{column}`" for (column,) in found)
                copy.execute(f"INSERT INTO main.{name} SELECT {columns} FROM later.{name}")
        copy.execute("DETACH later")
        copy.execute("UPDATE alembic_version SET version_num = '0001'")
        copy.backup(database)


def settings(url, folder):
    """For commands that need no forge. Nothing listens at this one's address."""
    return {
        "POLICYBOT_FORGE_URL": f"http://127.0.0.1:{free_port()}",
        "POLICYBOT_FORGE_TOKEN": "unused",
        "POLICYBOT_REPO": POLICY,
        "POLICYBOT_DATA_DIR": str(folder / "data"),
        "POLICYBOT_DATABASE_URL": url,
    }


def printed(env):
    answers = {}
    for command in _COMMANDS:
        done = run_bot(env, *command.split(), "--json")
        assert done.returncode == 0, done.stderr
        answers[command] = json.loads(done.stdout)
    return answers


def served(env, gitea, tokens):
    """What the release's own tokens are told. The forge is only there for the server to start."""
    port = free_port()
    env = env | {
        "POLICYBOT_FORGE_URL": gitea.url,
        "POLICYBOT_FORGE_TOKEN": gitea.admin.token,
        "POLICYBOT_URL": f"http://127.0.0.1:{port}",
        "POLICYBOT_WEBHOOK_SECRET": "unused",
    }
    with running_bot(env, port, "--observe") as server:
        api = Api(server.url)
        with closing(api.http):
            return {"revoked": api.call(tokens["revoked"], "ledger_search").status_code} | {
                " ".join(map(str, (tool, *given.values()))): (
                    api.call(tokens[holder], tool, **given).raise_for_status().json()
                )
                for holder, calls in _CALLS.items()
                for tool, given in calls
            }
