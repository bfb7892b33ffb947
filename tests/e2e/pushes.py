"""Very many commits on the policy repo's main, made by an admin who lifts its rule to push."""

import secrets

import pygit2
from pygit2.enums import FileMode

from tests.e2e import org


def push_commits(office, changes):
    """One commit for each change: paths with their new text, or None to delete."""
    clone = office.admin.clone(office.policy, office.folder / secrets.token_hex(4))
    git, author = pygit2.Repository(clone.folder), pygit2.Signature("a", "a@example.invalid")
    index = git.index
    for change in changes:
        for path, text in change.items():
            if text is None:
                index.remove(path)
            else:
                index.add(pygit2.IndexEntry(path, git.create_blob(text.encode()), FileMode.BLOB))
        git.create_commit("HEAD", author, author, "Change", index.write_tree(), [git.head.target])
    org.edit_rule(office, "policy", enable_push=True, enable_push_whitelist=False)
    pushed = clone.push("HEAD:refs/heads/main")
    assert pushed.returncode == 0, pushed.stderr
    org.edit_rule(office, "policy", enable_push=False)


def notes(count):
    return [{"README.md": f"Note {secrets.token_hex(4)}\n"} for _ in range(count)]
