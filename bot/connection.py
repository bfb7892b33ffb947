"""Opens what the bot works with: the forge, its database and its mirror.

This is the only place that knows which forge it is. GitHub's adapter is loaded only where it is
used, so that it slows no other command down.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from bot.context import Bot
from bot.errors import BotError
from bot.forge.gitea.access import GiteaAccess
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.transport import Transport
from bot.forge.gitea.hosting import GiteaHosting
from bot.forge.gitea.identity import GiteaIdentity
from bot.forge.gitea.shared_identity import VARIABLE, SharedIdentity
from bot.forge.hosting import Hosting
from bot.forge.identity import Identity
from bot.forge.values import User
from bot.repo.mirror import Mirror
from bot.settings import Settings
from bot.store import Store
from bot.store.use_notes import UseNotes

if TYPE_CHECKING:
    from bot.forge.github.hosting import GitHubHosting


def connect_forge(settings: Settings) -> Hosting:
    _require_token(settings)
    return _github(settings) if settings.forge == "github" else _gitea(settings)


def _require_token(settings: Settings) -> None:
    """A missing one is named now, and not at the first request."""
    if settings.forge != "github":
        _ = settings.token


def prepare_forge(
    settings: Settings,
    callback_path: str,
    say: Callable[[str], None],
    *,
    paste: bool,
    seconds: float,
) -> None:
    """Makes what the bot needs to reach the forge at all, with a person's help."""
    if settings.forge != "github":
        return
    from bot.forge.github.apps.preparing import prepare

    url, files = settings.public_url, settings.github_file
    _ = settings.secret  # A missing one is named now, and not after the steps in a browser.
    callback = settings.browser_url + callback_path
    with closing(_github(settings)) as forge:
        prepare(forge, files, url, callback, say, paste=paste, seconds=seconds)


def machine_account(settings: Settings, forge: Hosting) -> User | None:
    """The account that all agents share, if they do. For a command that opens no database."""
    if not settings.shares_account:
        return None
    if isinstance(forge, GiteaHosting):
        return ForgeReader(forge.http.with_token(lambda: settings.machine_token, VARIABLE)).me
    from bot.forge.github.hosting import GitHubHosting

    assert isinstance(forge, GitHubHosting)
    return forge.agents.user


def connect(settings: Settings, *, migrate: bool = True, token: bool = True) -> Bot:
    """Makes no request to the forge, and without `migrate` none to the database.

    Without `token` the forge's token need not be set, for a command that only reads the database.
    """
    if token:
        _require_token(settings)
    on_forge = _on_github if settings.forge == "github" else _on_gitea
    return on_forge(settings, partial(_store, settings, migrate))


def _on_gitea(settings: Settings, open_store: Callable[[], Store]) -> Bot:
    forge, store = _gitea(settings), open_store()
    forge.http.before_write = store.confirm_locks
    identity: Identity = (
        SharedIdentity(forge, store, lambda: settings.machine_token)
        if settings.shares_account
        else GiteaIdentity(forge, store, lambda: settings.token)
    )
    mirror = _mirror(settings, lambda: settings.token, "POLICYBOT_FORGE_TOKEN")
    access = GiteaAccess(forge, store, identity)
    return Bot(settings, forge, access, identity, store, mirror, UseNotes(store))


def _on_github(settings: Settings, open_store: Callable[[], Store]) -> Bot:
    from bot.forge.github.access import GitHubAccess
    from bot.forge.github.identity import AppIdentity

    forge, store = _github(settings), open_store()
    forge.http.before_write = store.confirm_locks
    opted_in = settings.github_rulesets.replace(",", " ").split()
    access = GitHubAccess(forge, forge.agents, store, opted_in)
    mirror = _mirror(
        settings,
        lambda: forge.credential.token(),
        forge.app.name,
        lambda token: forge.credential.rejected(token, 1),
    )
    identity = AppIdentity(forge, forge.agents, store)
    return Bot(settings, forge, access, identity, store, mirror, UseNotes(store))


def _gitea(settings: Settings) -> GiteaHosting:
    transport = Transport(
        settings.forge_url, lambda: settings.token, timeout=settings.forge_timeout
    )
    shared = settings.shares_account
    return GiteaHosting(transport, lambda: settings.token, settings.org, shared=shared)


def _github(settings: Settings) -> "GitHubHosting":
    from bot.forge.github.client.transport import GitHubTransport
    from bot.forge.github.hosting import GitHubHosting

    http = GitHubTransport(settings.forge_url, timeout=settings.forge_timeout)
    return GitHubHosting(
        http, settings.repo, settings.github, pacing=settings.github_pacing, own_url=settings.url
    )


def _store(settings: Settings, migrate: bool) -> Store:
    folder = settings.data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BotError(
            f"cannot use {folder} for data ({error.strerror}); set POLICYBOT_DATA_DIR"
        ) from None
    return Store(settings.database, migrate=migrate, latest_url=lambda: settings.database)


def _mirror(
    settings: Settings,
    token: Callable[[], str],
    token_name: str,
    renew: Callable[[str], bool] = lambda rejected: False,
) -> Mirror:
    path, timeout = settings.data_dir / "mirror.git", settings.forge_timeout
    return Mirror(path, settings.forge_url, settings.repo, token, timeout, token_name, renew)
