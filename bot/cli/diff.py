"""`policybot diff`: the review of the step between two git revisions, with no forge."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.offline import collector_paused, describe
from bot.errors import BotError

if TYPE_CHECKING:
    from policy_schema import File, Office, Reader, Reading


@collector_paused()
def diff(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The revision taken as in force.")],
    head: Annotated[str, typer.Argument(metavar="HEAD", help="The revision to review.")],
    directory: Annotated[
        Path, typer.Option("--dir", help="The folder that holds office.yaml, in a git repo.")
    ] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the changes as JSON.")] = False,
) -> None:
    """Show what agents can newly do, and no longer do, between two git revisions."""
    from bot.review import comment
    from bot.review.offline import verdict_between
    from policy_schema import Reader
    from policy_schema.diff import Diff

    reader = Reader()
    before = _read(reader, directory, base)
    after = _read(reader, directory, head, before.office)
    verdict = verdict_between(before, after)
    if as_json:
        effect = verdict.assessment.effect if verdict and verdict.assessment else Diff()
        print(json.dumps(comment.as_json(effect, after.problems)))
    elif verdict:
        typer.echo(comment.render(verdict).removeprefix(comment.MARKER).strip())
    else:
        typer.echo(describe(after.problems), nl=False)
    if after.errors:
        raise typer.Exit(1)


def _read(
    reader: "Reader", directory: Path, revision: str, fallback: "Office | None" = None
) -> "Reading":
    from policy_schema.read.walk import TooManyFilesError

    try:
        return reader.read(_files(directory, revision), fallback)
    except TooManyFilesError as error:
        return error.reading


def _files(directory: Path, revision: str) -> "dict[str, File]":
    import pygit2

    from bot.repo.trees import Trees
    from policy_schema.model.problems import show

    try:
        found = pygit2.discover_repository(directory) if directory.is_dir() else None
        if not found:
            raise BotError(f"{directory} is not a folder in a git repository. Name one with --dir.")
        repository = pygit2.Repository(found)
    except pygit2.GitError as error:
        raise BotError(f"Cannot open the git repository at {directory}: {error}.") from error
    try:
        tree = repository.revparse_single(revision).peel(pygit2.Tree)
    except (KeyError, ValueError, pygit2.GitError) as error:
        fix = "Give a branch, tag or commit that has been fetched."
        raise BotError(f"There is no revision {show(revision)} in {directory}. {fix}") from error
    top, folder = Path(repository.workdir or directory).resolve(), directory.resolve()
    for name in folder.relative_to(top).parts if folder.is_relative_to(top) else ():
        if name not in tree or not isinstance(inner := tree[name], pygit2.Tree):
            return {}
        tree = inner
    return Trees(repository).files(str(tree.id))
