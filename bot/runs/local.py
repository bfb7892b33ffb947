"""The office for a run on the bot's machine: what a runner asks over HTTP, done in this process."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bot.context import Bot
from bot.errors import BotError
from bot.office import run_reports, run_starts
from bot.reconcile import ended_runs
from bot.run_messages import Renewal, RunPlan, RunReport, RunRequest, StartedRun
from bot.runs.office import OfficeAwayError
from bot.settings import variable
from bot.store.backends import BusyError
from bot.store.database import DatabaseError, reason


@dataclass(frozen=True)
class LocalOffice:
    bot: Bot
    by: str

    @property
    def private_paths(self) -> Mapping[str, Path]:
        settings, database = self.bot.settings, self.bot.store.file
        places = {variable("data_dir"): settings.data_dir}
        places |= {variable(f"{name}_file"): path for name, path in settings.secret_files.items()}
        return places | ({variable("database_url"): database} if database else {})

    @property
    def secrets(self) -> list[str]:
        # A shorter one would match ordinary words.
        return [secret for secret in self.bot.settings.secrets if len(secret) >= 8]

    @property
    def claude_bin(self) -> str | None:
        return self.bot.settings.claude_bin

    def files_folder(self, plan: RunPlan) -> Path:
        return self.bot.settings.data_dir / "runs" / plan.agent

    def forge_url(self, plan: RunPlan) -> str:
        return self.bot.settings.forge_url

    def plan(self, agent: str) -> RunPlan:
        return run_starts.plan(self.bot, agent, elsewhere=False)[1]

    @contextmanager
    def started(self, agent: str, request: RunRequest) -> Iterator[StartedRun]:
        # Not fenced: a run that lost its lock must still hand in its cost.
        lock = self.bot.store.lock(ended_runs.lock_name(agent), patience=2, fence=False)
        with ExitStack() as held:
            try:
                held.enter_context(lock)
            except BusyError:
                raise BotError(f"{agent} is running already") from None
            ended_runs.end_killed(self.bot, agent)
            yield run_starts.start(self.bot, agent, request, self.by)

    def report(self, run_id: int, report: RunReport) -> Renewal:
        try:
            return run_reports.take(self.bot, run_id, report)
        except DatabaseError as error:
            raise OfficeAwayError(f"the database failed: {reason(error)}") from None
