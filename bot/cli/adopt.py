"""The commands for bringing the bot into an org that exists: `doctor` and `import`."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.operate import Json
from bot.errors import BotError

if TYPE_CHECKING:
    from bot.setup.likely_bots import Guess

_DRAFT = Path("policy")


def doctor(
    trials: Annotated[
        bool,
        typer.Option(help="Try the forge's settings on a scratch repo and account, deleted after."),
    ] = True,
    as_json: Json = False,
) -> None:
    """Check the token, the forge, the webhook and the policy repo, with a fix for each finding."""
    from bot.cli.session import connected, warn_of_unused
    from bot.setup.doctor import examine

    checks = []
    with connected(forge=False) as bot:
        warn_of_unused(bot.settings)
        for check in examine(bot, trials=trials):
            checks.append(check)
            if not as_json:
                typer.echo(f"{check.status:8} {check.name}: {check.text}")
                if check.fix:
                    typer.echo(f"{'':8} fix: {check.fix}")
    if as_json:
        print(json.dumps({"checks": [vars(check) for check in checks]}, indent=2))
    if any(check.status == "problem" for check in checks):
        raise typer.Exit(1)


def import_accounts(
    accounts: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ACCOUNT",
            help="Forge logins, or SLUG=LOGIN to choose the slug. "
            "With none, it lists the accounts that look like bots.",
        ),
    ] = None,
    folder: Annotated[
        Path, typer.Option("--dir", "--out", help="Where to write the draft.")
    ] = _DRAFT,
    approver: Annotated[
        list[str] | None,
        typer.Option(metavar="LOGIN", help="An approver. Default: the org's owners."),
    ] = None,
    gateway: Annotated[
        bool,
        typer.Option(
            "--gateway",
            help="Draft `forge_access: gateway`, under which the accounts' tokens and keys "
            "are deleted.",
        ),
    ] = False,
) -> None:
    """Draft a policy from accounts' present grants, and report what they would lose."""
    from bot.cli.session import progress
    from bot.connection import connect_forge, machine_account
    from bot.settings import load_settings
    from bot.setup import starter
    from bot.setup.importing import draft
    from bot.setup.init import default_approvers
    from bot.setup.likely_bots import guesses

    settings = load_settings()
    forge = connect_forge(settings)
    forge.require_token()
    named = " ".join(approver or ()).replace(",", " ").split()
    approvers = named or default_approvers(forge, settings.org)
    if not accounts:
        with progress() as show:
            found, among = guesses(forge, settings.org, approvers, show)
        options = ["--dir", str(folder)] * (folder != _DRAFT)
        options += [word for login in named for word in ("--approver", login)]
        options += ["--gateway"] * gateway
        if not forge.me.admin:
            typer.echo(forge.wording.unseen_bots)
        _show_guesses(found, f"{among:,} with access in {settings.org}", options)
        return
    machine = machine_account(settings, forge)
    with progress() as show:
        drafted = draft(
            forge, settings, accounts, approvers, show, gateway=gateway, machine=machine
        )
    if taken := [name for name in drafted.files if (folder / name).exists()]:
        raise BotError(f"{folder / taken[0]} exists, and nothing was written; choose another --dir")
    try:
        offered = starter.readme_and_schemas(settings, forge.wording)
        missing = {n: text for n, text in offered.items() if not (folder / n).exists()}
        for name, text in (drafted.files | missing).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
            typer.echo(f"Wrote {folder / name}.")
    except OSError as error:
        raise BotError(f"cannot write to {folder}: {error.strerror}") from None
    typer.echo("\nOnce it is applied:" if drafted.losses else "\nNo account loses anything.")
    for loss in drafted.losses:
        typer.echo(f"- {loss}.")
    command = shlex.join(["policybot", "init", "--from", str(folder)])
    typer.echo(f"\nNothing changed on the forge. Read the draft, then: {command}")


def _show_guesses(found: "Sequence[Guess]", among: str, options: Sequence[str]) -> None:
    if not found:
        typer.echo(
            f"No account looks like a bot, of {among}. "
            "If you know of one, name it: policybot import LOGIN"
        )
        return
    typer.echo(f"Accounts that look like bots, {len(found):,} of {among}:")
    for guess in found:
        left_out = f" Left out below: {guess.obstacle}." if guess.obstacle else ""
        typer.echo(f"- {guess.login}: {'; '.join(guess.reasons)}.{left_out}")
    typer.echo("\nThese are guesses, and nothing was written.")
    if names := [guess.argument for guess in found if not guess.obstacle]:
        command = shlex.join(["policybot", "import", *names, *options])
        typer.echo(f"Take out people, and programs that must keep pushing to main, then: {command}")
