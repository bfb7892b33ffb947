"""The files that a new policy repo starts with."""

import json
from collections.abc import Sequence

import jinja2

from bot.forge.wording import Wording
from bot.resources import TEMPLATES
from bot.settings import Settings
from policy_schema.model.layout import OFFICE_SCHEMA, PERSONNEL_SCHEMA, personnel_path, schema_hint
from policy_schema.read.json_schema import office_schema, personnel_schema


def texts(
    settings: Settings,
    approvers: Sequence[str],
    *,
    gateway: bool = False,
    wording: Wording | None = None,
) -> dict[str, str]:
    values = {
        "org": settings.org,
        "policy_repo": settings.repo.partition("/")[2],
        "forge_url": settings.forge_url,
        "office_url": settings.public_url,
        "approvers": list(approvers),
        "gateway": gateway or settings.shares_account,
        "shared": settings.shares_account,
        "shared_as": (wording or Wording()).shared,
        "desk_url": settings.browser_url,
        "personnel_hint": schema_hint(personnel_path("analyst")),
    }
    root = TEMPLATES / "starter"
    schemas = {OFFICE_SCHEMA: office_schema(), PERSONNEL_SCHEMA: personnel_schema()}
    found = {path: json.dumps(schema, indent=2) + "\n" for path, schema in schemas.items()}
    for source in sorted(root.rglob("*.j2")):
        path = source.relative_to(root).as_posix().removesuffix(".j2")
        template = jinja2.Template(source.read_text("utf-8"), keep_trailing_newline=True)
        hint = schema_hint(path) if path.endswith(".yaml") else ""
        found[path] = hint + template.render(values)
    return found


def readme_and_schemas(settings: Settings, wording: Wording | None = None) -> dict[str, str]:
    """The starter files that suit any policy."""
    found = texts(settings, (), wording=wording)
    return {path: text for path, text in found.items() if not path.endswith(".yaml")}
