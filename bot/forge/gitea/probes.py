"""Trials of server settings that the API does not show, on a scratch repo and accounts."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import pygit2
from pygit2.enums import FileMode

from bot.errors import BotError
from bot.forge.errors import ForgeError
from bot.forge.gitea import checks
from bot.forge.gitea.client import replies, wire
from bot.forge.gitea.client.pull_reader import in_repo
from bot.forge.gitea.client.transport import Transport, route
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.values import Rule
from bot.forge.values import Check, Checks, Repo
from bot.repo.push import PushRefusedError, push


@contextmanager
def scratch(forge: Forge) -> Iterator[tuple[Repo, str]]:
    """A private repo, and an account confined as an agent's is. Both go after.

    The repo has a scratch owner too, and goes with it: a forge that hides repos from the bot would
    not let it delete one by name.
    """
    login = f"policybot-doctor-{secrets.token_hex(4)}"
    owner = f"{login}-owner"
    with ExitStack() as undo:
        for name in (owner, login):
            forge.create_user(name, f"{name}@policybot.invalid")
            undo.callback(
                forge.http.send, "DELETE", route("admin", "users", name), params={"purge": "true"}
            )
        forge.confine_user(login)
        body = {
            "name": login,
            "private": True,
            "default_branch": "main",
            "object_format_name": "sha1",
        }
        yield (
            wire.repo(
                forge.api.call(
                    replies.RepoReply, "POST", route("admin", "users", owner, "repos"), body
                )
            ),
            login,
        )


def renames_slip_through(forge: Forge, token: str, repo: Repo) -> bool:
    """Whether a push can rename a protected file away."""
    with tempfile.TemporaryDirectory() as folder:
        git = pygit2.init_repository(folder, bare=True)
        author = pygit2.Signature("policybot", "doctor@policybot.invalid")

        def push_as(name: str, *parents: pygit2.Oid) -> pygit2.Oid:
            tree = git.TreeBuilder()
            tree.insert(name, git.create_blob(b"A file that is protected.\n"), FileMode.BLOB)
            commit = git.create_commit(None, author, author, name, tree.write(), list(parents))
            push(git, f"{forge.http.url}/{repo.full_name}.git", token, str(commit), "main")
            return commit

        first = push_as("kept")
        forge.create_rule(repo.full_name, Rule("main", can_push=True, protected_files="kept"))
        try:
            push_as("moved", first)
        except PushRefusedError:
            return False
        return True


def of_renames(slip_through: bool) -> Check:
    if not slip_through:
        return Check("server", "ok", "protected files cannot be renamed away")
    text = "an agent can rename its vault's protected files away until the next sweep"
    fix = "Set `diff.renames = false` under [git.config] in app.ini."
    return Check("server", "warning", text, fix)


def token_refusal(forge: Forge, repo: Repo, login: str) -> str | None:
    """Makes, uses and deletes a token, as a run does. What the forge said if using it failed."""
    secret = forge.create_token(login, "trial", ["read:repository"])
    refusal = None
    with closing(Transport(forge.http.url, secret)) as as_agent:
        try:
            as_agent.send("GET", in_repo(repo.full_name))
        except ForgeError as error:
            if error.transient:
                raise
            refusal = str(error)
    for token in forge.tokens(login):
        forge.delete_token(login, token.id)
    if forge.tokens(login):
        raise BotError("the forge still shows a token that policybot deleted")
    return refusal


def forks_slip_through(forge: Forge, repo: Repo, login: str) -> bool:
    """Whether a reader that may create no repos can still fork one."""
    # Forgejo can switch forks off, and then has no such route.
    if forge.api.get(replies.SettingsReply, "/settings/repository").forks_disabled:
        return False
    path = in_repo(repo.full_name, "forks")
    return forge.http.send("POST", path, {}, sudo=login, allow=(403, 409)).is_success


def trials(forge: Forge, token: str) -> Checks:
    with scratch(forge) as (repo, login):
        if shut_out := [*checks.bot_shut_out(forge, repo)] or [
            *checks.agents_shut_out(forge, repo)
        ]:
            yield from shut_out
            return
        renames = renames_slip_through(forge, token, repo)
        forge.grant(repo.full_name, login, "read")
        refusal = token_refusal(forge, repo, login)
        forks = forks_slip_through(forge, repo, login)
    if refusal:
        fix = (
            "If it asks for two-factor authentication, set `GLOBAL_TWO_FACTOR_REQUIREMENT` under "
            "[security] in app.ini to `admin` or `none`."
        )
        yield Check("server", "problem", f"an agent's token does not work: {refusal}", fix)
    else:
        yield Check("server", "ok", "an agent's token can be made, used and deleted")
    yield of_renames(renames)
    if forks:
        text = "an agent can fork a repo, and keep the fork after its grant ends"
        fix = "Set `ALLOW_FORK_WITHOUT_MAXIMUM_LIMIT = false` under [repository] in app.ini."
        yield Check("server", "warning", text, fix)
    else:
        yield Check("server", "ok", "agents cannot fork")
