"""An operator's mistakes: each gives one line that names it, exit status 2, and no secret."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bot.demo.server import free_port, run_bot


@pytest.fixture(scope="module")
def office(new_office):
    return new_office()


def refusal(office, *args, **settings):
    env = {f"POLICYBOT_{name}": str(value) for name, value in settings.items()}
    done = office.cli(*args, **env)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    (line,) = done.stderr.splitlines()
    for values in (office.env, office.env | env):
        for name in ("POLICYBOT_FORGE_TOKEN", "POLICYBOT_WEBHOOK_SECRET"):
            assert not values[name] or values[name] not in line
    assert office.admin.api.get(f"/repos/{office.policy}").status_code == 404
    return line


@pytest.mark.parametrize("name", ["FORGE_URL", "FORGE_TOKEN", "REPO", "URL", "WEBHOOK_SECRET"])
def test_a_missing_setting(office, name):
    assert f"POLICYBOT_{name} is not set" in refusal(office, "init", **{name: ""})


def test_the_server_does_not_start_without_a_webhook_secret(office):
    line = refusal(office, "serve", "--port", str(office.port), WEBHOOK_SECRET="")
    assert "POLICYBOT_WEBHOOK_SECRET is not set" in line


def test_a_wrong_token(office):
    line = refusal(office, "serve", "--port", str(office.port), FORGE_TOKEN="f00d" * 10)
    assert "rejected the token; check POLICYBOT_FORGE_TOKEN" in line


def test_a_token_from_a_file_that_is_not_an_admins(office, tmp_path):
    (tmp_path / "token").write_text(f"{office.carol.token}\n")
    line = refusal(office, "init", FORGE_TOKEN="", FORGE_TOKEN_FILE=tmp_path / "token")
    assert "carol, who is not a site admin" in line
    assert office.carol.token not in line


def test_an_admins_token_without_the_admin_scope(office):
    token = office.gitea.act_as(
        "policybot", ["write:repository", "write:organization", "read:user"]
    )
    assert "scope" in refusal(office, "init", FORGE_TOKEN=token.token)


def test_an_unreachable_forge(office):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"cannot reach the forge at {url}" in refusal(office, "plan", FORGE_URL=url)


def test_an_address_that_is_no_forge(office):
    class Homepage(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<html>\nWelcome\n</html>")

    with HTTPServer(("127.0.0.1", 0), Homepage) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            line = refusal(office, "apply", FORGE_URL=f"http://127.0.0.1:{site.server_port}")
        finally:
            site.shutdown()
    assert "Gitea or Forgejo" in line
    assert "POLICYBOT_FORGE_URL" in line


@pytest.mark.parametrize("name", ["missing.pem", "notes.txt"])
def test_a_certificate_file_that_is_none(office, tmp_path, name):
    (tmp_path / "notes.txt").write_text("no certificate\n")
    # Not forked: pygit2 reads the file as it is imported.
    done = run_bot(office.env | {"SSL_CERT_FILE": str(tmp_path / name)}, "plan")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "SSL_CERT_FILE" in line) == (2, True)


def test_a_data_folder_in_the_home_of_nobody(office):
    assert "POLICYBOT_DATA_DIR" in refusal(office, "plan", DATA_DIR="~no-such-user/data")


def test_a_taken_port(office):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = refusal(office, "serve", "--port", str(port))
    assert f"cannot listen on 127.0.0.1:{port} (Address already in use)" in line


def test_an_org_that_does_not_exist(office):
    assert "has no org nowhere" in refusal(office, "init", REPO="nowhere/policy")


@pytest.mark.parametrize("command", ["apply", "ledger", "token list", "token revoke --all"])
def test_an_empty_database(office, command):
    line = refusal(office, *command.split())
    assert "run `policybot init`" in line and "POLICYBOT_DATA_DIR" in line
