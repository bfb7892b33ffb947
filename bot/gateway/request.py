"""A git request and its answer, apart from the web server."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Protocol

FETCH, PUSH = "git-upload-pack", "git-receive-pack"


@dataclass(frozen=True)
class GitRequest:
    secret: str = field(repr=False)
    # As the request spells it.
    repo: str
    service: str
    version: int
    # None if it asks for the list of refs.
    body: AsyncIterator[bytes] | None

    @property
    def answer_type(self) -> str:
        return f"application/x-{self.service}-{'result' if self.body else 'advertisement'}"


class GitAnswer(Protocol):
    async def start(self, content_type: str) -> None: ...

    async def write(self, data: bytes) -> None: ...

    @property
    def started(self) -> bool: ...

    @property
    def unwanted(self) -> bool:
        """Whether the agent has hung up."""
