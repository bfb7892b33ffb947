"""`token create`, `list` and `revoke`."""

import json
from typing import Annotated

import typer

from bot.cli.operate import Json
from bot.cli.printing import print_table
from bot.clock import now
from bot.errors import BotError

app = typer.Typer(help="Tokens for the office's API and MCP tools.", no_args_is_help=True)


@app.command()
def create(
    agent: Annotated[
        str | None, typer.Option(metavar="SLUG", help="Follows this agent's powers.")
    ] = None,
    user: Annotated[
        str | None, typer.Option(metavar="LOGIN", help="For a human or a service.")
    ] = None,
    can: Annotated[str, typer.Option(metavar="CAP,...", help="What the user's token holds.")] = "",
    runs: Annotated[
        str, typer.Option("--for", metavar="AGENT,...", help="With run:start: whom it may run.")
    ] = "",
    hours: Annotated[
        float | None, typer.Option(help="Expire after this long. Default: never.")
    ] = None,
    note: Annotated[str, typer.Option(help="What it is for.")] = "",
) -> None:
    """Mint a token and print it, once."""
    from datetime import timedelta

    from bot.cli.session import connected, operator
    from bot.office import tokens

    if bool(agent) == bool(user) or (agent and can):
        raise BotError("give either --agent SLUG, or --user LOGIN with --can CAP,...")
    held, named = can.replace(",", " ").split(), runs.replace(",", " ").split()
    if (tokens.RUN in held) != bool(named):
        raise BotError(f"--can {tokens.RUN} and --for AGENT,... go together")
    if hours is not None and not 0 < hours <= 100_000:
        raise BotError("--hours must be above 0 and at most 100,000")
    expires = now() + timedelta(hours=hours) if hours else None
    with connected(forge=False) as bot:
        in_force = bot.in_force()
        with bot.store.begin() as session:
            if agent:
                token, secret = tokens.for_agent(
                    session, in_force, agent, operator(), expires, note
                )
            else:
                token, secret = tokens.for_user(
                    session, in_force, user or "", held, operator(), expires, note, named
                )
    typer.echo(f"Token {token.id}. It is not shown again.", err=True)
    typer.echo(secret)


@app.command("list")
def list_tokens(
    ended: Annotated[bool, typer.Option("--all", help="Also expired and revoked ones.")] = False,
    as_json: Json = False,
) -> None:
    """List tokens, without their secrets."""
    from bot.cli.session import connected
    from bot.office import tokens

    with connected(forge=False) as bot, bot.store.begin() as session:
        bot.in_force()  # An empty list must not come from a mistyped folder.
        found = [tokens.as_json(token) for token in tokens.listed(session, ended=ended)]
    if as_json:
        print(json.dumps({"tokens": found}, indent=2))
        return
    rows = (
        (
            t["id"],
            t["agent"] or t["user"],
            ",".join(t["capabilities"] or ["its powers"])
            + (f" for {','.join(t['agents'])}" if t["agents"] else ""),
            t["state"],
            t["expires_at"],
            t["note"],
        )
        for t in found
    )
    print_table(("Id", "For", "Holds", "State", "Expires", "Note"), rows, "There are no tokens.")


@app.command()
def revoke(
    token_id: Annotated[int | None, typer.Argument(metavar="ID", min=1, max=2**31 - 1)] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every token, such as after restoring a backup.")
    ] = False,
) -> None:
    """Revoke a token. It fails from its next call."""
    from bot.cli.session import connected, operator
    from bot.office import tokens

    if bool(token_id) == every:
        raise BotError("give either an ID from `policybot token list`, or --all")
    with connected(forge=False) as bot, bot.store.begin() as session:
        bot.in_force()
        ids = [token_id] if token_id else [token.id for token in tokens.listed(session)]
        for each in ids:
            if tokens.revoke(session, each, operator()) is None:
                raise BotError(f"there is no token {each}; `policybot token list` shows the ids")
    typer.echo("\n".join(f"Token {each} is revoked." for each in ids) or "There are no tokens.")
