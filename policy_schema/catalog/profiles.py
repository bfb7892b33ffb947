"""The built-in shell profiles."""

from collections.abc import Mapping, Sequence

DEFAULT_PROFILE = "basic"

# find, xargs, awk, sed, sort, tar, env, split and rg are left out: each can be told to start any
# other program, which would make the list meaningless.
BASIC = (
    "basename", "cat", "cmp", "comm", "cp", "cut", "date", "diff", "dirname", "echo", "grep",
    "head", "jq", "ls", "mkdir", "mv", "printf", "pwd", "rm", "rmdir", "stat", "tail", "touch",
    "tr", "uniq", "wc",
)  # fmt: skip

PYTHON_PROGRAMS = ("python", "python3", "pip", "pip3", "pytest")
# What `policybot run` puts before `source .venv/bin/activate`, and other forms that no rule lists.
IN_VENV = "in-venv"
PYTHON = (*PYTHON_PROGRAMS, *(f".venv/bin/{program}" for program in PYTHON_PROGRAMS), IN_VENV)

SHELL_PROFILES: Mapping[str, tuple[str, ...]] = {
    DEFAULT_PROFILE: BASIC,
    "node": (*BASIC, "node", "npm", "npx"),
    "python": (*BASIC, *PYTHON),
}


def without_spellings(commands: Sequence[str]) -> Sequence[str]:
    """The commands as people should read them: the `python` profile as its three programs."""
    if not set(PYTHON) <= set(commands):
        return commands
    return ["python", "pip", "pytest", *(c for c in commands if c not in PYTHON)]


def in_short(commands: Sequence[str]) -> list[str]:
    """For people to read: the basic commands come last and as one, so that they hide no other."""
    commands = without_spellings(commands)
    if not set(BASIC) <= set(commands):
        return list(commands)
    return [*(c for c in commands if c not in BASIC), "the basic file and text tools"]
