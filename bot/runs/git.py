"""How a run's git reaches the repos: at the forge with a forge token, or through the gateway.

Clones name the forge as their origin either way, and git is told to go to the gateway instead. So
they, and submodules' addresses, work unchanged when an office moves.
"""

from urllib.parse import urlsplit

import jinja2

from bot.resources import TEMPLATES
from bot.store.current import InForce
from policy_schema import Office
from policy_schema.catalog.branches import pushable
from policy_schema.catalog.powers import forge_grants
from policy_schema.model.agent_names import account_name

FORGE_TOKEN, GIT_TOKEN = "FORGE_TOKEN", "OFFICE_GIT_TOKEN"


def gateway_url(office: Office) -> str:
    return f"{office.office_url}/git"


def variables(office: Office, agent: str) -> dict[str, str]:
    login = account_name(office, agent)
    url, token = (
        (gateway_url(office), GIT_TOKEN) if office.by_gateway else (office.forge_url, FORGE_TOKEN)
    )
    # Git asks this helper, which answers from the environment, and only for that address.
    helper = f'!f() {{ echo username={login}; echo "password=${token}"; }}; f'
    config = [(f"credential.{url}.helper", helper)]
    found = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    if office.by_gateway:
        config += [(f"url.{url}/.insteadOf", start) for start in _addresses_of_org(office)]
        found["GIT_LFS_SKIP_SMUDGE"] = "1"
    for who in ("AUTHOR", "COMMITTER"):
        found |= {f"GIT_{who}_NAME": login, f"GIT_{who}_EMAIL": f"{login}@policybot.invalid"}
    found["GIT_CONFIG_COUNT"] = str(len(config))
    for index, (key, value) in enumerate(config):
        found |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return found


def _addresses_of_org(office: Office) -> list[str]:
    host = urlsplit(office.forge_url).hostname
    forges = f"{office.forge_url}/", f"git@{host}:", f"ssh://git@{host}/"
    return [
        f"{forge}{org}/" for forge in forges for org in sorted({office.org, office.org.lower()})
    ]


def instructions(in_force: InForce, agent: str) -> str:
    """What follows the agent's own on `gateway`. Windows change it, so it is not in the vault."""
    powers = in_force.powers(agent)
    if not in_force.office.by_gateway or not (repos := forge_grants(powers)):
        return ""
    text = (TEMPLATES / "runs" / "git.md.j2").read_text("utf-8")
    template = jinja2.Environment(keep_trailing_newline=True, trim_blocks=True).from_string(text)
    return template.render(agent=agent, repos={r: pushable(powers, agent, r) for r in repos})
