"""The commands that need only a folder. They import the core late and nothing else heavy."""

import gc
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.errors import BotError

if TYPE_CHECKING:
    from policy_schema import Problem, Reading

_DIRECTORY_HELP = "The folder that holds office.yaml."


def validate(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help=_DIRECTORY_HELP)] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the problems as JSON.")] = False,
) -> None:
    """Check a policy repo's files and report every problem, each with its fix."""
    reading = _read(directory)
    if as_json:
        print(json.dumps({"problems": [vars(problem) for problem in reading.problems]}))
    else:
        typer.echo(describe(reading.problems) + _summary(reading))
    if reading.errors:
        raise typer.Exit(1)


def compile_agent(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent's slug.")],
    directory: Annotated[Path, typer.Option("--dir", help=_DIRECTORY_HELP)] = Path(),
) -> None:
    """Print an agent's Claude Code settings, MCP tools, token scopes and forge grants."""
    from policy_schema import Context, compile
    from policy_schema.model.problems import show
    from policy_schema.model.suggest import Speller

    reading = _read(directory)
    if reading.office is None or agent in reading.invalid:
        typer.echo(describe(reading.errors) + _summary(reading), err=True)
        raise typer.Exit(1)
    if agent not in reading.agents:
        meant = Speller(reading.agents).nearest(agent)
        hint = f"Did you mean {meant}?" if meant else "Give the name of a folder in agents/."
        raise BotError(f"There is no agent {show(agent)}. {hint}")
    context = Context(colleagues=[*reading.agents, *reading.invalid])
    print(json.dumps(compile(reading.agents[agent], reading.office, context).as_json(), indent=2))
    if reading.errors:
        typer.echo("Other files have errors; `policybot validate` lists them.", err=True)


def describe(problems: Sequence["Problem"]) -> str:
    """Problems in the file:line:column form that editors and CI annotate."""
    from policy_schema.model.problems import printable

    return "".join(
        f"{printable(p.file)}:{p.line}:{p.column}: {p.severity}: {p.message} [{p.code}]\n"
        f"  fix: {p.fix}\n"
        for p in problems
    )


@contextmanager
def collector_paused() -> Iterator[None]:
    """What a command builds lives until the process ends, so looking for garbage is wasted."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@collector_paused()
def _read(directory: Path) -> "Reading":
    from bot.policy_dir import read_folder

    return read_folder(directory)


def _summary(reading: "Reading") -> str:
    errors = len(reading.errors)
    warnings = len(reading.problems) - errors
    verdict = (
        f"Invalid: {_count(errors, 'error')}"
        if errors
        else f"Valid: {_count(len(reading.agents), 'agent')}"
    )
    return f"{verdict}, {_count(warnings, 'warning')}." if warnings else f"{verdict}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
