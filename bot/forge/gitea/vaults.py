"""Checks and writes the files that the bot keeps in a vault."""

from collections.abc import Iterable, Mapping

import pygit2

from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.values import TreeEntry
from bot.forge.values import Repo

_FILE, _FOLDER = "100644", "040000"


def has_files(forge: ForgeReader, repo: Repo, files: Mapping[str, bytes]) -> bool:
    branch = forge.branch(repo.full_name, repo.default_branch)
    found = {e.path: e for e in _entries(forge, repo, branch.commit if branch else None, files)}
    return all(_holds(found.get(path), data) for path, data in files.items())


def write_files(forge: Forge, repo: Repo, files: Mapping[str, bytes]) -> None:
    """Write the files, clearing away whatever stands in their place."""
    branch, message = repo.default_branch, "Set the files that the office keeps"
    known = forge.branch(repo.full_name, branch)
    # A first commit that was cut off leaves the forge calling the repo empty until the next one.
    tip = known.commit if known else forge.tip_in_git(repo.full_name, branch)
    found = {e.path: e for e in _entries(forge, repo, tip, files) if e.mode != _FOLDER}
    in_the_way = {p: e.id for p, e in found.items() if p not in files or e.mode != _FILE}
    if in_the_way:
        forge.commit(repo.full_name, branch, message, delete=in_the_way)
    kept = {path: entry for path, entry in found.items() if path not in in_the_way}
    create = {path: data for path, data in files.items() if path not in kept}
    update = {p: (e.id, files[p]) for p, e in kept.items() if not (known and _holds(e, files[p]))}
    if create or update:
        forge.commit(repo.full_name, branch, message, create=create, update=update)


def _holds(entry: TreeEntry | None, data: bytes) -> bool:
    return entry is not None and entry.mode == _FILE and entry.id == str(pygit2.hash(data))


def _entries(
    forge: ForgeReader, repo: Repo, tip: str | None, paths: Iterable[str]
) -> list[TreeEntry]:
    """What lies at, above or below `paths`. The rest of a vault may be large, and is not listed."""
    if tip is None:
        return []
    tops = {path.partition("/")[0] for path in paths}
    entries = [entry for entry in forge.tree(repo.full_name, tip) if entry.path in tops]
    for top in [entry for entry in entries if entry.mode == _FOLDER]:
        below = forge.tree(repo.full_name, top.id, recursive=True)
        entries += [TreeEntry(f"{top.path}/{e.path}", e.id, e.mode) for e in below]
    return [
        entry
        for entry in entries
        if any(
            f"{entry.path}/".startswith(f"{p}/") or p.startswith(f"{entry.path}/") for p in paths
        )
    ]
