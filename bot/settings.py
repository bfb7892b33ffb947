"""Settings, from `POLICYBOT_*` variables. Each secret may instead be named by `..._FILE`."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.errors import BotError

PREFIX = "POLICYBOT_"


def _base_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ValueError(
            "should be an http(s) address without credentials, like https://example.org"
        )
    _ = parts.port  # Raises if it is no port number.
    return value.rstrip("/")


def _full_name(value: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", value, re.ASCII):
        raise ValueError("should be the policy repo as org/name")
    return value


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True
    )

    forge_url: BaseUrl
    forge_token: SecretStr | None = None
    forge_token_file: Path | None = None
    forge_timeout: float = Field(default=30, gt=0)
    repo: Annotated[str, AfterValidator(_full_name)]
    url: BaseUrl | None = None
    webhook_secret: SecretStr | None = None
    webhook_secret_file: Path | None = None
    data_dir: Path = Path("/var/lib/office/policybot")
    database_url: SecretStr | None = None
    database_url_file: Path | None = None
    sweep_seconds: float = Field(default=300, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _read_secret_files(self) -> Self:
        for name, path in self.secret_files.items():
            try:
                setattr(self, name, SecretStr(path.read_text("utf-8-sig").strip()))
            except (OSError, UnicodeError):
                raise BotError(f"cannot read {variable(name)}_FILE: {path}") from None
        return self

    @property
    def secret_files(self) -> dict[str, Path]:
        names = ("forge_token", "webhook_secret", "database_url")
        return {name: path for name in names if (path := getattr(self, f"{name}_file"))}

    @property
    def org(self) -> str:
        return self.repo.partition("/")[0]

    @property
    def token(self) -> str:
        token = _required("forge_token", self.forge_token)
        if not re.fullmatch(r"[!-~]+", token):
            raise BotError(
                f"{variable('forge_token')} holds spaces or characters that no token has"
            )
        return token

    @property
    def secret(self) -> str:
        return _required("webhook_secret", self.webhook_secret)

    @property
    def public_url(self) -> str:
        if self.url is None:
            raise BotError(f"{variable('url')} is not set: where the forge reaches this bot")
        return self.url


def variable(name: str) -> str:
    return PREFIX + name.upper()


def _required(name: str, secret: SecretStr | None) -> str:
    if not secret or not secret.get_secret_value().strip():
        raise BotError(f"{variable(name)} is not set (nor {variable(name)}_FILE)")
    return secret.get_secret_value().strip()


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
        raise BotError("; ".join(faults)) from None
