"""The files that the bot keeps in a vault, and that its agent cannot change."""

from functools import cache

import jinja2

from bot.resources import TEMPLATES


def files_for(agent: str, instructions: str) -> dict[str, bytes]:
    # No name or role: those change without review, and would then be instructions.
    values = {"agent": agent, "instructions": instructions}
    return {
        "CLAUDE.md": _template("CLAUDE.md.j2").render(values).encode(),
        ".office/README.md": _template("office.md.j2").render(values).encode(),
    }


@cache
def _template(name: str) -> jinja2.Template:
    text = (TEMPLATES / "vault" / name).read_text("utf-8")
    return jinja2.Environment(keep_trailing_newline=True, trim_blocks=True).from_string(text)
