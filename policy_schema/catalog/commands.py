"""What a command in a shell profile can do beyond its name.

No list of programs that run code can be complete, so a program that is on neither list is named in
a warning of its own.
"""

import re
from collections.abc import Iterator

from policy_schema.catalog.profiles import BASIC, SHELL_PROFILES

_RUNS_CODE = (
    r"(ba|da|z|k|fi|c|tc)?sh|pwsh|busybox|(python|pypy|pip|ruby|perl|php|lua)[0-9.]*|Rscript|julia"
    r"|pipx|pipenv|pytest|uvx?|poetry|pdm|hatch|tox|nox|conda|mypy|jupyter|pre-commit"
    r"|node(js)?|npm|npx|yarn|pnpm|pnpx|bunx?|deno|tsx|ts-node|jest|vitest|eslint|prettier|vite"
    r"|gem|bundle|rake|rails|rspec|composer|phpunit|mix|elixir|cabal|stack|swift|dart|flutter"
    r"|java|kotlin|scala|mvnw?|gradlew?|ant|sbt|lein|go|cargo|rustc|zig|dotnet|gcc|g\+\+|cc|clang"
    r"|g?make|cmake|ctest|ninja|meson|bazel(isk)?|just|task|mise|nix"
    r"|docker(-compose)?|podman|kubectl|helm|terraform|tofu|ansible(-playbook)?|git|gh"
    r"|env|xargs|find|[gm]?awk|sed|sort|split|tar|zip|rg|ssh|scp|rsync|timeout|nice|nohup|time"
    r"|watch|vim?|less|sqlite3|psql|.*\.(sh|bash|py|js|mjs|ts|rb|pl|bat|cmd|ps1)"
)
_HARMLESS = {
    *BASIC, "base64", "curl", "du", "file", "gunzip", "gzip", "ln", "md5sum", "nl", "paste",
    "readlink", "realpath", "seq", "sha256sum", "sleep", "tee", "tree", "wget", "which",
}  # fmt: skip
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin")
_INTERPRETERS = set().union(*SHELL_PROFILES.values()) - set(BASIC)
# Unlike `sed` or `./build.sh`, these surprise nobody, and every agent of a profile has them.
INTERPRETER_CAVEAT = "Python or Node can run any code, as can each package that it installs."


def command_warnings(command: str) -> Iterator[str]:
    program = command.split(" ")[0]
    folder, slash, name = program.rpartition("/")
    if command in _INTERPRETERS:
        yield INTERPRETER_CAVEAT
    # Elsewhere it is a file that a repo, or the agent itself, can fill with anything.
    elif (slash and folder not in _SYSTEM_FOLDERS) or name == "." or re.fullmatch(_RUNS_CODE, name):
        yield "Its shell profile has a command that can run any code."
    elif name not in _HARMLESS:
        yield f"policybot does not know `{program}`. Check whether it can start other programs."
