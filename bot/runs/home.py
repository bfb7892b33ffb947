"""Prepares an agent's home: its vault, with a clone of each granted repo in work/.

The agent can write anything in these clones, even hooks and configuration, and this runs outside
the sandbox. So it uses libgit2, which starts no program, with the run's own token, and touches no
clone that points outside itself. It never overwrites uncommitted work.
"""

import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pygit2
from pygit2.enums import CheckoutStrategy, RepositoryOpenFlag

from bot.errors import BotError
from bot.repo.remote import reaching, reason
from bot.run_messages import RunRepo
from policy_schema.claude.launch import SHELF_FOLDER
from policy_schema.model.layout import vault_name

# The sandbox stands empty files in for these, and `git add -A` trips over them.
_PLACEHOLDERS = (
    ".bash_profile .bashrc .claude/ .gitconfig .gitmodules .idea .mcp.json .profile "
    ".ripgreprc .vscode .zprofile .zshrc"
)
# `git add -A` would commit them, and a vault has no .gitignore of its own.
_PYTHON_LEFTOVERS = (b"/.venv/", b"/venv/", b"__pycache__/")
_MARK = "policybot-clone"
_SILENT_SECONDS = 120


@dataclass(frozen=True)
class Source:
    # The forge as the bot reaches it, and as the run does.
    bot_url: str
    run_url: str
    token: str
    # With this, repos are fetched from the gateway, which knows each by its name in the policy.
    gateway_url: str | None = None

    def addresses(self, name: str, repo: RunRepo) -> tuple[str, str]:
        """Where it is fetched from, and the clone's origin."""
        if self.gateway_url:
            return f"{self.gateway_url}/{name}.git", f"{self.run_url}/{repo.owner}/{name}.git"
        path = f"{repo.owner}/{repo.name}.git"
        return f"{self.bot_url}/{path}", f"{self.run_url}/{path}"


def prepare(
    home: Path,
    source: Source,
    vault: RunRepo,
    repos: Mapping[str, RunRepo],
    warn: Callable[[str], None],
) -> None:
    # libgit2 waits for ever by default, and a runner has no mirror that would have set these.
    if not pygit2.settings.server_timeout:
        pygit2.settings.server_timeout = _SILENT_SECONDS * 1000
        pygit2.settings.server_connect_timeout = _SILENT_SECONDS * 1000
    folder = home / "vault"
    _update(folder, source, vault_name(home.name), vault, warn, merge=True)
    exclude = folder / ".git" / "info" / "exclude"
    exclude.parent.mkdir(exist_ok=True)
    have = exclude.read_bytes().split(b"\n") if exclude.exists() else []
    wanted = [f"/{name}".encode() for name in ("work/", *_PLACEHOLDERS.split())]
    wanted += _PYTHON_LEFTOVERS
    exclude.write_bytes(b"\n".join(dict.fromkeys(filter(None, have + wanted))) + b"\n")

    work, shelf = folder / "work", home / SHELF_FOLDER
    if work.is_symlink() or work.is_file():
        raise BotError(f"{work} is not an ordinary folder; move it away")
    work.mkdir(exist_ok=True)
    shelf.mkdir(exist_ok=True)
    for clone in sorted(work.iterdir()):
        if clone.name not in repos and (clone / ".git" / _MARK).exists():
            names = (shelf / f"{clone.name}{f'~{n}' * (n > 1)}" for n in count(1))
            moved = clone.rename(next(name for name in names if not name.exists()))
            warn(f"{clone.name} is no longer granted; its clone is now in {moved}")
    for name, repo in repos.items():
        if (shelf / name).exists() and not (work / name).exists():
            (shelf / name).rename(work / name)
        try:
            _update(work / name, source, name, repo, warn, merge=False)
        except BotError as error:
            warn(str(error))


