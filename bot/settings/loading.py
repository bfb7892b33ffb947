"""Loads the settings, and names the variables that are missing, misspelt or of no use."""

import os

from pydantic import (
    ValidationError,
)

from bot.errors import BotError
from bot.settings.office import ONLY_FOR_GITEA, Settings
from bot.settings.runner import RunnerSettings
from bot.settings.variables import (
    PREFIX,
    variable,
)
from policy_schema.model.suggest import Speller


def misspelt() -> dict[str, str]:
    """Each variable that is nearly a setting, with that setting. Others may be anyone's."""
    fields = Settings.model_fields | RunnerSettings.model_fields
    known = [name.upper() for name in (*fields, "gitea_bin")]
    given = {name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX)}
    return {
        variable(name): variable(meant)
        for name in sorted(given.difference(known))
        if (meant := Speller(known).nearest(name))
    }


def unused(forge: str) -> list[str]:
    """The variables that are set, and are for another forge than this."""
    for_github = [name for name in Settings.model_fields if name.startswith("github_")]
    names = map(variable, ONLY_FOR_GITEA if forge == "github" else for_github)
    return [name for name in names if os.environ.get(name)]


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        # Without the values, which may be secrets.
        faults = [
            variable(str(fault["loc"][0]))
            + (
                " is not set"
                if fault["type"] == "missing"
                else f": {fault['msg'].removeprefix('Value error, ')}"
            )
            for fault in error.errors()
        ]
        if unused("gitea") and not os.environ.get(variable("forge")):
            faults.append(f"for GitHub, set {variable('forge')}=github")
        if any(name.startswith(variable("runner_token")) for name in os.environ):
            faults.append("a runner has only `run --office URL`")
        raise BotError("; ".join(faults)) from None
