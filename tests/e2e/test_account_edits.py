"""An edit of an account changes the field that is meant, judged by the forge's own table."""

import re
import sqlite3
from contextlib import closing

import pytest


@pytest.fixture(scope="module")
def directory(gitea):
    """The id of an LDAP source. It is switched off, so the forge never calls it."""
    source = ["--name", "staff", "--not-active", "--security-protocol", "unencrypted"]
    server = ["--host", "127.0.0.1", "--port", "1", "--user-dn", "uid=%s,dc=example"]
    search = ["--user-filter", "(uid=%s)", "--email-attribute", "mail"]
    gitea.command("admin", "auth", "add-ldap-simple", *source, *server, *search)
    return int(re.search(r"(\d+)\s+staff", gitea.command("admin", "auth", "list"))[1])


def account(office, name, **fields):
    login = f"{name}-{office.tag}"
    body = {"username": login, "email": f"{login}@example.invalid", "password": "Not-used-1"}
    office.admin.call("POST", "/admin/users", json=body | {"visibility": "private"} | fields)
    return login


def row(office, login):
    """The API hides several of an account's fields."""
    database = office.gitea.log.with_name("gitea.db")
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db:
        db.row_factory = sqlite3.Row
        return dict(db.execute("SELECT * FROM user WHERE name = ?", [login]).fetchone())


def changes(before, after):
    return {k: v for k, v in after.items() if v != before[k] and k != "updated_unix"}


def test_an_adopted_account_keeps_its_sign_in_when_it_is_confined_locked_and_unlocked(
    office, directory
):
    ada = office.slug("ada")
    login = account(office, "robot", source_id=directory, login_name="svc-0042", full_name="Robot")
    before = row(office, login)
    assert (before["login_name"], before["login_source"]) == ("svc-0042", directory)

    office.found(office.file(ada), adopt={ada: login})
    office.bot.forge.confine_user(login)
    confined = row(office, login)
    assert changes(before, confined) == {
        "is_restricted": 1,
        "max_repo_creation": 0,
        "allow_create_organization": 0,
    }

    assert office.cli("suspend", ada).returncode == 0
    assert changes(confined, row(office, login)) == {"prohibit_login": 1}
    assert office.cli("resume", ada).returncode == 0
    assert changes(confined, row(office, login)) == {}


@pytest.mark.parametrize("name", ["kept", ""])
def test_a_lock_takes_two_requests_and_fills_a_local_accounts_sign_in_name_only_if_empty(
    office, name
):
    login = account(office, "robot", login_name=name)
    before, forge = row(office, login), office.bot.forge

    forge.set_locked(login, True)

    demanded = {} if name else {"login_name": login}
    assert changes(before, row(office, login)) == {"prohibit_login": 1, **demanded}
    assert forge.http.requests == {"GET": 1, "PATCH": 1}
