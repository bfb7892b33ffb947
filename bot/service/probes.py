"""Trials of two server settings that the API does not show, on a scratch repo and account."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pygit2
from pygit2.enums import FileMode

from bot.forge import Forge
from bot.forge.reader import in_repo
from bot.forge.transport import route
from bot.forge.types import Repo, Rule
from bot.repo.push import PushRefusedError, push


@contextmanager
def scratch(forge: Forge) -> Iterator[tuple[Repo, str]]:
    """A private repo of the bot's own, and an account confined as an agent's is. Both go after."""
    name = f"policybot-doctor-{secrets.token_hex(4)}"
    with ExitStack() as undo:
        forge.http.send(
            "POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"}
        )
        full_name = f"{forge.me.login}/{name}"
        undo.callback(forge.http.send, "DELETE", in_repo(full_name))
        forge.create_user(name, f"{name}@policybot.invalid")
        undo.callback(
            forge.http.send, "DELETE", route("admin", "users", name), params={"purge": "true"}
        )
        forge.confine_user(name)
        yield Repo(0, forge.me.login, name), name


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


def forks_slip_through(forge: Forge, repo: Repo, login: str) -> bool:
    """Whether an account that may create no repos can still fork one."""
    forge.grant(repo.full_name, login, "read")
    path = in_repo(repo.full_name, "forks")
    return forge.http.send("POST", path, {}, sudo=login, allow=(403, 409)).is_success
