"""`runs list` and `runs show`."""

import json
from typing import Annotated

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_table
from bot.errors import BotError

app = typer.Typer(help="What runs were asked, and what they did.", no_args_is_help=True)


@app.command("list")
def list_runs(
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    before: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="Only runs before this id.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The latest this many.")] = 20,
    as_json: Json = False,
) -> None:
    """List the latest runs, newest first."""
    from bot.cli.session import connected
    from bot.masking import shortened
    from bot.office import run_records, run_wording

    with connected(forge=False, token=False) as bot:
        in_force = bot.in_force()
        with bot.store.begin() as session:
            found = run_records.latest(
                session, in_force, limit=limit, agent=agent or None, before=before
            )
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        rows = (
            (
                run["id"],
                run["agent"],
                run_wording.moment(run["started_at"]),
                run_wording.duration(run),
                run["cost_usd"] is not None and run_wording.dollars(run["cost_usd"]),
                run["outcome"] or run["state"],
                shortened(" ".join((run["prompt"] or "").split()), 50),
            )
            for run in found["runs"]
        )
        headings = "Id", "Agent", "Started (UTC)", "Took", "Cost", "Outcome", "Asked"
        print_table(headings, rows, "There are no runs.")
    if found["more"]:
        typer.echo(
            f"Only the latest {limit:,} are shown. --before {found['runs'][-1]['id']} shows the "
            "ones before these.",
            err=True,
        )


@app.command()
def show(
    run_id: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**31 - 1)],
    everything: Annotated[
        bool, typer.Option("--all", help="Shorten nothing: every call, and the whole texts.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what a run was asked, under which policy, what it did and how it ended."""
    from bot.cli.run_story import story
    from bot.cli.session import connected
    from bot.office import run_records

    with connected(forge=False, token=False) as bot:
        bot.in_force()  # "No such run" must not come from a mistyped folder.
        with bot.store.begin() as session:
            found = run_records.record(session, run_id)
    if found is None:
        raise BotError(f"there is no run {run_id}; `policybot runs list` shows the ids")
    print(json.dumps(found, indent=2) if as_json else story(found, whole=everything))
