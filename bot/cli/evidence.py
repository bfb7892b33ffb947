"""`evidence`: the record of a span of time, as files for an auditor."""

from pathlib import Path
from typing import Annotated

import typer


def evidence(
    since: Annotated[
        str,
        typer.Option("--from", metavar="DATE", help="The first day or time, such as 2026-01-01."),
    ],
    until: Annotated[
        str, typer.Option("--to", metavar="DATE", help="The last day or time, which is included.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or an empty folder.")],
    bom: Annotated[
        bool, typer.Option("--bom", help="Start each CSV with the mark by which Excel knows UTF-8.")
    ] = False,
) -> None:
    """Write who held what in a span, who approved it and what was used, as CSV files and a page.

    Days and times are in UTC unless they have an offset. Only the database is read.
    """
    from bot import dates
    from bot.cli.session import connected, operator
    from bot.evidence import writing
    from policy_schema.model.problems import printable

    first, last = dates.span(since, until, ("--from", "--to"))
    assert first and last
    with connected(forge=False, token=False) as bot:
        made = writing.write(bot, first, last, out, operator(), bom=bom)
    typer.echo(f"From {dates.in_utc(made.start)} to {dates.in_utc(made.end)}:")
    for sheet in made.sheets.values():
        typer.echo(f"  {sheet.file:<16}{sheet.count:>10,} row{'s' * (sheet.count != 1)}")
    for notice in made.notices:
        typer.echo(notice)
    typer.echo(f"Start with {printable(str(out / writing.PAGE))}.")
