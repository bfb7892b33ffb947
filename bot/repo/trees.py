"""Git trees as the core's reader takes them."""

from functools import lru_cache, partial

import pygit2
from pygit2.enums import FileMode

from policy_schema import File
from policy_schema.model.layout import MAX_AGENTS
from policy_schema.read.walk import TooManyFilesError, walk

__all__ = ["TooManyFilesError", "Trees"]

_Entries = list[tuple[str, File | pygit2.Oid]]
# A listing longer than this, such as that of agents/, is too large to keep for every commit.
_SMALL = 20


class Trees:
    """Listings are cached by tree id, so a commit costs little more than the folders it changed."""

    def __init__(self, repo: pygit2.Repository) -> None:
        self._repo = repo
        self._small: dict[pygit2.Oid, _Entries] = {}
        self.files = lru_cache(maxsize=8)(self._files)

    def file(self, object_id: pygit2.Oid, mode: int) -> File:
        if mode in (FileMode.LINK, FileMode.COMMIT):
            return File(str(object_id), 0, bytes, symlink=True)
        size = self._repo.odb.read_header(object_id)[1]
        return File(str(object_id), size, partial(self._read, object_id))

    def _files(self, tree_id: str) -> dict[str, File]:
        return walk(self._repo[tree_id].id, self._entries)

    def _entries(self, tree_id: pygit2.Oid) -> _Entries:
        if (found := self._small.get(tree_id)) is None:
            found = [
                ((entry.raw_name or b"").decode(errors="replace"), self._entry(entry))
                for entry in self._repo[tree_id].peel(pygit2.Tree)
            ]
            if len(self._small) >= 2 * MAX_AGENTS:
                self._small.clear()
            if len(found) <= _SMALL:
                self._small[tree_id] = found
        return found

    def _entry(self, entry: pygit2.Object) -> File | pygit2.Oid:
        return entry.id if entry.filemode == FileMode.TREE else self.file(entry.id, entry.filemode)

    def _read(self, blob_id: pygit2.Oid) -> bytes:
        return self._repo[blob_id].peel(pygit2.Blob).data
