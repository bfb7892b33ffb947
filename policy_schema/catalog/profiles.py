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

SHELL_PROFILES: Mapping[str, tuple[str, ...]] = {
    DEFAULT_PROFILE: BASIC,
    "node": (*BASIC, "node", "npm", "npx"),
}
