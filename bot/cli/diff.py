"""`policybot diff`: the review of a change in a clone, with no forge."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bot.cli.offline import collector_paused, describe
from bot.errors import BotError

if TYPE_CHECKING:
    from bot.repo.clone import LocalClone
    from policy_schema import File, Office, Reader, Reading


@collector_paused()
def diff(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The revision taken as in force.")],
    head: Annotated[
        str | None,
        typer.Argument(metavar="HEAD", help="The revision to review. Default: the working tree."),
    ] = None,
    directory: Annotated[
        Path, typer.Option("--dir", help="The folder that holds office.yaml, in a git repo.")
    ] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the changes as JSON.")] = False,
    staged: Annotated[
        bool, typer.Option("--staged", help="Review the index: what `git commit` would hold.")
    ] = False,
    fail_on: Annotated[
        Literal["low", "medium", "high"] | None,
        typer.Option(metavar="RISK", help="Exit 1 at this risk or above: low, medium or high."),
    ] = None,
    brief: Annotated[
        bool,
        typer.Option("--brief", help="Plain text, without settings and standing caveats."),
    ] = False,
) -> None:
    """Show what agents can newly do, and no longer do, since a git revision."""
    from bot.repo.clone import LocalClone
    from bot.review import comment
    from bot.review.offline import verdict_between
    from policy_schema import Reader
    from policy_schema.diff import Diff
    from policy_schema.diff.cautions import is_standing
    from policy_schema.diff.risk import RISKS
    from policy_schema.model.problems import in_order, printable, with_full_stop

    if staged and head is not None:
        raise BotError("--staged reviews the index in place of HEAD. Give only one of them.")
    if brief and as_json:
        raise BotError("--brief and --json are two forms of output. Give only one of them.")
    clone, reader = LocalClone(directory), Reader()
    before = _read(reader, lambda: clone.at(base))
    after = _read(reader, lambda: _proposed(clone, head, staged), before.office)
    verdict = verdict_between(before, after)
    assessment = verdict.assessment if verdict else None
    effect = assessment.effect if assessment else Diff()
    # The files alone do not show a breach of a rule that BASE has and this change lifts.
    breaches = set(assessment.blocking if assessment else ()) - set(after.problems)
    problems = in_order([*after.problems, *breaches]) if breaches else after.problems
    if as_json:
        print(json.dumps(comment.as_json(effect, problems)))
    elif verdict and not brief:
        typer.echo(comment.render(verdict).removeprefix(comment.MARKER).strip())
    else:
        typer.echo(describe(problems), nl=False)
        if verdict and verdict.valid:
            particular = tuple(w for w in effect.warnings if not is_standing(w.text))
            typer.echo(comment.describe(replace(effect, warnings=particular)))
    too_risky = fail_on is not None and effect.risk in RISKS[RISKS.index(fail_on) :]
    if too_risky:
        why = with_full_stop(printable(effect.reason))
        typer.echo(
            f"policybot: the risk is {effect.risk}, which fails --fail-on {fail_on}: {why}",
            err=True,
        )
    if after.errors or breaches or too_risky:
        raise typer.Exit(1)


def _proposed(clone: "LocalClone", head: str | None, staged: bool) -> "dict[str, File]":
    from policy_schema.model.problems import listing

    if head is not None:
        return clone.at(head)
    if staged:
        return clone.staged()
    files, ignored = clone.working_tree()
    if ignored:
        typer.echo(
            f"Warning: git ignores {listing(ignored, most=5)}, so this review does too. "
            "`git add --force` brings a file in.",
            err=True,
        )
    return files


def _read(
    reader: "Reader", files: "Callable[[], dict[str, File]]", fallback: "Office | None" = None
) -> "Reading":
    from policy_schema.read.walk import TooManyFilesError

    try:
        return reader.read(files(), fallback)
    except TooManyFilesError as error:
        return error.reading
