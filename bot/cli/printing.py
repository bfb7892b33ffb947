"""How commands print a table, and output of any length."""

import os
import sys
from collections.abc import Iterable, Sequence

from bot.errors import BotError


def print_all(parts: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(parts)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Or Python would try the rest again as it exits, and report that in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise BotError(f"the output is incomplete: {error.strerror}") from None


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from policy_schema.model.problems import printable

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell or "-"))) for cell in row))
    # In a pipe a row stays on one line, for grep.
    console = Console() if Console().is_terminal else Console(width=10_000)
    console.print(table if table.row_count else empty)
