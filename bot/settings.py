"""Settings, from `POLICYBOT_*` variables. Each secret may instead be named by `..._FILE`.

Such a file is read again at each use, so a secret can be replaced under a running server.
"""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.errors import BotError
from policy_schema.model.suggest import Speller

PREFIX = "POLICYBOT_"
_TOKEN = r"[!-~]+"
_ONLY_FOR_GITEA = ("forge_token", "forge_token_file", "agents_token", "agents_token_file")


def _base_url(value: str) -> str:
    # The parser's own errors quote the address, and a password may have been typed into it.
    with suppress(ValidationError):
        HttpUrl(value)
        if re.fullmatch(r"https?://[^/\s@?#\\][^\s@?#\\]*", value) and value.isprintable():
            return value.rstrip("/")
    raise ValueError("should be an http(s) address without credentials, like https://example.org")


def _own_url(value: str) -> str:
    if value.endswith("/webhook"):
        raise ValueError("should be the bot's address without /webhook, which `init` adds")
    return value


def _full_name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+(?<!\.git)", value, re.ASCII):
        raise ValueError("should be the policy repo as org/name, without an address or .git")
    return value


def _in_full(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError:
        raise ValueError("starts with the ~ of a user who has no home here") from None


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _app_id(value: str) -> str:
    if not re.fullmatch(r"[\w.]{1,40}", value, re.ASCII):
        raise ValueError("should be the App ID or the Client ID from the App's settings page")
    return value


BaseUrl = Annotated[str, AfterValidator(_base_url)]
AppId = Annotated[str, AfterValidator(_app_id)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True
    )

    forge: Annotated[Literal["gitea", "github"], BeforeValidator(_folded)] = "gitea"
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
    repo: Annotated[str, AfterValidator(_full_name)]
    url: Annotated[BaseUrl, AfterValidator(_own_url)] | None = None
    desk_url: BaseUrl | None = None
    webhook_secret: SecretStr | None = None
    webhook_secret_file: Path | None = None
    data_dir: Annotated[Path, AfterValidator(_in_full)] = Path("/var/lib/office/policybot")
    database_url: SecretStr | None = None
    database_url_file: Path | None = None
    notify: SecretStr | None = None
    notify_file: Path | None = None
    mcp_servers_file: Annotated[Path, AfterValidator(_in_full)] | None = None
    calls_per_minute: int = Field(default=600, ge=10)
    claude_bin: str | None = None
    lease_seconds: float = Field(default=30, ge=3, le=3600)
    run_record_days: float = Field(default=90, gt=0, le=36_500)
    sweep_seconds: float = Field(default=300, gt=0, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suit_github(cls, given: dict[str, Any]) -> dict[str, Any]:
        if _folded(given.get("forge")) != "github":
            return given
        used = {name: value for name, value in given.items() if name not in _ONLY_FOR_GITEA}
        url = str(used.get("forge_url", "https://github.com")).strip().rstrip("/")
        # The API's address is often given in the place of the pages'.
        url = re.sub(r"//(api|www)\.(?=github\.com$|[\w-]+\.ghe\.com$)", "//", url)
        return used | {"forge_url": url.removesuffix("/api/v3")}

    @model_validator(mode="after")
    def _read_secret_files(self) -> Self:
        for name, path in self.secret_files.items():
            if getattr(self, name, None):
                raise BotError(f"{variable(name)} and {variable(name)}_FILE are both set; keep one")
            # A fault in any other is left to what uses it, so that it stops no `suspend`.
            if name in ("forge_token", "database_url"):
                setattr(self, name, _read_secret(name, path))
            elif name not in ("notify", "mcp_servers"):
                with suppress(BotError):
                    setattr(self, name, _read_secret(name, path))
        return self

    @property
    def secret_files(self) -> dict[str, Path]:
        names: tuple[str, ...] = (
            "forge_token",
            "agents_token",
            "webhook_secret",
            "database_url",
            "notify",
            "mcp_servers",
        )
        names += ("github_app_key", "github_agents_app_key", "github_client_secret")
        return {name: path for name in names if (path := getattr(self, f"{name}_file"))}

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
        return _required("webhook_secret", self._latest("webhook_secret"))

    @property
    def database(self) -> str:
        url = self._latest("database_url")
        return url.get_secret_value() if url else f"sqlite:///{self.data_dir / 'policybot.db'}"

    @property
    def addresses(self) -> str:
        """Where notifications go. An empty file means nowhere."""
        path = self.notify_file
        given = _read_secret("notify", path, may_be_empty=True) if path else self.notify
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
        token = _required(name, self._latest(name, _TOKEN))
        if not re.fullmatch(_TOKEN, token):
            raise BotError(f"{variable(name)} holds spaces or characters that no token has")
        return token

    def _latest(self, name: str, pattern: str = r"(?s).+") -> SecretStr | None:
        """A file that is being replaced can be missing or empty, and then the last value stays."""
        if path := self.secret_files.get(name):
            if getattr(self, name) is None:
                setattr(self, name, _read_secret(name, path))
            with suppress(BotError):
                if re.fullmatch(pattern, (found := _read_secret(name, path)).get_secret_value()):
                    setattr(self, name, found)
        secret: SecretStr | None = getattr(self, name)
        return secret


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
            raise BotError(f"{variable(name)} and {variable(name)}_FILE are both set; keep one")
        token = _required(name, _read_secret(name, path) if path else given)
        if not re.fullmatch(_TOKEN, token):
            raise BotError(f"{variable(name)} holds spaces or characters that no token has")
        return token


def office_address(given: str) -> str:
    try:
        return _base_url(given.strip())
    except ValueError as error:
        raise BotError(f"--office {error}") from None


def variable(name: str) -> str:
    return PREFIX + name.upper()


def _read_secret(name: str, path: Path, *, may_be_empty: bool = False) -> SecretStr:
    # The path is left out of errors: it is the secret itself when the two variables are mixed up.
    try:
        if (secret := path.read_text("utf-8-sig").strip()) or may_be_empty:
            return SecretStr(secret)
        reason = "it is empty"
    except OSError as error:
        reason = str(error.strerror)
    except UnicodeError:
        reason = "it is not UTF-8"
    raise BotError(f"cannot read the file that {variable(name)}_FILE names ({reason})")


def _required(name: str, secret: SecretStr | None) -> str:
    if not secret or not secret.get_secret_value().strip():
        raise BotError(f"{variable(name)} is not set (nor {variable(name)}_FILE)")
    return secret.get_secret_value().strip()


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
    names = map(variable, _ONLY_FOR_GITEA if forge == "github" else for_github)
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
