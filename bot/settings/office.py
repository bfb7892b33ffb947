"""The settings of the server, and of the commands that run beside it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SecretStr,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.errors import BotError
from bot.settings.values import AppId, BaseUrl, FullPath, OwnUrl, RepoName, folded
from bot.settings.variables import (
    PREFIX,
    TOKEN,
    both_set,
    read_secret,
    required,
    required_token,
    variable,
)

_WITH_A_FILE = (
    "forge_token",
    "agents_token",
    "webhook_secret",
    "database_url",
    "notify",
    "mcp_servers",
    "github_app_key",
    "github_agents_app_key",
    "github_client_secret",
)
ONLY_FOR_GITEA = ("forge_token", "forge_token_file", "agents_token", "agents_token_file")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True
    )

    forge: Annotated[Literal["gitea", "github"], BeforeValidator(folded)] = "gitea"
    forge_url: BaseUrl
    forge_token: SecretStr | None = None
    forge_token_file: Path | None = None
    agents_token: SecretStr | None = None
    agents_token_file: Path | None = None
    github_app_id: AppId | None = None
    github_app_key: SecretStr | None = None
    github_app_key_file: Path | None = None
    github_agents_app_id: AppId | None = None
    github_agents_app_key: SecretStr | None = None
    github_agents_app_key_file: Path | None = None
    github_client_secret: SecretStr | None = None
    github_client_secret_file: Path | None = None
    github_rulesets: str = ""
    github_pacing: bool = True
    forge_timeout: float = Field(default=30, gt=0, le=3600)
    repo: RepoName
    url: OwnUrl | None = None
    desk_url: BaseUrl | None = None
    webhook_secret: SecretStr | None = None
    webhook_secret_file: Path | None = None
    data_dir: FullPath = Path("/var/lib/office/policybot")
    database_url: SecretStr | None = None
    database_url_file: Path | None = None
    notify: SecretStr | None = None
    notify_file: Path | None = None
    mcp_servers_file: FullPath | None = None
    calls_per_minute: int = Field(default=600, ge=10)
    claude_bin: str | None = None
    lease_seconds: float = Field(default=30, ge=3, le=3600)
    run_record_days: float = Field(default=90, gt=0, le=36_500)
    sweep_seconds: float = Field(default=300, gt=0, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _adjust_for_github(cls, given: dict[str, Any]) -> dict[str, Any]:
        if folded(given.get("forge")) != "github":
            return given
        used = {name: value for name, value in given.items() if name not in ONLY_FOR_GITEA}
        url = str(used.get("forge_url", "https://github.com")).strip().rstrip("/")
        # The API's address is often given in the place of the pages'.
        url = re.sub(r"//(api|www)\.(?=github\.com$|[\w-]+\.ghe\.com$)", "//", url)
        return used | {"forge_url": url.removesuffix("/api/v3")}

    @model_validator(mode="after")
    def _read_secret_files(self) -> Self:
        for name, path in self.secret_files.items():
            if getattr(self, name, None):
                raise both_set(name)
            # Any other file fails only where it is used, so that it cannot stop a `suspend`.
            if name in ("forge_token", "database_url"):
                setattr(self, name, read_secret(name, path))
            elif name not in ("notify", "mcp_servers"):
                with suppress(BotError):
                    setattr(self, name, read_secret(name, path))
        return self

    @property
    def secret_files(self) -> dict[str, Path]:
        return {name: path for name in _WITH_A_FILE if (path := getattr(self, f"{name}_file"))}

    @property
    def secrets(self) -> list[str]:
        """The values of all that are set, as last read."""
        return [v.get_secret_value() for v in vars(self).values() if isinstance(v, SecretStr)]

    @property
    def org(self) -> str:
        return self.repo.partition("/")[0]

    @property
    def token(self) -> str:
        if self.forge_token is None and os.access(self.github_file("app_id"), os.F_OK):
            name, forge = variable("forge_token"), variable("forge")
            raise BotError(f"{name} is not set; for the Apps that `init` made, set {forge}=github")
        return self._token("forge_token")

    @property
    def shares_account(self) -> bool:
        """Whether all agents are one machine account on the forge."""
        given = self.agents_token is not None or self.agents_token_file is not None
        return given or self.forge == "github"

    @property
    def machine_token(self) -> str:
        return self._token("agents_token")

    def github(self, name: str) -> str | None:
        """The setting `github_<name>`, or else what `init` stored for it."""
        setting = f"github_{name}"
        given = getattr(self, setting) if name.endswith("_id") else self._latest(setting)
        if given:
            text = given if isinstance(given, str) else str(given.get_secret_value())
            # A key that is pasted into a variable often keeps its quotes and escapes.
            return text.replace("\\r", "").replace("\\n", "\n").strip("\ufeff\"' \r\n")
        try:
            return self.github_file(name).read_text("utf-8-sig").strip() or None
        except FileNotFoundError:
            return None
        except (OSError, UnicodeError) as error:
            why = getattr(error, "strerror", "it is not UTF-8")
            raise BotError(f"cannot read {self.github_file(name)} ({why})") from None

    def github_file(self, name: str) -> Path:
        return self.data_dir / "github" / name

    @property
    def secret(self) -> str:
        return required("webhook_secret", self._latest("webhook_secret"))

    @property
    def database(self) -> str:
        url = self._latest("database_url")
        return url.get_secret_value() if url else f"sqlite:///{self.data_dir / 'policybot.db'}"

    @property
    def addresses(self) -> str:
        """Where notifications go. An empty file means nowhere."""
        path = self.notify_file
        given = read_secret("notify", path, may_be_empty=True) if path else self.notify
        return given.get_secret_value() if given else ""

    @property
    def browser_url(self) -> str:
        return self.desk_url or self.public_url

    @property
    def public_url(self) -> str:
        if self.url is None:
            raise BotError(f"{variable('url')} is not set: where the forge reaches this bot")
        return self.url

    def _token(self, name: str) -> str:
        return required_token(name, self._latest(name, TOKEN))

    def _latest(self, name: str, pattern: str = r"(?s).+") -> SecretStr | None:
        """A file that is being replaced can be missing or empty, and then the last value stays."""
        if path := self.secret_files.get(name):
            if getattr(self, name) is None:
                setattr(self, name, read_secret(name, path))
            with suppress(BotError):
                if re.fullmatch(pattern, (found := read_secret(name, path)).get_secret_value()):
                    setattr(self, name, found)
        secret: SecretStr | None = getattr(self, name)
        return secret
