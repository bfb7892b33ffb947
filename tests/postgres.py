"""A throw-away PostgreSQL on loopback: this machine's, or else conda-forge's.

PostgreSQL refuses to run as root, so root runs it as `nobody`, from a folder that `nobody` can
reach. A shell between it and the tests stops it when their pipe closes, however they end.
"""

import asyncio
import os
import pwd
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
import rattler
from filelock import FileLock

from bot.demo.install import cache_folder
from bot.demo.process import LOOPBACK, free_port, wait_for
from bot.store.backends import _key

VERSION = "17"
# The parameter of a fixture that asks for `postgres` only then.
POSTGRESQL = pytest.param("postgresql", marks=pytest.mark.server)


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.port, self.password = free_port(), secrets.token_hex(12)
        self._options = {"cwd": folder, "env": {"PATH": os.defpath}}
        (folder / "password").write_text(self.password)
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        flags = "-D data -U policybot -A scram-sha-256 -E UTF8 --pwfile password --no-sync"
        made = subprocess.run(
            [programs / "initdb", *flags.split()], capture_output=True, text=True, **self._options
        )
        assert made.returncode == 0, made.stderr

    def start(self):
        command = [self.programs / "postgres", "-D", "data", "-h", LOOPBACK, "-p", str(self.port)]
        with (self.folder / "log").open("ab") as log:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", '"$@" -F -k "" & read -r _; kill -INT $!; wait', "-", *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                process_group=0,
                **self._options,
            )

        def answers():
            with suppress(psycopg.OperationalError):
                return self.sql("SELECT 1")

        wait_for(answers, "PostgreSQL to start")

    def stop(self):
        self._shell.communicate()

    def url(self, database="postgres"):
        return f"postgresql://policybot:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def sql(self, statement, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def is_awaited(self, url, *locks):
        """Whether someone there waits for one of these named locks."""
        waiting = self.sql(
            "SELECT classid::bigint << 32 | objid::bigint FROM pg_locks JOIN pg_stat_activity "
            "USING (pid) WHERE locktype = 'advisory' AND NOT granted "
            "AND datname = current_database()",
            url,
        )
        return any((_key(f"lock {name}"),) in waiting for name in locks)

    def cut_locks(self, url):
        """Ends each connection that holds a named lock there, as a firewall might."""
        assert self.sql(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks JOIN pg_stat_activity "
            "USING (pid) WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted "
            "AND datname = current_database()",
            url,
        )


@contextmanager
def local_postgres():
    with tempfile.TemporaryDirectory(prefix="policybot-postgres-") as name:
        folder = Path(name)
        server = Postgres(_installed() or _download(folder / "prefix"), folder)
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _installed():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    programs = Path(found).resolve().parent
    # A client-only package may bring initdb without the server.
    return programs if found and (programs / "postgres").exists() else None


def _download(prefix):
    cache = cache_folder() / "postgres"

    async def install():
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql={VERSION}"],
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)

    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "install.lock"):
        asyncio.run(install())
    return prefix / "bin"
