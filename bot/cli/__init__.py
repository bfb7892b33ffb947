"""The command line. Each command imports what it needs when it runs, so offline ones start fast.

Exit status: 0 fine, 1 problems found or an action failed, 2 could not run.
"""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from bot.cli import (
    adopt,
    audit,
    database,
    demo,
    diff,
    evidence,
    ledger,
    mcp_servers,
    offline,
    operate,
    run_records,
    runs,
    stop,
    tokens,
    unused,
)
from bot.errors import BotError

app = typer.Typer(
    help="Reviews pull requests to AI agents' personnel files, and makes the forge match them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_COMMANDS = {
    "Offline": {
        "validate": offline.validate,
        "compile": offline.compile_agent,
        "diff": diff.diff,
        "managed-settings": runs.managed_settings,
        "demo": demo.demo,
    },
    "Running the bot": {
        "init": operate.init,
        "serve": operate.serve,
        "plan": operate.plan,
        "apply": operate.apply,
        "trust": operate.trust,
        "doctor": adopt.doctor,
        "import": adopt.import_accounts,
        "mcp-servers": mcp_servers.mcp_servers,
        "move-database": database.move_database,
    },
    "Agents and their record": {
        "run": runs.run,
        "suspend": stop.suspend,
        "resume": stop.resume,
        "who-can": audit.who_can,
        "ledger": ledger.ledger,
        "unused": unused.unused,
        "evidence": evidence.evidence,
        "show-review": audit.show_review,
    },
}
for _panel, _commands in _COMMANDS.items():
    for _name, _command in _commands.items():
        app.command(_name, rich_help_panel=_panel)(_command)  # type: ignore[type-var]
app.add_typer(run_records.app, name="runs", rich_help_panel="Agents and their record")
app.add_typer(tokens.app, name="token", rich_help_panel="Agents and their record")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"policybot {version('policybot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    gc.freeze()
    gc.enable()


def main() -> None:
    # Python's last search for garbage takes a tenth of a short command.
    atexit.register(gc.freeze)
    # What is imported before a command starts holds no garbage either.
    gc.disable()
    # Or pydantic reads every installed package's metadata, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="policybot")
    except BotError as error:
        _refuse(str(error))
    except Exception:
        _check_certificates()
        _check_proxy()
        raise
    finally:
        gc.enable()


def _check_certificates() -> None:
    """httpx and pygit2 each fail on this file in a way of their own, pygit2 as it is imported."""
    import ssl

    try:
        ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE") or None)
    except OSError:
        _refuse("SSL_CERT_FILE does not name a readable file of PEM certificates")


def _check_proxy() -> None:
    """httpx's own words can hold a part of the password."""
    import httpx

    try:
        httpx.Client().close()
    except (ImportError, ValueError, httpx.InvalidURL):
        _refuse(
            "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY must be http(s) addresses, with signs in a "
            "password written as %XX, and NO_PROXY a list of hosts"
        )


def _refuse(reason: str) -> None:
    print(f"policybot: {reason}", file=sys.stderr)
    sys.exit(2)
