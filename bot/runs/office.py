"""The office, as a run sees it: over HTTP, or in this process on the bot's machine."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from bot.errors import BotError
from bot.run_messages import Renewal, RunPlan, RunReport, RunRequest, StartedRun


class OfficeAwayError(BotError):
    """It gave no answer. Any other error is a refusal, and asking again would not help."""


class RunOffice(Protocol):
    @property
    def private_paths(self) -> Mapping[str, Path]:
        """What no agent may read, by the variable that names it."""

    @property
    def secrets(self) -> list[str]:
        """Those that this process holds."""

    @property
    def claude_bin(self) -> str | None: ...

    def files_folder(self, plan: RunPlan) -> Path:
        """For the files that the client's command names."""

    def forge_url(self, plan: RunPlan) -> str:
        """The forge as this process reaches it."""

    def plan(self, agent: str) -> RunPlan: ...

    def started(self, agent: str, request: RunRequest) -> AbstractContextManager[StartedRun]: ...

    def report(self, run_id: int, report: RunReport) -> Renewal: ...
