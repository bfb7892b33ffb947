"""Opens what the bot works with: the forge, its database and its mirror.

This is the only place that knows which forge it is.
"""

from bot.context import Bot
from bot.errors import BotError
from bot.forge.gitea.access import GiteaAccess
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.transport import Transport
from bot.forge.gitea.hosting import GiteaHosting
from bot.forge.gitea.identity import GiteaIdentity
from bot.forge.gitea.shared_identity import VARIABLE, SharedIdentity
from bot.forge.identity import Identity
from bot.forge.values import User
from bot.repo.mirror import Mirror
from bot.settings import Settings
from bot.store import Store


def connect_forge(settings: Settings) -> GiteaHosting:
    _ = settings.token  # A missing one is named now, and not at the first request.
    transport = Transport(
        settings.forge_url, lambda: settings.token, timeout=settings.forge_timeout
    )
    shared = settings.shares_account
    return GiteaHosting(transport, lambda: settings.token, settings.org, shared=shared)


def machine_account(settings: Settings, forge: GiteaHosting) -> User | None:
    """The account that all agents share, if they do. For a command that opens no database."""
    if not settings.shares_account:
        return None
    return ForgeReader(forge.http.with_token(lambda: settings.machine_token, VARIABLE)).me


def connect(settings: Settings, *, migrate: bool = True) -> Bot:
    """Makes no request to the forge, and without `migrate` none to the database."""
    forge, folder = connect_forge(settings), settings.data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BotError(
            f"cannot use {folder} for data ({error.strerror}); set POLICYBOT_DATA_DIR"
        ) from None
    store = Store(settings.database, migrate=migrate, latest_url=lambda: settings.database)
    forge.http.before_write = store.confirm_locks
    identity: Identity = (
        SharedIdentity(forge, store, lambda: settings.machine_token)
        if settings.shares_account
        else GiteaIdentity(forge, store, lambda: settings.token)
    )
    mirror = Mirror(
        folder / "mirror.git",
        settings.forge_url,
        settings.repo,
        lambda: settings.token,
        settings.forge_timeout,
    )
    return Bot(settings, forge, GiteaAccess(forge, store, identity), identity, store, mirror)
