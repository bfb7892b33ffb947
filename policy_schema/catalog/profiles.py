"""The built-in shell profiles."""

from collections.abc import Mapping

DEFAULT_PROFILE = "basic"

# find, xargs, awk, sed, sort, tar, env, split and rg are left out: each can be told to start any
# other program, which would make the list meaningless.
BASIC = (
    "basename", "cat", "cmp", "comm", "cp", "cut", "date", "diff", "dirname", "echo", "grep",
    "head", "jq", "ls", "mkdir", "mv", "printf", "pwd", "rm", "rmdir", "stat", "tail", "touch",
    "tr", "uniq", "wc",
)  # fmt: skip

# The client matches a command as it is typed, so each usual spelling is listed.
_PYTHON = ("python", "python3", "pip", "pip3", "pytest")
_VENVS = (".venv", "venv")
PYTHON = (
    *_PYTHON,
    *(f"{venv}/bin/{program}" for venv in _VENVS for program in _PYTHON),
    *(f"{source} {venv}/bin/activate" for venv in _VENVS for source in ("source", ".")),
)

SHELL_PROFILES: Mapping[str, tuple[str, ...]] = {
    DEFAULT_PROFILE: BASIC,
    "node": (*BASIC, "node", "npm", "npx"),
    "python": (*BASIC, *PYTHON),
}
