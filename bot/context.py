"""What every job is handed: the forge behind its three protocols, the database and the mirror."""

from dataclasses import dataclass

from bot.forge.access import AccessControl
from bot.forge.hosting import Hosting
from bot.forge.identity import Identity
from bot.forge.wanted import Wanted
from bot.repo.mirror import Mirror
from bot.settings import Settings
from bot.store import Store, current
from bot.store.current import InForce
from bot.store.use_notes import UseNotes


@dataclass(frozen=True)
class Bot:
    settings: Settings
    forge: Hosting
    access: AccessControl
    identity: Identity
    store: Store
    mirror: Mirror
    uses: UseNotes
    # Reviews and reports, and changes no access.
    observing: bool = False

    def in_force(self) -> InForce:
        with self.store.begin() as session:
            return current.load(session)

    def wanted(self, in_force: InForce) -> Wanted:
        with self.store.begin() as session:
            return current.wanted(session, in_force)

    def pull_url(self, number: int) -> str:
        """Of the policy repo, by the bot's own way to the forge, which it need not ask."""
        return self.forge.pull_url(f"{self.settings.forge_url}/{self.settings.repo}", number)

    def close(self) -> None:
        self.uses.close()
        self.forge.close()
        self.store.close()
