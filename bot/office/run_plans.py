"""Works out how an agent is to run, from the policy in force. Nothing is minted or written."""

import jinja2

from bot.context import Bot
from bot.errors import AboutAgentError, BotError
from bot.forge.vault_files import files_for
from bot.office import budget
from bot.resources import TEMPLATES
from bot.run_messages import RunPlan
from bot.store import Session
from bot.store.current import InForce
from bot.trust.compiled import compiled
from policy_schema import Power
from policy_schema.catalog.branches import pushable
from policy_schema.catalog.powers import forge_grants, holds
from policy_schema.catalog.profiles import PYTHON
from policy_schema.model.agent_names import account_name


def plan_run(bot: Bot, session: Session, in_force: InForce, agent: str) -> RunPlan:
    office, output = in_force.office, compiled(in_force, agent)
    if not in_force.is_active(agent):
        raise AboutAgentError(f"{agent} is {in_force.status(agent)}, so cannot run")
    if bot.identity.is_shared and not office.by_gateway:
        raise BotError(
            "all agents share one account on the forge, so no run gets a forge token; set "
            "`forge_access: gateway` in office.yaml"
        )
    personnel, powers = in_force.policy.agents[agent], in_force.powers(agent)
    most_usd, over_budget, warnings = None, None, []
    if limit := personnel.budget:
        left = round(budget.left(session, agent, limit), 6)
        spent = f"{agent} has spent its budget of ${limit.daily_usd:g} for today"
        if limit.mode == "warn":
            warnings = [spent] * (left <= 0)
        elif left > 0:
            most_usd = left
        else:
            over_budget = (
                f"{spent}; it can run after midnight UTC, or under an approved budget.override"
            )
    own = files_for(agent, personnel.instructions)["CLAUDE.md"].decode()
    return RunPlan(
        agent=agent,
        login=account_name(office, agent),
        org=office.org,
        forge_url=office.forge_url,
        office_url=office.office_url,
        by_gateway=office.by_gateway,
        host=office.host,
        settings=output.settings,
        instructions=own + _about_git(in_force, agent),
        model=personnel.run.model,
        runs_python=has_python_profile(powers),
        most_usd=most_usd,
        over_budget=over_budget,
        warnings=warnings,
    )


def has_python_profile(powers: frozenset[Power]) -> bool:
    """Not so with an office's own profile of that name, which runs as it is written."""
    return all(holds(powers, Power("shell", command)) for command in PYTHON)


def _about_git(in_force: InForce, agent: str) -> str:
    """What follows the agent's own on `gateway`. Windows change it, so it is not in the vault."""
    powers = in_force.powers(agent)
    if not in_force.office.by_gateway or not (repos := forge_grants(powers)):
        return ""
    text = (TEMPLATES / "runs" / "git.md.j2").read_text("utf-8")
    template = jinja2.Environment(keep_trailing_newline=True, trim_blocks=True).from_string(text)
    return template.render(agent=agent, repos={r: pushable(powers, agent, r) for r in repos})
