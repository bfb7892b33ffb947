"""`run` and `managed-settings`."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.stop import Agent
from bot.errors import BotError

if TYPE_CHECKING:
    from bot.runs.office import RunOffice

DROP_IN = "50-policybot.json"
_DEFAULT_PROMPT = "Do your work, as your instructions say."
_PR_SET_DUMPABLE = 4


def run(
    agent: Agent,
    prompt: Annotated[
        str | None,
        typer.Argument(
            metavar="[PROMPT]", help="`-` reads it from stdin. Default: follow the instructions."
        ),
    ] = None,
    timeout: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=604_800, help="The run's time limit.")
    ] = 3600,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the command and settings; start nothing.")
    ] = False,
    office_url: Annotated[
        str | None,
        typer.Option(
            "--office", metavar="URL", help="Run as a runner, with POLICYBOT_RUNNER_TOKEN alone."
        ),
    ] = None,
    pass_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Give commands this variable. May be repeated."),
    ] = None,
) -> None:
    """Run an agent in Claude Code, under its compiled settings."""
    import ctypes
    import signal
    from concurrent.futures import ThreadPoolExecutor

    from bot.run_messages import FINISHED
    from bot.runs import host, passed
    from bot.runs.run import Task, run_agent
    from bot.runs.watch import Console

    # On a thread: a reader that pauses, such as a pager, must not keep the run from being watched.
    with ThreadPoolExecutor(1) as output, _office(office_url) as office:
        console = Console(
            lambda text: output.submit(_show, text),
            lambda text: output.submit(_show, text, err=True),
        )
        variables = passed.read(pass_env or (), [*office.secrets, *host.model_keys().values()])
        if dry_run:
            _print_launch(office, agent, list(variables), console.warn)
            return
        if prompt == "-":
            prompt = sys.stdin.buffer.read().decode(errors="replace")
        if sys.platform == "linux":
            # Keeps the token in our /proc entry from other programs of this user.
            ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        task = Task(
            agent, prompt if prompt and prompt.strip() else _DEFAULT_PROMPT, timeout, variables
        )
        ended = run_agent(office, task, console)
    cost = "" if ended.cost_usd is None else f" It cost ${ended.cost_usd:.4f}."
    _show(f"Run {ended.id} {ended.outcome}.{cost}", err=True)
    if ended.outcome != FINISHED or not ended.is_on_record:
        raise typer.Exit(1)


@contextmanager
def _office(url: str | None) -> Iterator["RunOffice"]:
    if url is None:
        from bot.cli.session import connected, operator
        from bot.runs.local import LocalOffice

        with connected() as bot:
            yield LocalOffice(bot, operator())
    else:
        from bot.runs.remote import RemoteOffice
        from bot.settings import RunnerSettings, office_address

        with closing(RemoteOffice(office_address(url), RunnerSettings())) as office:
            yield office


def _print_launch(
    office: "RunOffice", agent: str, variables: list[str], warn: Callable[[str], None]
) -> None:
    import shlex

    from bot.runs import host
    from bot.runs.launch import fitted

    launch = fitted(office, office.plan(agent), variables)
    if launch.plan.over_budget:
        raise BotError(launch.plan.over_budget)
    try:
        program = host.client(office.claude_bin)
    except BotError as error:
        program = "claude"
        warn(str(error))
    for warning in launch.warnings:
        warn(warning)
    shown = {
        "cwd": str(launch.vault),
        "command": shlex.join(launch.command(program)),
        "env": launch.environment,
        "pass_env": variables,
    }
    print(json.dumps({**shown, "settings": launch.settings, "mcp": launch.mcp}, indent=2))


def _show(text: str, *, err: bool = False) -> None:
    """A reader that has gone must not cut the run off before it reports its cost."""
    try:
        typer.echo(text, err=err)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())


def managed_settings(
    directory: Annotated[
        Path, typer.Option("--dir", help="The folder that holds office.yaml.")
    ] = Path(),
    write: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help=f"Write it as {DROP_IN} in this managed-settings.d folder."
        ),
    ] = None,
) -> None:
    """Print the floor that binds every Claude Code session on the agents' host."""
    from bot.cli.offline import describe
    from bot.policy_dir import files_in
    from policy_schema import Reader
    from policy_schema.claude.launch import managed_floor

    reading = Reader().read(files_in(directory))
    if reading.office is None:
        typer.echo(describe(reading.errors), err=True, nl=False)
        raise typer.Exit(1)
    if not reading.office.host.sandbox:
        typer.echo(
            (
                "Warning: host.sandbox is off, and this floor turns it on with no hosts: "
                "runs could not reach the forge."
            ),
            err=True,
        )
    text = json.dumps(managed_floor(reading.office), indent=2) + "\n"
    if write is None:
        typer.echo(text, nl=False)
        return
    try:
        write.mkdir(parents=True, exist_ok=True)
        # The client drops a file that it catches half-written.
        draft = write / f".{DROP_IN}.new"
        draft.write_text(text, "utf-8")
        draft.chmod(0o644)
        draft.replace(write / DROP_IN)
    except OSError as error:
        raise BotError(f"cannot write to {write}: {error.strerror}") from None
    typer.echo(f"Wrote {write / DROP_IN}.")
