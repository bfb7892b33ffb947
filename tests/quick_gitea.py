"""A real Gitea, spared what took most of its time in tests.

It hashes a personal token 10,000 times at every request, a password here once, and an OAuth2 token
not at all. So the approvers use passwords, and the admin and the bot hold OAuth2 tokens, which go
into the same header. Agents, the accounts that a test makes, the demo and the benchmark keep
personal tokens.

It also starts its own large program three times for each push, as git's hooks, which only pass the
push on to the server. Here a hook is left out where it would return at once, and for a commit made
through the API a shell script passes it on. The server still decides, and a `git push` takes the
stock way. And Actions, which the bot never asks about, is off: it searches the repo for workflows
at every event.
"""

import html
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import httpx

from bot.demo.gitea import local_gitea

_SETTINGS = """\
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
ACCESS_TOKEN_EXPIRATION_TIME = 604800
[actions]
ENABLED = false
[git.config]
core.hooksPath = {folder}/hooks
init.templateDir = {folder}/template
gc.auto = 0
receive.autogc = false
maintenance.auto = false
"""
_HOOKS = "pre-receive", "update", "post-receive", "proc-receive"
_NEVER_VISITED = "http://127.0.0.1/"


@contextmanager
def quick_gitea(settings=""):
    # Not tmp_path: under root, Gitea runs as a user who cannot reach it.
    with tempfile.TemporaryDirectory(prefix="policybot-hooks-", dir="/tmp") as name:
        folder = Path(name)
        for part in ("hooks", "template"):
            (folder / part).mkdir()
        for hook in _HOOKS:
            shutil.copy(Path(__file__).with_name("gitea_hook.sh"), folder / "hooks" / hook)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)
        # Go then looks for garbage less often.
        with local_gitea(_SETTINGS.format(folder=folder) + settings, GOGC="400") as gitea:
            gitea.admin = with_oauth_token(gitea.admin)
            with closing(gitea.admin.api):
                yield gitea


def create_people(gitea):
    """The people of an `Office`."""
    people = {login: gitea.create_user(login) for login in ("alice", "bob", "carol")}
    # carol keeps her personal token, which shows that no human loses one.
    for login in ("alice", "bob"):
        people[login].api.auth = login, people[login].password
    return people | {"policybot": _create_bot(gitea)}


def _create_bot(gitea):
    """The bot finds its scopes by its token's last characters, so a personal token takes those."""
    personal = gitea.create_user("policybot", admin=True)
    bot = with_oauth_token(personal)
    with closing(sqlite3.connect(gitea.log.with_name("gitea.db"), timeout=60)) as forge, forge:
        forge.execute(
            "UPDATE access_token SET token_last_eight = ? WHERE token_last_eight = ?",
            [bot.token[-8:], personal.token[-8:]],
        )
    return bot


def with_oauth_token(person):
    """The same person, signed in to an application of their own."""
    body = {"name": "tests", "redirect_uris": [_NEVER_VISITED], "confidential_client": True}
    application = person.call("POST", "/user/applications/oauth2", json=body)
    client = {"client_id": application["client_id"], "redirect_uri": _NEVER_VISITED}
    address = httpx.URL("/login/oauth/authorize", params=client | {"response_type": "code"})
    form = client | {
        "grant_type": "authorization_code",
        "client_secret": application["client_secret"],
        "code": httpx.URL(authorise(person, address)).params["code"],
    }
    reply = person.api.post(f"{person.forge_url}/login/oauth/access_token", data=form)
    return replace(person, token=reply.raise_for_status().json()["access_token"])


def authorise(person, address):
    """Sign in and consent through the forge's own forms. Returns where it sends the browser."""
    with httpx.Client(base_url=person.forge_url, timeout=60, trust_env=False) as forge:
        sign_in(forge, person)
        reply = forge.get(address)
        # The forge asks for consent only the first time.
        if not reply.is_redirect:
            consent = hidden_fields(reply.text) | {"granted": "true"}
            reply = forge.post("/login/oauth/grant", data=consent)
        return reply.headers["Location"]


def sign_in(forge, person):
    login = {"user_name": person.login, "password": person.password}
    forge.post("/user/login", data=hidden_fields(forge.get("/user/login").text) | login)


def hidden_fields(page):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page)
    return {name: html.unescape(value) for name, value in found}
