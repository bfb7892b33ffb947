"""Role templates: personnel files to start a hire from, valid in any office."""

import yaml

from bot.errors import BotError
from bot.resources import TEMPLATES
from policy_schema.problems import listing, show

_ROLES = TEMPLATES / "roles"


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do: lists indented, and text of several lines as a block."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        if "\n" in value:
            style = "|"
        elif not value.isascii():
            # Unquoted, curly quotes and no-break spaces would be read as typing slips.
            style = '"'
        return super().represent_scalar(tag, value, style)


def role_names() -> list[str]:
    return sorted(path.stem for path in _ROLES.glob("*.yaml"))


def render_role(
    template: str, *, name: str, role: str | None = None, instructions: str | None = None
) -> str:
    """A personnel file. The values are set in the parsed template, so text stays text."""
    if template not in role_names():
        choices = listing(role_names(), "or")
        raise BotError(f"There is no role template {show(template)}. Use {choices}.")
    personnel = yaml.safe_load((_ROLES / f"{template}.yaml").read_bytes())
    given = {"name": name, "role": role, "instructions": instructions}
    personnel |= {key: value for key, value in given.items() if value is not None}
    return yaml.dump(personnel, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
