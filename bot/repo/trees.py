"""Git trees as the core's reader takes them."""

from functools import lru_cache, partial

import pygit2
from pygit2.enums import FileMode

from policy_schema import File
from policy_schema.layout import MAX_AGENTS

# Deeper than any near miss of the layout. It keeps a tree of trees from costing without bound.
_DEPTH = 4
_MOST_FILES = 10 * MAX_AGENTS


class TooManyFilesError(Exception):
    def __init__(self) -> None:
        super().__init__(f"the policy repo holds more than {_MOST_FILES:,} files")


class Trees:
    """Listings are cached by tree id, so a commit costs only the folders that it changed."""

    def __init__(self, repo: pygit2.Repository) -> None:
        self._repo = repo
        self._folder = lru_cache(maxsize=2 * MAX_AGENTS)(self._list)
        self._large = lru_cache(maxsize=8)(self._list)

    def files(self, tree_id: str) -> dict[str, File]:
        return self._large(self._repo[tree_id].id, "", 0)

    def _list(self, tree_id: pygit2.Oid, prefix: str, depth: int) -> dict[str, File]:
        files: dict[str, File] = {}
        below = self._folder if depth else self._large
        for entry in self._repo[tree_id].peel(pygit2.Tree):
            path = prefix + (entry.raw_name or b"").decode(errors="replace")
            if entry.filemode == FileMode.TREE:
                if depth < _DEPTH:
                    files.update(below(entry.id, path + "/", depth + 1))
            elif entry.filemode in (FileMode.LINK, FileMode.COMMIT):
                files[path] = File(str(entry.id), 0, bytes, symlink=True)
            else:
                size = self._repo.odb.read_header(entry.id)[1]
                files[path] = File(str(entry.id), size, partial(self._read, entry.id))
            if len(files) > _MOST_FILES:
                raise TooManyFilesError
        return files

    def _read(self, blob_id: pygit2.Oid) -> bytes:
        return self._repo[blob_id].peel(pygit2.Blob).data
