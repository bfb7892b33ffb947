"""A Gitea of a test's own, for what cannot be done to the shared one."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager

from bot.demo import gitea as demo
from bot.demo.process import run
from tests import forked
from tests.e2e.office import Office
from tests.quick_gitea import create_people, quick_gitea


@contextmanager
def office_on_own_gitea(folder, settings=""):
    with quick_gitea(settings) as gitea:
        office = Office(gitea, create_people(gitea), folder, forked)
        with office.cleanup:
            yield office


def account_of_type_bot(gitea, login):
    """Only the forge's own command makes one."""
    folder = gitea.log.parent
    binary = folder / "gitea" if (folder / "gitea").exists() else demo.gitea_binary()
    command = [binary, "--config", folder / "app.ini", "--work-path", folder, "admin", "user"]
    command += ["create", "--username", login, "--email", f"{login}@bots.invalid"]
    done = run([*command, "--user-type", "bot"], **demo._runner(folder)[1])
    assert done.returncode == 0, done.stderr
    change = {"login_name": login, "must_change_password": False}
    gitea.admin.call("PATCH", f"/admin/users/{login}", json=change)
    return gitea.act_as(login)


def back_up(gitea, backup):
    _copy(gitea.log.parent, backup)


def restore(gitea, backup):
    _copy(backup, gitea.log.parent)


def _copy(source, target):
    """Its database and its repos."""
    repos = "data/gitea-repositories"
    (target / "data").mkdir(parents=True, exist_ok=True)
    shutil.rmtree(target / repos, ignore_errors=True)
    subprocess.run(["cp", "-a", source / repos, target / repos], check=True)
    with (
        closing(sqlite3.connect(source / "gitea.db", timeout=60)) as old,
        closing(sqlite3.connect(target / "gitea.db", timeout=60)) as new,
    ):
        old.backup(new)
