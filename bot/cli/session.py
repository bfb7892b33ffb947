"""What the commands that work on a running office share: connecting, progress and reports."""

import getpass
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

from bot import logs, parallel
from bot.cli.offline import describe
from bot.connection import connect
from bot.context import Bot
from bot.errors import BotError
from bot.forge.plans import Finding, Outcome
from bot.settings import Settings, load_settings, misspelt, unused
from bot.store.database import DatabaseError, reason
from bot.trust.checking import InvalidPolicyError
from policy_schema.model.problems import printable


@contextmanager
def connected(
    *,
    forge: bool = True,
    migrate: bool = True,
    token: bool = True,
    log_level: int = logging.WARNING,
) -> Iterator[Bot]:
    logs.configure(log_level)
    for name, meant in misspelt().items():
        typer.echo(f"Warning: {printable(name)} is no setting; did you mean {meant}?", err=True)
    bot = connect(load_settings(), migrate=migrate, token=token)
    try:
        if forge:
            bot.forge.require_token()
        yield bot
    except InvalidPolicyError as error:
        typer.echo(f"{describe(error.problems)}policybot: {error}", err=True)
        raise typer.Exit(1) from None
    except DatabaseError as error:
        raise BotError(f"the database failed: {reason(error)}") from None
    finally:
        bot.close()


def warn_of_unused(settings: Settings) -> None:
    for name in unused(settings.forge):
        typer.echo(f"Warning: {name} is not used with POLICYBOT_FORGE={settings.forge}.", err=True)


def operator() -> str:
    """Who the ledger credits with what is done from the command line."""
    try:
        return f"operator:{getpass.getuser()}"
    except (KeyError, OSError):
        return "operator"


@contextmanager
def progress() -> Iterator[parallel.Progress]:
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}"), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading the forge", total=None)

        def show(what: str, done: int, total: int) -> None:
            bar.update(task, description=what, completed=done, total=total)
            if not console.is_terminal and done % 100 == 0:
                typer.echo(f"{what}: {done} of {total}", err=True)

        yield show


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        typer.echo(f"{finding.kind.capitalize()}: {printable(finding.text)}.")


def show_outcome(outcome: Outcome) -> None:
    for action in outcome.done:
        typer.echo(f"Done: {printable(action.text)}.")
    show_findings(outcome.findings)
    if outcome.failed:
        raise typer.Exit(1)
