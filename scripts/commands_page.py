"""docs/commands.md, made from the declarations that `policybot --help` prints."""

from collections.abc import Iterator
from typing import Any

import typer

from bot.cli import app

_PAGE = """\
# Commands

<!-- Generated from the command line by scripts/generate.py. -->

The offline commands need no token and no forge of yours. The others read the bot's
[settings](setup.md#2-install-and-configure) from the environment. Every command takes `--help`, and
`policybot --version` prints the version.

| Command | Does |
|---|---|
{summary}

## Exit status

| Status | Meaning |
|---|---|
| 0 | Fine |
| 1 | Problems were found, or an action failed |
| 2 | It could not run. One line on stderr names the setting, token, address or port at fault; \
a wrong option gets the usage |

{sections}"""

# Where the manual says more about a command.
_GUIDES = {
    "validate": "[The policy repo's files](files.md)",
    "compile": "[Capabilities](capabilities.md)",
    "diff": "[Checking a change](authoring.md#diff)",
    "mcp-servers": "[Other MCP servers](mcp-servers.md)",
    "managed-settings": "[The host-wide floor](runs.md#the-host-wide-floor)",
    "init": "[Create the policy repo](setup.md#3-create-the-policy-repo)",
    "serve": "[Run it](setup.md#4-run-it)",
    "plan": "[What policybot changes on the forge](reconcile.md)",
    "apply": "[What policybot changes on the forge](reconcile.md)",
    "trust": "[What waits](security.md#what-waits)",
    "doctor": "[What it checks](operations.md#doctor)",
    "import": "[Adopting policybot](operations.md#adopting-policybot-in-an-org-that-exists)",
    "move-database": "[Moving the database](deployment.md#moving-the-database)",
    "run": "[Running agents](runs.md)",
    "suspend": "[Stopping an agent](operations.md#stopping-an-agent)",
    "resume": "[Stopping an agent](operations.md#stopping-an-agent)",
    "who-can": "[Who holds what](operations.md#who-holds-what)",
    "ledger": "[The ledger](ledger.md)",
    "unused": "[Unused powers](unused.md)",
    "evidence": "[Evidence for an auditor](evidence.md)",
    "token create": "[Tokens](api.md#tokens)",
}


def page() -> str:
    summary, sections = [], []
    panels: dict[str, list[str]] = {}
    for name, top in typer.main.get_command(app).commands.items():
        for path, command in _leaves(name, top):
            summary.append(f"| [`{path}`](#{path.replace(' ', '-')}) | {_gist(command)} |")
            panels.setdefault(top.rich_help_panel, []).append(_section(path, command))
    for title, described in panels.items():
        sections += [f"## {title}\n", *described]
    return _PAGE.format(summary="\n".join(summary), sections="\n".join(sections))


def _leaves(path: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield path, command
        return
    for name, inner in command.commands.items():
        yield from _leaves(f"{path} {name}", inner)


def _help(command: Any) -> str:
    return " ".join(command.help.split())


def _gist(command: Any) -> str:
    return _help(command).split(". ")[0].removesuffix(".")


def _section(path: str, command: Any) -> str:
    usage = " ".join(["policybot", path, *map(_usage, command.params)])
    guide = f" See {_GUIDES[path]}." if path in _GUIDES else ""
    text = f"### {path}\n\n```\n{usage}\n```\n\n{_help(command)}{guide}\n"
    rows = "".join(_row(p) for p in command.params if p.help or not _is_argument(p))
    return f"{text}\n| Argument | Default | Meaning |\n|---|---|---|\n{rows}" if rows else text


def _is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def _spellings(parameter: Any) -> list[str]:
    if _is_argument(parameter):
        name = parameter.metavar or parameter.name.upper()
        return [name[1:-1] if name.startswith("[") else name]
    if parameter.is_flag:
        return [*parameter.opts, *parameter.secondary_opts]
    value = parameter.metavar or parameter.opts[0].lstrip("-").upper()
    return [f"{option} {value}" for option in parameter.opts]


def _usage(parameter: Any) -> str:
    word = (parameter.secondary_opts or _spellings(parameter))[0]
    return (word if parameter.required else f"[{word}]") + "..." * (
        parameter.multiple or parameter.nargs == -1
    )


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if parameter.secondary_opts:
        return f"`{(parameter.opts if parameter.default else parameter.secondary_opts)[0]}`"
    unset = parameter.default is False or parameter.default in (None, "")
    return "" if unset else f"`{parameter.default}`"


def _row(parameter: Any) -> str:
    meaning = [parameter.help or ""]
    if parameter.min is not None and parameter.max is not None:
        meaning.append(f"From {parameter.min:,} to {parameter.max:,}.")
    if parameter.multiple:
        meaning.append("Can be repeated.")
    names = ", ".join(f"`{spelling}`" for spelling in _spellings(parameter))
    cells = names, _default(parameter), " ".join(meaning).strip()
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"
