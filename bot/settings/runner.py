"""The settings of a runner, which has no forge and no database."""

from functools import cached_property
from pathlib import Path

from pydantic import (
    SecretStr,
)
from pydantic_settings import BaseSettings

from bot.errors import BotError
from bot.settings.office import Settings
from bot.settings.values import base_url
from bot.settings.variables import both_set, read_secret, required_token


class RunnerSettings(BaseSettings):
    """All that `run --office` reads."""

    model_config = Settings.model_config

    runner_token: SecretStr | None = None
    runner_token_file: Path | None = None
    claude_bin: str | None = None

    @cached_property
    def token(self) -> str:
        """Read once: a run belongs to the token that started it."""
        name, given, path = "runner_token", self.runner_token, self.runner_token_file
        if given and path:
            raise both_set(name)
        return required_token(name, read_secret(name, path) if path else given)


def office_address(given: str) -> str:
    try:
        return base_url(given.strip())
    except ValueError as error:
        raise BotError(f"--office {error}") from None
