"""The globs in `branches`, and how a power carries one.

A glob is a power of its own: `forge.write` on the target "billing:docs/**", beside `forge.write` on
"billing". Neither a repo's name nor a branch's can hold a colon. The forge ignores the case of a
repo, and git heeds that of a branch.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from policy_schema.model.problems import BadValueError, show

MOST_GLOBS, LONGEST_GLOB = 20, 200
# Each part costs a look-up for each repo. A deeper prefix is reviewed as a glob of its own.
_DEEPEST_COVER = 8
# For editors. `checked` refuses more.
GLOB_PATTERN = rf"(?!refs/|[-!/.]|.*[/.]$)[^\x00-\x20\x7f~^:?\[\\]{{1,{LONGEST_GLOB}}}"
_EXAMPLE = 'Write a branch\'s name or a glob, such as "docs/**".'
_ONLY_STARS = "Only * (within one part of a name) and ** (across parts) are special."
_REFUSED_BY_GIT = re.compile(r"[ ~^:?\[\\]|\.\.|@\{|//")
_STARS = re.compile(r"\*+|.", re.DOTALL)


def on_branches(repo: str, glob: str) -> str:
    return f"{repo}:{glob}" if glob else repo


def repo_in(target: str) -> str:
    return target.partition(":")[0]


def glob_in(target: str) -> str:
    return target.partition(":")[2]


def lowered(target: str) -> str:
    """With the repo in lower case."""
    repo, colon, glob = target.partition(":")
    return repo.lower() + colon + glob


def by_repo(targets: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """The globs of each repo that has any."""
    found: dict[str, tuple[str, ...]] = {}
    for target in targets:
        if glob := glob_in(target):
            found[repo_in(target)] = (*found.get(repo_in(target), ()), glob)
    return found


def wider_globs(target: str) -> Iterator[str]:
    """Those that plainly cover it: "**", "a/**" and "a/b/**" for "a/b/c"."""
    repo, _, glob = target.partition(":")
    parts = glob.split("/")[:_DEEPEST_COVER] if glob else []
    return (on_branches(repo, "/".join([*parts[:end], "**"])) for end in range(len(parts)))


def matches(pattern: str, branch: str) -> bool:
    """`*` stays within one part of the name and `**` crosses parts.

    Each bit of `reached` is a place in the pattern that the name so far can lead to. So nothing is
    tried twice, where a regular expression would backtrack for hours on "**a**a**a...".
    """
    letters, stars, crossing, end = _places(pattern)
    reached = 1 | (1 & stars) << 1
    for letter in branch:
        staying = crossing if letter == "/" else stars
        reached = (reached & letters.get(letter, 0)) << 1 | reached & staying
        if not reached:
            return False
        reached |= (reached & stars) << 1
    return bool(reached & end)


@lru_cache(maxsize=1024)
def _places(pattern: str) -> tuple[dict[str, int], int, int, int]:
    """As bits: the places of each letter, of all stars, of double stars, and of the end."""
    letters: dict[str, int] = {}
    stars, crossing, place = 0, 0, 1
    for piece in _STARS.findall(pattern):
        if piece[0] == "*":
            stars |= place
            crossing |= place * (len(piece) > 1)
        else:
            letters[piece] = letters.get(piece, 0) | place
        place <<= 1
    return letters, stars, crossing, place


def checked(glob: str) -> str:
    """Raises BadValueError."""
    if (fault := _fault(glob)) is None:
        return glob
    meant = re.sub(r"\*{3,}", "**", re.sub("/+", "/", glob)).lstrip("/").removeprefix("refs/heads/")
    meant += "**" * meant.endswith("/")
    reason, fix = fault
    repair = None if _fault(meant) else meant
    raise BadValueError("bad-branch", f"{show(glob)} {reason}.", fix, repair)


def _fault(glob: str) -> tuple[str, str] | None:
    """What is wrong with it, and the fix if nothing else was evidently meant."""
    if len(glob) > LONGEST_GLOB:
        return f"is longer than {LONGEST_GLOB} characters", "Shorten it."
    if glob.startswith("refs/heads/"):
        return "must be a branch's name alone, without refs/heads/", _EXAMPLE
    if glob.startswith("refs/"):
        return "is not a branch", "Remove it. The gateway lets no agent push tags or other refs."
    if glob.startswith("!"):
        return "cannot leave branches out", "Remove it, and list only what the agent may push."
    if "***" in glob:
        return "has more than two stars in a row", _ONLY_STARS
    if not glob.isprintable():
        return "holds a character that cannot be seen", "Delete that character."
    if found := _REFUSED_BY_GIT.search(glob):
        reason = f"holds {show(found[0])}, which git refuses in a branch's name"
        return reason, f"{_EXAMPLE} {_ONLY_STARS}"
    parts = glob.split("/")
    if glob and not all(parts):
        return "starts or ends with a slash", _EXAMPLE
    if glob.endswith(".") or any(part[:1] == "." or part.endswith(".lock") for part in parts):
        reason = "has a part that starts with a dot or ends in .lock, or ends with a dot"
        return f"{reason}, which git refuses", f"{_EXAMPLE} {_ONLY_STARS}"
    if glob in ("", "@", "HEAD") or glob.startswith("-"):
        return "is not a name that git gives a branch", _EXAMPLE
    return None
