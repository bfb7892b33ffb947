"""`--pass-env`: plain variables, for a run's commands.

The client builds the sandbox and runs outside it, and nobody can list all that it heeds. So it gets
each under another name, and a line that runs inside the sandbox gives the name back.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping

from bot.errors import BotError
from bot.masking import secrets_in_addresses
from bot.runs.network import CA_VARIABLES
from policy_schema.model.problems import show

MOST = 100
_DISGUISE = "POLICYBOT_PASSED_"
# Whatever their case, by what they would do.
_REFUSED = {
    "would hand over a credential or a setting of the office or the client": (
        r"(POLICYBOT|OFFICE|ANTHROPIC|CLAUDE|SANDBOX|MCP)(_.*)?|CLAUDECODE|IS_SANDBOX|FORGE_TOKEN"
    ),
    "would change where commands connect, or whom they trust": (
        r".*_PROXY|(GIT|SSH|SSL)_.*|NODE_TLS_REJECT_UNAUTHORIZED|WGETRC|DOCKER_HOST|"
        + "|".join(CA_VARIABLES)
    ),
    "would change what an allowed command runs": (
        r"(LD|DYLD|BASH|BUN)_.*|PATH|CDPATH|ENV|IFS|SHELL|SHELLOPTS|BASHOPTS|PS4|PROMPT_COMMAND|"
        r"ZDOTDIR|NODE_OPTIONS|PERL5OPT|RUBYOPT|PYTHONSTARTUP"
    ),
    "would move a folder that the sandbox guards": r"HOME|TMPDIR|TMP|TEMP|PWD|XDG_.*",
    "would be ignored, since the shell sets it": r"E?UID|PPID|GROUPS|S?RANDOM|SECONDS|LINENO|_",
}
_SOUNDS_SECRET = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH", re.IGNORECASE)


def read(names: Iterable[str], secrets: Collection[str]) -> dict[str, str]:
    """Their values in this process. `secrets` are those that no command may get."""
    found = {}
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII):
            # What follows an = may be a secret.
            start = show(name.partition("=")[0] + "=..." * ("=" in name))
            raise BotError(f"--pass-env takes the name of a variable that is set, and not {start}")
        for effect, pattern in _REFUSED.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                raise BotError(f"--pass-env {name} is refused: it {effect}")
        if (value := os.environ.get(name)) is None:
            raise BotError(f"--pass-env {name}: that variable is not set")
        if any(secret in value for secret in secrets):
            raise BotError(f"--pass-env {name} is refused: it holds a credential of this run")
        found[name] = value
    if len(found) > MOST:
        raise BotError(f"--pass-env takes at most {MOST} variables")
    return found


def secrets_in(passed: Mapping[str, str]) -> list[str]:
    named = [v for name, v in passed.items() if _SOUNDS_SECRET.search(name) and len(v) >= 8]
    return [*map(str.strip, named), *secrets_in_addresses(" ".join(passed.values()).split())]


def for_client(passed: Mapping[str, str]) -> dict[str, str]:
    return {_DISGUISE + name: value for name, value in passed.items()}


def prelude(names: Iterable[str]) -> str:
    """It holds no value: the client puts this text on a command line."""
    return "".join(f'export {n}="${_DISGUISE}{n}"; unset {_DISGUISE}{n}\n' for n in names)
