"""One run, from the start of its lease to its last report."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass

from bot.errors import BotError
from bot.masking import secrets_in_addresses, shortened
from bot.run_messages import LONGEST_TARGET, LONGEST_TEXT, NOT_STARTED, RunRequest, StartedRun
from bot.runs import client, git, home, host, network, passed, python, scratch
from bot.runs.launch import OFFICE_TOKEN, Launch, fitted
from bot.runs.lease import Lease
from bot.runs.office import RunOffice
from bot.runs.watch import Console, Watch, as_shown


@dataclass(frozen=True)
class Task:
    agent: str
    prompt: str
    seconds: int
    # From `--pass-env`.
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Ended:
    id: int
    outcome: str
    cost_usd: float | None
    is_on_record: bool


def run_agent(office: RunOffice, task: Task, console: Console) -> Ended:
    """Raises if the run cannot start."""
    # This machine is checked first, so that one which cannot run the agent takes no lease.
    launch = fitted(office, office.plan(task.agent), task.variables)
    program, for_model = host.client(office.claude_bin), host.model_credentials()
    _check_machine(launch, program)
    proxy = network.proxy_variables(launch.plan)
    secrets = [*office.secrets, *for_model.values(), *secrets_in_addresses(proxy.values())]
    secrets += passed.secrets_in(task.variables)
    request = RunRequest(
        prompt=shortened(as_shown(task.prompt, secrets), LONGEST_TEXT),
        seconds=task.seconds,
        machine=as_shown(socket.gethostname(), ())[:100],
        variables=list(task.variables),
    )
    with office.started(task.agent, request) as run:
        lease, outcome = Lease(office, run, console.warn), NOT_STARTED
        try:
            checked, launch = launch, fitted(office, run.plan, task.variables)
            if launch.plan.host != checked.plan.host:
                _check_machine(launch, program)
            secrets += [run.office_token, run.git_token]
            for warning in (*launch.warnings, *run.warnings):
                console.warn(warning)
            _prepare_home(office, launch, run, console)
            # A fetch can outlast the lease, and then the folders below may be another run's.
            lease.confirm()
            credentials = for_model | proxy | passed.for_client(task.variables) | _tokens(run)
            command = launch.command(program, launch.write_files())
            errors = launch.folder / "stderr.txt"
            with (
                scratch.emptied(launch.home),
                client.started(
                    command, launch.vault, launch.environment, credentials, errors
                ) as claude,
            ):
                network.tell_wget(launch.plan, launch.home)
                claude.check_settings(launch.settings, secrets)
                if launch.plan.runs_python:
                    claude.reword_commands(python.reworded)
                lease.confirm()
                outcome = "was cut off"
                claude.live_for(lease.seconds_left)
                claude.send({"type": "user", "message": {"role": "user", "content": task.prompt}})
                outcome = Watch(launch, lease, console, secrets).follow(claude, task.seconds)
        finally:
            if outcome == NOT_STARTED:
                lease.cost = 0.0
            on_record = lease.end(shortened(outcome, LONGEST_TARGET))
    return Ended(run.id, on_record or outcome, lease.cost, on_record is not None)


def _check_machine(launch: Launch, program: str) -> None:
    host.check_sandbox(launch.plan)
    launch.make_folders()
    host.check_version(program, launch.environment)


def _tokens(run: StartedRun) -> dict[str, str]:
    for_git = git.GIT_TOKEN if run.plan.by_gateway else git.FORGE_TOKEN
    return {OFFICE_TOKEN: run.office_token, for_git: run.git_token}


def _prepare_home(office: RunOffice, launch: Launch, run: StartedRun, console: Console) -> None:
    plan = launch.plan
    gateway = git.gateway_url(plan) if plan.by_gateway else None
    # By this token, which commands never see, the gateway tells these fetches from the agent's.
    token = run.office_token if gateway else run.git_token
    source = home.Source(office.forge_url(plan), plan.forge_url, token, gateway)
    try:
        home.prepare(launch.home, source, run.vault, run.repos, console.warn)
    except OSError as error:
        raise BotError(f"cannot prepare {error.filename}: {error.strerror}") from None
