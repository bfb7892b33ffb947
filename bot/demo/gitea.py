"""A throw-away Gitea on a free loopback port.

It is stock wherever the bot could tell the difference: the settings below only keep it offline,
quick and moving. A queue's worker can hang for good when a repo is moved or deleted under it, and
on two cores a queue has only one, so the queues that read repos get spares.

A stock queue is looked at every two seconds, and one in memory ("channel") at once. But on a busy
machine that kind can mark an item as waiting after it has left, and then refuses the same item for
good: a pull request is never checked again. So it serves only where no item comes twice.

Gitea refuses to run as root, so under root it runs as "nobody".
"""

import os
import pwd
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from bot.demo.install import gitea_binary
from bot.demo.person import Person
from bot.demo.process import LOOPBACK, free_port, last_words, run, serving
from bot.errors import BotError
from bot.signals import temporary_folder, unwinding_on_signals

_ADMIN = "forgeadmin"
_APP_INI = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[service]
DISABLE_REGISTRATION = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue.webhook_sender]
TYPE = channel
[queue.push_update]
TYPE = channel
MAX_WORKERS = 8
[queue.pr_patch_checker]
MAX_WORKERS = 8
[git.config]
core.fsync = none
[log]
LEVEL = Warn
{extra}
"""


class Gitea:
    """A running Gitea and the way to its accounts."""

    def __init__(
        self, url: str, log: Path, program: list[str], options: dict[str, Any], stack: ExitStack
    ) -> None:
        self.url = url
        self.log = log
        self._program, self._options = program, options
        self._stack = stack
        self.admin = self._first_admin()

    def command(self, *args: str) -> str:
        """What `gitea ARGS` prints, for the things that the API cannot do."""
        done = run([*self._program, *args], **self._options)
        if done.returncode:
            raise BotError(f"`gitea {' '.join(args[:3])}` failed: {last_words(done.stderr)}")
        return done.stdout

    def create_user(self, login: str, admin: bool = False) -> Person:
        password = secrets.token_hex(8)
        account = {
            "username": login,
            "email": f"{login}@example.invalid",
            "password": password,
            "must_change_password": False,
        }
        self.admin.call("POST", "/admin/users", json=account)
        if admin:
            change = {"login_name": login, "admin": True}
            self.admin.call("PATCH", f"/admin/users/{login}", json=change)
        return self._person(login, password, self._mint(login, ["all"]))

    def act_as(self, login: str, scopes: Sequence[str] = ("all",)) -> Person:
        """An existing account, through a new token. Its password is unknown, and left empty."""
        return self._person(login, "", self._mint(login, scopes))

    def _first_admin(self) -> Person:
        """Gitea picks the password and the token, so no command line holds them."""
        account = ["--username", _ADMIN, "--email", f"{_ADMIN}@example.invalid", "--admin"]
        login = ["--random-password", "--must-change-password=false", "--access-token"]
        said = self.command("admin", "user", "create", *account, *login)
        password = re.search(r"password is '(.+)'", said)
        token = re.search(r"\b[0-9a-f]{40}\b", said)
        if not (password and token):
            raise BotError("Gitea did not show the password and the token of its first account.")
        return self._person(_ADMIN, password[1], token[0])

    def _mint(self, login: str, scopes: Sequence[str]) -> str:
        token = self.admin.call(
            "POST",
            f"/users/{login}/tokens",
            json={"name": f"demo-{secrets.token_hex(4)}", "scopes": list(scopes)},
            auth=(self.admin.login, self.admin.token),  # this route takes basic auth only
        )
        return str(token["sha1"])

    def _person(self, login: str, password: str, token: str) -> Person:
        person = Person(login, password, token, self.url)
        self._stack.callback(person.api.close)
        return person


@contextmanager
def local_gitea(extra_ini: str = "", **env: str) -> Iterator[Gitea]:
    """Run an empty Gitea for the length of the block, with more in its app.ini and environment."""
    if shutil.which("git") is None:
        raise BotError("Gitea needs git, which is not on PATH. Install git and try again.")
    binary = gitea_binary()
    with unwinding_on_signals() as stack:
        folder = temporary_folder(
            stack, prefix="policybot-gitea-", dir=_temp_dir(), ignore_cleanup_errors=True
        )
        user, options = _runner(folder)
        options["env"] |= env
        if _is_root():  # the cache is usually in root's home, which is closed to others
            binary = Path(shutil.copyfile(binary, folder / "gitea"))
            binary.chmod(0o755)

        port = free_port()
        url = f"http://{LOOPBACK}:{port}"
        ini, log = folder / "app.ini", folder / "gitea.log"
        ini.write_text(
            _APP_INI.format(user=user, folder=folder, host=LOOPBACK, port=port, extra=extra_ini),
            encoding="utf-8",
        )
        if _is_root():
            for path in (folder, ini):
                os.chown(path, options["user"], options["group"])

        gitea = [str(binary), "--config", str(ini), "--work-path", str(folder)]
        try:
            stack.enter_context(
                serving("Gitea", [*gitea, "web"], f"{url}/api/healthz", log, **options)
            )
        except OSError as error:
            raise BotError(f"Could not run {binary} as {user}: {error.strerror}.") from error
        yield Gitea(url, log, gitea, options, stack)


def _is_root() -> bool:
    return os.geteuid() == 0


def _temp_dir() -> Path:
    """The usual place for temporary files, unless "nobody" has to get there and cannot."""
    usual = Path(tempfile.gettempdir()).resolve()
    is_open = all(path.stat().st_mode & stat.S_IXOTH for path in (usual, *usual.parents))
    return usual if is_open or not _is_root() else Path("/tmp")


def _runner(folder: Path) -> tuple[str, dict[str, Any]]:
    """The name that Gitea runs under, and the subprocess options that run it so."""
    # Gitea holds RUN_USER against $USER, so a uid without a name (a container's) works as well.
    user = "nobody" if _is_root() else "gitea"
    env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(folder), "USER": user}
    options: dict[str, Any] = {"cwd": folder, "env": env}
    if _is_root():
        nobody = pwd.getpwnam(user)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    else:
        with suppress(KeyError):
            user = env["USER"] = pwd.getpwuid(os.geteuid()).pw_name
    return user, options
