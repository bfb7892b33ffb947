"""The three things that the bot works with: the forge, its database and its mirror."""

from dataclasses import dataclass, field
from typing import Any

from bot.errors import BotError
from bot.forge.gitea.client.transport import Transport
from bot.forge.gitea.client.writer import Forge
from bot.repo.mirror import Mirror
from bot.settings import Settings
from bot.store import Store, current

TOKEN_SCOPES = (
    "write:admin",
    "write:issue",
    "write:organization",
    "write:repository",
    "write:user",
)


@dataclass(frozen=True)
class Bot:
    settings: Settings
    forge: Forge
    store: Store
    mirror: Mirror
    # Reviews and reports, and changes no access.
    observing: bool = False
    # Vaults whose files were found right, each with its stamp and contents then.
    checked_vaults: dict[int, Any] = field(default_factory=dict)

    def in_force(self) -> current.InForce:
        with self.store.begin() as session:
            return current.load(session)

    def close(self) -> None:
        self.forge.http.close()
        self.store.close()


def connect_forge(settings: Settings) -> Forge:
    _ = settings.token  # A missing one is named now, and not at the first request.
    timeout = settings.forge_timeout
    return Forge(Transport(settings.forge_url, lambda: settings.token, timeout=timeout))


def connect(settings: Settings, *, migrate: bool = True) -> Bot:
    """Makes no request to the forge, and without `migrate` none to the database."""
    forge = connect_forge(settings)
    folder = settings.data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise BotError(
            f"cannot use {folder} for data ({error.strerror}); set POLICYBOT_DATA_DIR"
        ) from None
    store = Store(settings.database, migrate=migrate, latest_url=lambda: settings.database)
    forge.http.before_write = store.confirm_locks
    mirror = Mirror(
        folder / "mirror.git",
        settings.forge_url,
        settings.repo,
        lambda: settings.token,
        settings.forge_timeout,
    )
    return Bot(settings, forge, store, mirror)


def require_admin(forge: Forge) -> None:
    """The first requests of a command, so that a wrong address or token is named as such."""
    if forge.version and not forge.me.admin:
        raise BotError(
            f"POLICYBOT_FORGE_TOKEN belongs to {forge.me.login}, who is not a site admin; "
            "the bot needs one to create accounts"
        )
    # An admin's token without the scope would otherwise work until the first hire.
    if not forge.http.send("GET", "/admin/users", params={"limit": 1}, allow=[403]).is_success:
        raise BotError(
            f"POLICYBOT_FORGE_TOKEN lacks the admin scope; make one with {', '.join(TOKEN_SCOPES)}"
        )
