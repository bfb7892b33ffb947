"""`policybot demo`."""

from typing import Annotated

import typer


def demo(
    keep: Annotated[
        bool,
        typer.Option("--keep", help="Stay up afterwards, and print the addresses and logins."),
    ] = False,
) -> None:
    """Play a hire from pull request to real pushes, on a throw-away local Gitea."""
    from bot.demo.run import run_demo

    if not run_demo(keep):
        raise typer.Exit(1)
