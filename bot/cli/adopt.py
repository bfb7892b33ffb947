"""The commands for bringing the bot into an org that exists: `doctor` and `import`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.operate import Json
from bot.errors import BotError


def doctor(
    trials: Annotated[
        bool,
        typer.Option(help="Try the forge's settings on a scratch repo and account, deleted after."),
    ] = True,
    as_json: Json = False,
) -> None:
    """Check the token, the forge, the webhook and the policy repo, with a fix for each finding."""
    from bot.cli.session import connected
    from bot.setup.doctor import examine

    checks = []
    with connected(forge=False) as bot:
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
        list[str],
        typer.Argument(
            metavar="ACCOUNT...", help="Forge logins, or SLUG=LOGIN to choose the slug."
        ),
    ],
    folder: Annotated[
        Path, typer.Option("--dir", "--out", help="Where to write the draft.")
    ] = Path("policy"),
    approver: Annotated[
        list[str] | None,
        typer.Option(metavar="LOGIN", help="An approver. Default: the org's owners."),
    ] = None,
) -> None:
    """Draft a policy from accounts' present grants, and report what they would lose."""
    from bot.cli.session import progress
    from bot.connection import connect_forge
    from bot.settings import load_settings
    from bot.setup.importing import draft
    from bot.setup.init import default_approvers

    settings = load_settings()
    forge = connect_forge(settings)
    forge.require_token()
    with progress() as show:
        drafted = draft(
            forge, settings, accounts, approver or default_approvers(forge, settings.org), show
        )
    if taken := [name for name in drafted.files if (folder / name).exists()]:
        raise BotError(f"{folder / taken[0]} exists, and nothing was written; choose another --dir")
    try:
        for name, text in drafted.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
            typer.echo(f"Wrote {folder / name}.")
    except OSError as error:
        raise BotError(f"cannot write to {folder}: {error.strerror}") from None
    typer.echo("\nOnce it is applied:" if drafted.losses else "\nNo account loses anything.")
    for loss in drafted.losses:
        typer.echo(f"- {loss}.")
    typer.echo(
        f"\nNothing changed on the forge. Read the draft, then: policybot init --from {folder}"
    )
