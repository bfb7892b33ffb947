"""A setting's variable, and reading a secret from it or from the file that it names."""

import re
from pathlib import Path

from pydantic import (
    SecretStr,
)

from bot.errors import BotError

PREFIX = "POLICYBOT_"
TOKEN = r"[!-~]+"


def variable(name: str) -> str:
    return PREFIX + name.upper()


def read_secret(name: str, path: Path, *, may_be_empty: bool = False) -> SecretStr:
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


def required(name: str, secret: SecretStr | None) -> str:
    if not secret or not secret.get_secret_value().strip():
        raise BotError(f"{variable(name)} is not set (nor {variable(name)}_FILE)")
    return secret.get_secret_value().strip()


def required_token(name: str, secret: SecretStr | None) -> str:
    token = required(name, secret)
    if not re.fullmatch(TOKEN, token):
        raise BotError(f"{variable(name)} holds spaces or characters that no token has")
    return token


def both_set(name: str) -> BotError:
    return BotError(f"{variable(name)} and {variable(name)}_FILE are both set; keep one")
