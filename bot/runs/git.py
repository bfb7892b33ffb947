"""How a run's git reaches the repos: at the forge with a forge token, or through the gateway.

Clones name the forge as their origin either way, and git is told to go to the gateway instead. So
they, and submodules' addresses, work unchanged when an office moves.
"""

from urllib.parse import urlsplit

from bot.run_messages import RunPlan

FORGE_TOKEN, GIT_TOKEN = "FORGE_TOKEN", "OFFICE_GIT_TOKEN"


def gateway_url(plan: RunPlan) -> str:
    return f"{plan.office_url}/git"


def variables(plan: RunPlan) -> dict[str, str]:
    login = plan.login
    url, token = (
        (gateway_url(plan), GIT_TOKEN) if plan.by_gateway else (plan.forge_url, FORGE_TOKEN)
    )
    # Git asks this helper, which answers from the environment, and only for that address.
    helper = f'!f() {{ echo username={login}; echo "password=${token}"; }}; f'
    config = [(f"credential.{url}.helper", helper)]
    found = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    if plan.by_gateway:
        config += [(f"url.{url}/.insteadOf", start) for start in _addresses_of_org(plan)]
        found["GIT_LFS_SKIP_SMUDGE"] = "1"
    for who in ("AUTHOR", "COMMITTER"):
        found |= {f"GIT_{who}_NAME": login, f"GIT_{who}_EMAIL": f"{login}@policybot.invalid"}
    found["GIT_CONFIG_COUNT"] = str(len(config))
    for index, (key, value) in enumerate(config):
        found |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return found


def _addresses_of_org(plan: RunPlan) -> list[str]:
    host = urlsplit(plan.forge_url).hostname
    forges = f"{plan.forge_url}/", f"git@{host}:", f"ssh://git@{host}/"
    return [f"{forge}{org}/" for forge in forges for org in sorted({plan.org, plan.org.lower()})]
