"""`run` and `managed-settings`."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.stop import Agent
from bot.errors import BotError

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
) -> None:
    """Run an agent in Claude Code, under its compiled settings."""
    import ctypes
    import shlex
    import signal

    from bot.cli.session import connected, operator
    from bot.runs import host
    from bot.runs.launch import plan_launch
    from bot.runs.run import run_agent
    from bot.runs.watch import FINISHED, Console
    from bot.trust.judging import advance

    say, note = _show, partial(_show, err=True)
    with connected() as bot:
        if dry_run:
            launch = plan_launch(bot, advance(bot), agent)
            try:
                program = host.client(bot)
            except BotError as error:
                program = "claude"
                note(f"Warning: {error}.")
            for warning in launch.warnings:
                note(f"Warning: {warning}.")
            shown = {
                "cwd": str(launch.vault),
                "command": shlex.join(launch.command(program)),
                "env": launch.environment,
            }
            print(json.dumps({**shown, "settings": launch.settings, "mcp": launch.mcp}, indent=2))
            return
        if prompt == "-":
            prompt = sys.stdin.buffer.read().decode(errors="replace")
        if sys.platform == "linux":
            # Keeps the bot's token, in our /proc entry, from other programs of this user.
            ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        ended = run_agent(
            bot, agent, prompt or _DEFAULT_PROMPT, timeout, operator(), Console(say, note)
        )
    cost = "" if ended.cost_usd is None else f" It cost ${ended.cost_usd:.4f}."
    note(f"Run {ended.id} {ended.outcome}.{cost}")
    if ended.outcome != FINISHED:
        raise typer.Exit(1)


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
