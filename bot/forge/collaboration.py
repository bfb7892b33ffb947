"""What an agent does on a granted repo beside git, as its account. Repos are `owner/name`."""

from typing import Protocol

from bot.forge.values import Pull


class Collaboration(Protocol):
    def open_pull(self, repo: str, head: str, base: str, title: str, body: str) -> Pull: ...

    def latest_pulls(self, repo: str, state: str) -> list[Pull]: ...
