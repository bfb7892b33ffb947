"""What a proposer can choose from in this office, and what an agent has now."""

from typing import Any

from bot.errors import BotError
from bot.forge.wording import Wording
from bot.office.operation import Result, invalid
from bot.roles import role_names, role_template
from bot.store.current import InForce
from policy_schema import Office
from policy_schema.catalog import SHELL_PROFILES
from policy_schema.catalog.powers import holds, minimal
from policy_schema.catalog.wording import catalog_for
from policy_schema.model.policy import line_key
from policy_schema.model.problems import listing, show
from policy_schema.read.definitions import vocabulary

_ROLES_AND_TEMPLATES = (
    "`roles` are this office's own. An agent that `extends` one holds all that it gives, follows "
    "later changes to it, and can add to it but take nothing out. Prefer one that fits. "
    "`templates` are policybot's examples: `template` copies one into a new file, once. "
    "The argument `role` is only a label, and gives nothing."
)


def catalog(office: Office, wording: Wording | None = None) -> Result:
    """All that a personnel file can name in this office."""
    return {
        "capabilities": [
            {
                "name": c.name,
                "description": (wording or Wording()).rephrased(c.doc),
                "parameters": c.parameters.schema(),
                "window_only": c.window_only,
            }
            for c in catalog_for(office.by_gateway).values()
            if c.name not in office.custom_capabilities
        ],
        "custom_capabilities": {
            name: c.model_dump(mode="json") for name, c in office.custom_capabilities.items()
        },
        "shell_profiles": {
            name: list(run) for name, run in {**SHELL_PROFILES, **office.shell_profiles}.items()
        },
        "repos": list(office.repos),
        "mcp_servers": {
            name: {"description": s.description, "tools": [f"{name}/{tool}" for tool in s.tools]}
            for name, s in office.mcp_servers.items()
        },
        "templates": {name: role_template(name) for name in role_names()},
        **office.model_dump(mode="json", include={"roles", "rules", "owners", "forge_access"}),
        "repo_groups": {name: list(repos) for name, repos in vocabulary(office).groups.items()},
        "roles_and_templates": _ROLES_AND_TEMPLATES,
    }


def holdings(in_force: InForce, agent: str) -> Result:
    """All as it is in force. `budget` and `run` are its own, or else its role's."""
    personnel, powers = in_force.policy.agents.get(agent), in_force.powers(agent)
    extends = personnel.extends if personnel else None
    role = vocabulary(in_force.office).roles.get(extends or "")
    inherited = [power for power in minimal(role.powers) if holds(powers, power)] if role else []
    return {
        "powers": sorted(map(line_key, minimal(powers))),
        "extends": extends,
        "through_role": role.settings.model_dump(mode="json")
        | {"powers": sorted(map(line_key, inherited))}
        if role
        else None,
        "budget": personnel.budget.model_dump() if personnel and personnel.budget else None,
        "run": personnel.run.model_dump() if personnel else None,
    }


def template_fields(template: str, office: Office) -> dict[str, Any]:
    try:
        return role_template(template)
    except BotError as error:
        if template in office.roles:
            message = f"{show(template)} is a role of this office, not a template."
            raise invalid(f"{message} Give it as `extends`.") from None
        roles = (
            f" Or give a role of this office as `extends`: {listing(office.roles, 'or', most=20)}."
        )
        raise invalid(f"{error}{roles * bool(office.roles)}") from None
