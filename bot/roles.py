"""Role templates: personnel files to start a hire from, valid in any office.

A template is copied once. The roles of office.yaml, which an agent extends, are another thing.
"""

from typing import Any

import yaml

from bot.errors import BotError
from bot.resources import TEMPLATES
from policy_schema.model.problems import listing, show

_ROLES = TEMPLATES / "roles"


class _Dumper(yaml.SafeDumper):
    """Writes YAML as people do: lists indented, and text of several lines as a block."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        if tag.endswith(":float") and value.endswith(".0"):
            tag, value = tag.replace(":float", ":int"), value.removesuffix(".0")
        elif "\n" in value:
            style = "|"
        elif not value.isascii():
            # Unquoted, curly quotes and no-break spaces would be read as typing slips.
            style = '"'
        return super().represent_scalar(tag, value, style)


def role_names() -> list[str]:
    return sorted(path.stem for path in _ROLES.glob("*.yaml"))


def role_template(template: str) -> dict[str, Any]:
    if template not in role_names():
        choices = listing(role_names(), "or")
        raise BotError(f"There is no role template {show(template)}. Use {choices}.")
    return dict(yaml.safe_load((_ROLES / f"{template}.yaml").read_bytes()))


def render_personnel(fields: dict[str, Any]) -> str:
    """A personnel file, written from values, so that text stays text."""
    return yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
