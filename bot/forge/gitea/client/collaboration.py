"""`Collaboration` on Gitea."""

from bot.forge.gitea.client.writer import Forge
from bot.forge.values import Pull


class GiteaCollaboration:
    def __init__(self, forge: Forge, sudo: str | None = None) -> None:
        """As the account `sudo`, or else as the one whose token `forge` holds."""
        self._forge, self._sudo = forge, sudo

    def open_pull(self, repo: str, head: str, base: str, title: str, body: str) -> Pull:
        return self._forge.open_pull(repo, head, base, title, body, sudo=self._sudo)

    def latest_pulls(self, repo: str, state: str) -> list[Pull]:
        return self._forge.latest_pulls(repo, state, sudo=self._sudo)
