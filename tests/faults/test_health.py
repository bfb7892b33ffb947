"""A server that cannot work says so, and takes up new secrets without a restart."""

import hashlib
import hmac
import sqlite3
from contextlib import closing

import httpx
import pytest

from bot.connection import connect
from bot.demo.server import free_port, wait_for
from bot.forge.gitea.checks import TOKEN_SCOPES
from bot.settings import Settings
from bot.store import Store
from bot.trust import suspension
from tests.e2e import org
from tests.faults.proxy import passing, proxy_to


@pytest.fixture(scope="module")
def office(new_office):
    """Its bot has an account of its own, and its secrets are in files."""
    office = new_office()
    office.account = office.gitea.create_user(office.slug("bot"), admin=True)
    office.env["POLICYBOT_FORGE_TOKEN"], office.fault = office.account.token, passing
    office.found()
    office.token, office.secret = office.folder / "token", office.folder / "secret"
    office.token.write_text(office.account.token)
    office.secret.write_text(office.env["POLICYBOT_WEBHOOK_SECRET"])
    with (
        proxy_to(office.gitea.url, lambda *args: office.fault(*args)) as proxy,
        office.serving(
            POLICYBOT_FORGE_URL=proxy.url,
            POLICYBOT_FORGE_TOKEN="",
            POLICYBOT_FORGE_TOKEN_FILE=str(office.token),
            POLICYBOT_WEBHOOK_SECRET="",
            POLICYBOT_WEBHOOK_SECRET_FILE=str(office.secret),
        ) as office.server,
    ):
        yield office


def health(office, status):
    def answer():
        reply = httpx.get(f"{office.server.url}/healthz", trust_env=False, timeout=60)
        assert office.tag not in reply.text
        return reply.json()["status"] == status and reply

    reply = wait_for(answer, f"the status {status}")
    return reply.status_code, " ".join(reply.json().get("problems", ()))


def test_a_deleted_token_is_unhealthy_until_its_file_holds_a_new_one(office):
    login = office.account.login
    basic, tokens = (office.admin.login, office.admin.token), f"/users/{login}/tokens"
    for token in office.admin.call("GET", tokens, auth=basic):
        office.admin.call("DELETE", f"{tokens}/{token['id']}", auth=basic)
    number = office.bob.open_pull(office.policy, office.file(office.slug("ada"), "mail.read"))
    code, problems = health(office, "unhealthy")
    assert (code, "rejects the bot's token" in problems) == (503, True)

    new = office.gitea.act_as(login).token
    office.token.write_text(new)

    wait_for(lambda: office.state(number) == "success", "the review, which needs git too")
    assert health(office, "ok") == (200, "")
    assert new not in office.server.log.read_text()


def test_a_token_that_can_only_read_is_unhealthy(office):
    good, scopes = office.token.read_text(), [s.replace("write", "read") for s in TOKEN_SCOPES]
    office.token.write_text(office.gitea.act_as(office.account.login, scopes).token)
    code, problems = health(office, "unhealthy")
    office.token.write_text(good)
    assert (code, "too weak" in problems) == (503, True)
    health(office, "ok")


def test_a_new_webhook_secret_counts_at_once_and_an_empty_file_changes_nothing(office):
    def answer(secret):
        signature = hmac.new(secret.encode(), b"{}", hashlib.sha256).hexdigest()
        url, headers = f"{office.server.url}/webhook", {"X-Gitea-Signature": signature}
        return httpx.post(url, content=b"{}", headers=headers, trust_env=False).status_code

    old = office.secret.read_text()
    for text in ("new\n", ""):
        office.secret.write_text(text)
        assert [answer(secret) for secret in ("new", old, "")] == [202, 401, 401]
    office.secret.write_text(old)


def test_a_database_that_takes_no_write_is_unhealthy(office):
    with closing(sqlite3.connect(office.bot.store.file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        code, problems = health(office, "unhealthy")
    assert (code, "database cannot be written" in problems) == (503, True)
    health(office, "ok")


def test_a_forge_that_is_away_is_named_and_keeps_the_server_in_service(office):
    office.fault = lambda request, forward: None
    code, problems = health(office, "degraded")
    office.fault = passing
    assert (code, "forge does not answer" in problems) == (200, True)
    health(office, "ok")


def test_a_new_database_password_is_used_for_the_next_connection(postgres, tmp_path):
    name = postgres.new_database().rpartition("/")[2]
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'old'; ALTER DATABASE {name} OWNER TO {name}")
    file, address = tmp_path / "url", f"postgresql://{name}:%s@127.0.0.1:{postgres.port}/{name}"
    file.write_text(address % "old")
    values = {"forge_url": "http://127.0.0.1:1", "forge_token": "none", "repo": "o/r"}
    settings = Settings(**values, data_dir=tmp_path, database_url_file=file)
    with closing(connect(settings)) as bot:
        postgres.sql(f"ALTER ROLE {name} PASSWORD 'new'")
        file.write_text(address % "new")
        bot.store.engine.dispose()
        assert bot.store.roll_call()


def test_suspend_locks_the_account_while_postgresql_is_locked_or_away(new_office, postgres):
    office = new_office()
    ada, bea = office.slug("ada"), office.slug("bea")
    url = office.env["POLICYBOT_DATABASE_URL"] = postgres.new_database()
    office.found(office.file(ada) | office.file(bea))
    away = office.bot.settings.model_validate(
        {
            **office.bot.settings.model_dump(),
            "database_url": url.replace(f":{postgres.port}/", f":{free_port()}/"),
        }
    )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(suspension, "SECOND_PATIENCE", 0.05)
        with closing(Store(url)) as other, other.begin(exclusive=True):
            locked = suspension.suspend(office.bot, ada, "tester", "")
        with closing(connect(away, migrate=False)) as bot:
            gone = suspension.suspend(bot, bea, "tester", "")

    for agent, outcome in ((ada, locked), (bea, gone)):
        assert (outcome.recorded, outcome.shut_out) == (False, True)
        assert org.account(office, f"agent-{agent}")["prohibit_login"]
        assert postgres.password not in org.said(outcome, "failed")
