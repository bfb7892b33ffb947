"""Makes the `python` shell profile work as models type it.

The client refuses `source` whatever the rules say, and matches every other program by its
spelling. So the spellings that no rule can list are put behind the profile's command `in-venv`,
which is a shell function. Nothing here allows a command: the client judges the reworded one by the
same rules, and runs it in the same sandbox.
"""

import re
import shlex

from policy_schema.catalog.profiles import IN_VENV, PYTHON_PROGRAMS

_PROGRAM = "|".join(PYTHON_PROGRAMS)
_FOLDER = r"(?:[\w./-]*/)?bin/"
_ASSIGNMENT = r"[A-Z][A-Z0-9_]*=[\w./:,-]*[ ]+"
# Quotes, comments and all from a here-document on are matched first, so that text stays as it is.
_COMMAND = re.compile(
    rf"""
    '[^']*' | "(?:\\.|[^"\\])*" | \\. | \#[^\n]* | <<.*
    | (?P<before>(?:^|[;&|\n])[ ]*)
      (?: (?:source|\.)[ ]+(?={_FOLDER}activate(?![^\s;&|]))
        | (?=(?:(?:{_ASSIGNMENT})+(?:{_FOLDER})?|{_FOLDER})(?:{_PROGRAM})(?![^\s;&|])) )
    """,
    re.VERBOSE | re.DOTALL,
)
_RELATIVE_CD = re.compile(r"^cd +([\w.][\w./-]*)(?![^\s;&])")
PRELUDE = f"""\
{IN_VENV}() {{
  while [[ $1 == [A-Z]*=* ]]; do local -x "$1"; shift; done
  case ${{1##*/}} in
    activate) source "$1" ;;
    {_PROGRAM}) "$@" ;;
    *) echo "{IN_VENV} runs only activate, {", ".join(PYTHON_PROGRAMS)}" >&2; return 2 ;;
  esac
}}
# No activation outlasts its command, so the current folder's environment always comes first.
export PATH=".venv/bin:venv/bin:$PATH"
# The home is hidden, and pip would keep its cache there.
export PIP_CACHE_DIR="${{TMPDIR:-/tmp}}/pip"
# Debian has no `python`.
type -P python >/dev/null || python() {{ python3 "$@"; }}
"""


def reworded(command: str, cwd: str) -> str:
    # The client checks where an absolute `cd` leads, and refuses every relative one.
    command = _RELATIVE_CD.sub(lambda found: f"cd {shlex.quote(f'{cwd}/{found[1]}')}", command)
    return _COMMAND.sub(
        lambda found: found[0] if found["before"] is None else f"{found['before']}{IN_VENV} ",
        command,
    )
