"""Settings, from `POLICYBOT_*` variables. Each secret may instead be named by `..._FILE`.

Such a file is read again at each use, so a secret can be replaced under a running server.
"""

from bot.settings.loading import load_settings, misspelt, unused
from bot.settings.office import Settings
from bot.settings.runner import RunnerSettings, office_address
from bot.settings.variables import PREFIX, variable

__all__ = [
    "PREFIX",
    "RunnerSettings",
    "Settings",
    "load_settings",
    "misspelt",
    "office_address",
    "unused",
    "variable",
]