def _update(
    folder: Path,
    source: Source,
    name: str,
    repo: RunRepo,
    warn: Callable[[str], None],
    *,
    merge: bool,
) -> None:
    url, origin = source.addresses(name, repo)
    try:
        git = _open(folder, origin, repo.default_branch)
        with reaching(git, url) as (remote, proxy):
            # Behind a proxy the address differs anyway, so there any rewriting rule counts.
            if remote.url != url and any(entry.name.endswith(".insteadof") for entry in git.config):
                raise BotError(
                    f"{folder} redirects the forge's address, and is left alone; move it away"
                )
            callbacks = pygit2.RemoteCallbacks(pygit2.UserPass("agent", source.token))
            heads = remote.list_heads(callbacks, proxy=proxy)
            _forget_branches(git, {head.name or "" for head in heads})
            remote.fetch(["+refs/heads/*:refs/remotes/origin/*"], callbacks=callbacks, proxy=proxy)
        if obstacle := _catch_up(git, repo.default_branch, merge=merge):
            warn(f"{folder} is fetched but not brought up to date: {obstacle}")
    except (pygit2.GitError, OSError, KeyError, ValueError) as error:
        hint = "; is `policybot serve` at office_url?" if source.gateway_url else ""
        why = reason(error, url, source.token)
        raise BotError(f"cannot update {folder}: {why}{hint}") from None


def _forget_branches(git: pygit2.Repository, on_forge: set[str]) -> None:
    """A deleted `fix` would block `fix/typo`, and libgit2 prunes only after it has fetched."""
    for name in list(git.references):
        branch = name.removeprefix("refs/remotes/origin/")
        if branch not in (name, "HEAD") and f"refs/heads/{branch}" not in on_forge:
            git.references.delete(name)


def _open(folder: Path, url: str, branch: str) -> pygit2.Repository:
    dot_git = folder / ".git"
    if folder.is_symlink() or dot_git.is_symlink() or dot_git.is_file():
        raise BotError(f"{folder} is not an ordinary clone, and is left alone; move it away")
    if not dot_git.exists():
        pygit2.init_repository(folder, initial_head=branch)
    git = pygit2.Repository(str(dot_git), RepositoryOpenFlag.NO_SEARCH) if _plain(dot_git) else None
    if git is None or not git.workdir or Path(git.workdir).resolve() != folder.resolve():
        raise BotError(f"{folder} points outside itself, and is left alone; move it away")
    (dot_git / _MARK).touch()
    # The vault's configuration is read-only in the sandbox, so the agent could set none of this.
    for key, value in {
        "remote.origin.url": url,
        "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*",
        f"branch.{branch}.remote": "origin",
        f"branch.{branch}.merge": f"refs/heads/{branch}",
        "pull.rebase": "false",
        "push.default": "current",
    }.items():
        git.config.set_multivar(key, ".*", value)
    return git


def _plain(dot_git: Path) -> bool:
    """Only files and folders, and none that makes git read another repo's."""
    kinds = {stat.S_IFMT(path.lstat().st_mode) for path in dot_git.rglob("*")}
    pointers = dot_git / "commondir", dot_git / "objects" / "info" / "alternates"
    # The sandbox leaves stand-ins for these, which point nowhere.
    return kinds <= {stat.S_IFREG, stat.S_IFDIR} and all(
        path.read_bytes().strip() in (b"", b".") for path in pointers if path.exists()
    )


def _catch_up(git: pygit2.Repository, branch: str, *, merge: bool) -> str | None:
    """Move the default branch to the forge's. Returns what stands in the way, if anything."""
    name = f"refs/heads/{branch}"
    theirs, ours = git.references.get(f"refs/remotes/origin/{branch}"), git.references.get(name)
    if theirs is None:
        return None
    target = theirs.peel(pygit2.Commit).id
    if ours is not None:
        tip = ours.peel(pygit2.Commit).id
        if tip == target or git.descendant_of(tip, target):
            return None
        if not git.descendant_of(target, tip):
            # The office commits to a vault too, so its agent's unpushed notes often need this.
            index = git.merge_commits(tip, target) if merge else None
            if index is None or index.conflicts:
                return f"{branch} has commits that the forge does not"
            author = pygit2.Signature("policybot", "policybot@policybot.invalid")
            message = f"Merge the forge's {branch}"
            target = git.create_commit(
                None, author, author, message, index.write_tree(git), [tip, target]
            )
    if git.references["HEAD"].target == name:
        try:
            strategy = CheckoutStrategy.SAFE | CheckoutStrategy.DONT_OVERWRITE_IGNORED
            git.checkout_tree(git[target], strategy=strategy)  # type: ignore[no-untyped-call]
        except pygit2.GitError:
            return "that would overwrite uncommitted work"
    git.references.create(name, target, force=True)
    return None
