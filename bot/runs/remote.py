"""The office for a runner, which has its address and one token."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import ValidationError

from bot.errors import BotError
from bot.masking import masked
from bot.run_messages import Renewal, RunMessage, RunPlan, RunReport, RunRequest, StartedRun
from bot.runs.office import OfficeAwayError
from bot.settings import RunnerSettings, variable
from policy_schema.model.layout import is_slug
from policy_schema.model.problems import printable, show

M = TypeVar("M", bound=RunMessage)

# A start waits for the forge. A report that is slow is better sent again, maybe to another replica.
_START_SECONDS, _REPORT_SECONDS = 120, 5
# What the office, or a firewall before it, answers when it objects to the text in a report.
_OBJECTIONS = (400, 403, 413, 422)


class RemoteOffice:
    def __init__(self, url: str, settings: RunnerSettings) -> None:
        self._url, self._settings = url, settings
        self._secrets = {settings.token}
        self._http = httpx.Client(base_url=f"{url}/api/v1")

    def close(self) -> None:
        self._http.close()

    @property
    def private_paths(self) -> Mapping[str, Path]:
        path = self._settings.runner_token_file
        return {variable("runner_token_file"): path} if path else {}

    @property
    def secrets(self) -> list[str]:
        return list(self._secrets)

    @property
    def claude_bin(self) -> str | None:
        return self._settings.claude_bin

    def files_folder(self, plan: RunPlan) -> Path:
        return Path(plan.host.state_dir, "runs", plan.agent)

    def forge_url(self, plan: RunPlan) -> str:
        return plan.forge_url

    def plan(self, agent: str) -> RunPlan:
        if not is_slug(agent):
            raise BotError(f"{show(agent)} is no agent's slug")
        return self._read(RunPlan, self._ask(f"/agents/{agent}/run-plan", None, _START_SECONDS))

    @contextmanager
    def started(self, agent: str, request: RunRequest) -> Iterator[StartedRun]:
        body = {"agent": agent, **request.model_dump()}
        yield self._read(StartedRun, self._ask("/runs", body, _START_SECONDS))

    def report(self, run_id: int, report: RunReport) -> Renewal:
        path, body = f"/runs/{run_id}/reports", report.model_dump(exclude_defaults=True)
        reply = self._ask(path, body, _REPORT_SECONDS)
        if reply.status_code not in _OBJECTIONS:
            return self._read(Renewal, reply)
        # The agent chose that text, and must not cost the run its lease, or hide a call with it.
        body |= {"calls": [call | {"target": ""} for call in body.get("calls", ())], "closing": ""}
        renewal = self._read(Renewal, self._ask(path, body, _REPORT_SECONDS))
        renewal.warnings.append(
            f"{self._url} answered {reply.status_code} to a report, so the record lacks its "
            "targets and words"
        )
        return renewal

    def _ask(self, path: str, body: dict[str, Any] | None, seconds: float) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self._settings.token}"}
        method = "GET" if body is None else "POST"
        try:
            return self._http.request(method, path, json=body, headers=headers, timeout=seconds)
        except httpx.HTTPError as error:
            why = masked(str(error) or type(error).__name__, self._secrets)
            raise OfficeAwayError(f"cannot reach the office at {self._url}: {why}") from None

    def _read(self, kind: type[M], reply: httpx.Response) -> M:
        try:
            found = reply.json()
            if reply.is_success:
                return kind.model_validate(found)
            code, message = found["error"], printable(str(found["message"])).rstrip(".")
        except ValidationError:
            raise BotError(
                f"cannot read the answer from {self._url}; install the office's version here"
            ) from None
        except (ValueError, KeyError, TypeError):
            # Such as from a proxy, while the server behind it restarts.
            raise OfficeAwayError(
                f"{self._url} answered {reply.status_code}, and not as an office does"
            ) from None
        if code == "unauthorized":
            raise BotError(
                f"{variable('runner_token')} is unknown to the office, expired or revoked"
            )
        if message == "Not Found":
            raise BotError(f"{self._url} serves no runners; check --office, or upgrade the office")
        away = reply.status_code == 429 or reply.is_server_error
        raise (OfficeAwayError if away else BotError)(message)
