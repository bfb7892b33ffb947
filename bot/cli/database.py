"""`move-database`."""

import getpass
import sys
from typing import Annotated

import typer


def move_database(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL",
            help="The empty database, such as postgresql://user@host/name or sqlite:////path/file. "
            "`-` reads it from stdin, which keeps a password off the command line.",
        ),
    ],
) -> None:
    """Copy everything into an empty database, and check the copy. Stop the server first."""
    from bot.cli.session import connected
    from bot.store.move import move

    if url == "-" and sys.stdin.isatty():
        url = getpass.getpass("The new database's address (not shown): ")
    elif url == "-":
        url = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    with connected(forge=False) as bot:
        # An empty copy must not come from a mistyped folder.
        bot.in_force()
        counts = move(bot.store, url.strip())
    typer.echo(
        f"Copied and checked {sum(counts.values()):,} rows in {len(counts)} tables, with the "
        f"ledger's {counts['ledger']:,} events. The old database keeps them too.\n"
        "Next: put the new address in the file that POLICYBOT_DATABASE_URL_FILE names, for every "
        "server and command, and start the server."
    )
